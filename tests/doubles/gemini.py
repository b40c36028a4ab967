"""Gemini 3, whose signatures ride on the parts of an answer."""

import json
import re
import secrets

from tests.doubles.provider import Provider, only_fields, pieces, require, require_image

CONFIG_FIELDS = """temperature topP topK stopSequences seed maxOutputTokens responseMimeType
    responseJsonSchema thinkingConfig"""
STATUSES = {401: "UNAUTHENTICATED", 404: "NOT_FOUND", 500: "INTERNAL"}


class GeminiDouble(Provider):
    models = ("gemini-3.6-flash",)
    models_path = "/v1beta/models"
    closing_events = 1

    def listing(self, headers):
        limits = {"inputTokenLimit": 524_288, "outputTokenLimit": 32_768}
        methods = dict.fromkeys(self.models, "generateContent") | {"embedding-1": "embedContent"}
        return {
            "models": [
                {"name": f"models/{name}", "supportedGenerationMethods": [method], **limits}
                for name, method in methods.items()
            ]
        }

    def model_of(self, path, body):
        route = re.fullmatch(
            r"/v1beta/models/(.+):(generateContent|streamGenerateContent\?alt=sse)", path
        )
        require(route, f"no route {path}", 404)
        return route[1]

    def streams(self, path, body):
        return "alt=sse" in path

    def key_of(self, headers):
        return headers.get("x-goog-api-key", "")

    def error(self, rejection):
        status = STATUSES.get(rejection.status, "INVALID_ARGUMENT")
        return {"error": {"code": rejection.status, "message": rejection.message, "status": status}}

    def check(self, body, headers):
        only_fields(body, "contents systemInstruction tools toolConfig generationConfig", "body")
        config = body.get("generationConfig", {})
        only_fields(config, CONFIG_FIELDS, "generationConfig")
        level = config.get("thinkingConfig", {}).get("thinkingLevel", "LOW")
        require(level in ("MINIMAL", "LOW", "MEDIUM", "HIGH"), "invalid thinkingLevel")
        for function in body.get("tools", [{}])[0].get("functionDeclarations", []):
            only_fields(function, "name description parametersJsonSchema", "function")
            require(
                re.fullmatch(r"[A-Za-z_][\w.:-]{0,63}", function["name"]), "Invalid function name"
            )
        contents = body["contents"]
        require(contents and contents[-1]["role"] == "user", "the last turn must be the user's")
        asked = max(
            n
            for n, c in enumerate(contents)
            if c["role"] == "user" and not _of(c, "functionResponse")
        )
        returned, awaited = [], []
        for number, content in enumerate(contents):
            require(content["parts"], "contents.parts must not be empty")
            answered = [
                part["functionResponse"]["name"] for part in _of(content, "functionResponse")
            ]
            require(
                answered == awaited, "the number of function responses must equal that of calls"
            )
            require(not awaited or len(answered) == len(content["parts"]), "responses stand alone")
            calls = _of(content, "functionCall")
            awaited = [part["functionCall"]["name"] for part in calls]
            if calls and number > asked:
                require(
                    calls[0].get("thoughtSignature"), "Function call is missing a thought_signature"
                )
            returned += filter(None, map(self._check_part, content["parts"]))
        return returned

    def _check_part(self, part):
        only_fields(
            part,
            "text thought thoughtSignature functionCall functionResponse inlineData fileData",
            "part",
        )
        if (inline := part.get("inlineData")) and inline["mimeType"] != "application/pdf":
            require_image(inline["data"])
        signature = part.get("thoughtSignature")
        require(part.get("text") != "" or signature, "empty text parameter")
        if signature in (None, "skip_thought_signature_validator"):
            return None
        require(signature == self._sign(part, signature[:8]), "Corrupted thought signature.")
        return signature

    def _sign(self, part, salt):
        """It holds only on a part like the one that it came on."""
        return salt + self.seal(salt + part.get("functionCall", {}).get("name", "text"))

    def reply(self, turn, body):
        shown = body.get("generationConfig", {}).get("thinkingConfig", {}).get("includeThoughts")
        thoughts = [{"text": turn.thinking, "thought": True}] if shown else []
        said = [{"text": turn.text}] if turn.text else []
        calls = [{"functionCall": {"name": n, "args": json.loads(a)}} for n, a in turn.calls]
        carrier = (calls or said)[0]
        carrier["thoughtSignature"] = self._sign(carrier, secrets.token_hex(4))
        self.issued.append(carrier["thoughtSignature"])
        finish = "MAX_TOKENS" if turn.truncated else "STOP"
        content = {"role": "model", "parts": thoughts + said + calls}
        return {
            "candidates": [{"content": content, "finishReason": finish}],
            "modelVersion": self.models[0],
            "usageMetadata": {
                "promptTokenCount": 1100,
                "cachedContentTokenCount": 1000,
                "candidatesTokenCount": 15,
                "thoughtsTokenCount": 5,
                "totalTokenCount": 1120,
            },
        }

    def events(self, reply, body):
        def chunk(part, **more):
            return reply | {"candidates": [{"content": {"role": "model", "parts": [part]}, **more}]}

        last = {"text": ""}
        for part in reply["candidates"][0]["content"]["parts"]:
            if "text" not in part:
                yield chunk(part)
                continue
            if "thoughtSignature" in part:  # As really happens, it comes last, on no text.
                last["thoughtSignature"] = part.pop("thoughtSignature")
            yield from (chunk(part | {"text": piece}) for piece in pieces(part["text"]))
        yield chunk(last, finishReason=reply["candidates"][0]["finishReason"])


def _of(content, kind):
    return [part for part in content["parts"] if kind in part]
