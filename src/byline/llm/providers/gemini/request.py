import mimetypes
from collections.abc import Iterator, Sequence

from byline.core.conversation import (
    Content,
    Message,
    Opaque,
    Reasoning,
    Request,
    Text,
    ToolCall,
    ToolChoice,
)
from byline.llm.providers.codec import Target
from byline.llm.providers.wire import Json, object_in

SAMPLING = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "stop": "stopSequences",
    "seed": "seed",
}
_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}


def encode_messages(history: Sequence[Message], _: Target) -> list[Json]:
    contents: list[Json] = []
    calls: list[ToolCall] = []
    for message in history:
        if message.role == "assistant":
            contents.append({"role": "model", "parts": list(_model(message))})
            calls = message.calls
        else:
            contents += [{"role": "user", "parts": p} for p in _user(message, calls) if p]
    return contents


def encode_request(request: Request, target: Target) -> Json:
    body: Json = {"contents": encode_messages(request.messages, target)}
    if request.system:
        body["systemInstruction"] = {"parts": [{"text": request.system}]}
    if request.tools:
        functions = [
            {"name": t.name, "description": t.description, "parametersJsonSchema": t.parameters}
            for t in request.tools
        ]
        body["tools"] = [{"functionDeclarations": functions}]
        if request.tool_choice.mode != "auto":
            body["toolConfig"] = {"functionCallingConfig": _choice(request.tool_choice)}
    if config := _generation(request, target):
        body["generationConfig"] = config
    return body


def _generation(request: Request, target: Target) -> Json:
    config = {SAMPLING[name]: value for name, value in request.sampling.items()}
    if request.max_output:
        config["maxOutputTokens"] = request.max_output
    if request.output:
        config["responseMimeType"] = "application/json"
        if request.output.schema is not None:
            config["responseJsonSchema"] = request.output.schema
    thinking: Json = {}
    if request.effort and target.model.reasoning == "budget":
        thinking["thinkingBudget"] = request.budget or 0
    elif request.effort:
        thinking["thinkingLevel"] = request.effort.upper()
    if request.shows_reasoning and target.model.reasoning != "none":
        thinking["includeThoughts"] = True
    return config | ({"thinkingConfig": thinking} if thinking else {})


def _choice(choice: ToolChoice) -> Json:
    named = {"allowedFunctionNames": [choice.name]} if choice.name else {}
    return {"mode": _MODES[choice.mode], **named}


def _model(message: Message) -> Iterator[Json]:
    for part in message.parts:
        match part:
            case Reasoning() | Opaque():
                yield part.native.fields
            case Text() | ToolCall():
                native = dict(part.native.fields) if part.native else {}
                native.pop("id", None)
                if isinstance(part, ToolCall):
                    yield {
                        "functionCall": _named(part) | {"args": object_in(part.arguments) or {}},
                        **native,
                    }
                elif part.text or native:  # A stream's last signature comes on an empty text.
                    yield {"text": part.text, **native}


def _user(message: Message, calls: list[ToolCall]) -> tuple[list[Json], list[Json]]:
    """Two turns: one that holds nothing but the calls' answers, and one for all the rest."""
    results = {result.call_id: result for result in message.results}
    answers = []
    rest: list[Content] = []
    # Calls often have no ids, and then only their order tells which answer is whose.
    for call in calls:
        if result := results.get(call.id):
            response = {"error" if result.is_error else "output": result.text}
            answers.append({"functionResponse": _named(call) | {"response": response}})
            if result.files:
                rest += [Text(f"From the call to {call.name}:"), *result.files]
    rest += [part for part in message.parts if isinstance(part, Content)]
    return answers, [_content(part) for part in rest]


def _named(call: ToolCall) -> Json:
    own_id = call.native and call.native.fields.get("id")
    return {"name": call.name, **({"id": own_id} if own_id else {})}


def _content(part: Content) -> Json:
    if isinstance(part, Text):
        return {"text": part.text}
    if part.link is None:
        return {"inlineData": {"mimeType": part.media_type, "data": part.data}}
    guessed = mimetypes.guess_type("file." + part.link.partition("?")[0].rpartition(".")[2])[0]
    return {
        "fileData": {"mimeType": part.media_type or guessed or "image/jpeg", "fileUri": part.link}
    }
