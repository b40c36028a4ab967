"""What the keys of an unknown format are taken to mean, unless the user has said."""

import re
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache

from byline.core.errors import UsageError, did_you_mean
from byline.llm.providers.wire import text

# Matched against the last key of a path, or its last two, in lower case and without _ or -.
_SESSION = r"(session|conversation|thread|chat|run)"
_GUESSES = {
    "parent": rf"parent({_SESSION}|agent)(id|key|uuid)?|spawnedby|parent\.(id|sessionid)"
    rf"|{_SESSION}\.parent(id)?",
    "session": rf"session|conversation|thread|{_SESSION}\.?(id|key|uuid)|sid|convid",
    "model": r"(llm|response|assistant)?model(id|name|slug|used)?|engine|llm|deployment"
    r"|(model|llm|engine)\.(id|name|slug)",
    "time": r"time|timestamp|ts|at|date|datetime|(created|started)(at)?|createtime"
    r"|time\.(created|start)",
    "role": r"role|speaker|sender|author|actor|from|who|type|kind|event|(author|sender)\.role",
    "id": r"(response|message|completion|msg)id",
    "call_id": r"(tool|function)?callid|tooluseid|toolid|\w*(call|tool|tooluse|action)s?\.id",
    "signature": r"\w*signature\w*|\w*sig|encrypted(content|reasoning|thinking)"
    r"|(reasoning|thinking|thought)\w*encrypted\w*",
}
FIELDS = tuple(_GUESSES)

DEEPEST = 16


class Role(Enum):
    """What a record is, with the words that say so."""

    ANSWER = (
        r"(assistant|model|ai|agent|bot|llm|gpt)(message|response|reply|turn|output)?"
        r"|response|completion|reply"
    )
    PART = r"(tool|function)(call|use)|(assistant|agent|model)?(reasoning|thinking|thought)"
    DELTA = (
        r"(assistant|agent|model|message|text|content|reasoning|thinking|thought)\w*(delta|chunk)"
    )
    USER = r"(user|human|system|developer)(message|prompt|turn|input)?|request|prompt"
    RESULT = (
        r"(tool|function)(message|output|response|end|done)?|\w*(result|calloutput)|observation"
        r"|toolexecution\w*|tool(call)?(completed?|finished|failed|progress)"
    )
    SESSION = (
        r"(session|conversation|thread|subagent|chat)(start(ed)?|meta|info|header)?"
        r"|meta|header|init"
    )


# These hold what a model was sent or a tool was given, which can quote anything.
_QUOTING = re.compile(
    r"args|arguments|(tool)?inputs?|param(eter)?s|(tool)?(result|response)s|toolresult|tooloutput"
    r"|tooluseresult|prompt|request|functionresponse"
)
_KEY = re.compile(r"[A-Za-z_$@][A-Za-z_$@.-]{0,39}\d{0,2}")


class Guesses:
    """Decides what each key of an unknown format means, by `--map` or else by its name."""

    def __init__(self, mapped: Mapping[str, str]) -> None:
        self.mapped = mapped
        self.meaning = lru_cache(maxsize=8192)(self._meaning)

    def role(self, value: object) -> Role | None:
        """Where the user has named the field, a word that is not known is the agent's own name."""
        word = text(value)[:40]
        return role_of(word) or (Role.ANSWER if word and "role" in self.mapped else None)

    def _meaning(self, above: str, key: str) -> tuple[str, str | None]:
        """The path of a key, and its field; or "quoting" for one that is not to be entered."""
        # A key that is no plain word may be an id, or some of the conversation.
        path = f"{above}.{key if _KEY.fullmatch(key) else '*'}".lstrip(".")
        dotted = f".{path.lower()}"
        for field, wanted in self.mapped.items():
            if dotted.endswith(f".{wanted}"):
                return path, field
        *_, holder, last = re.sub(r"[_-]", "", f".{dotted}").split(".")
        if _QUOTING.fullmatch(last) and not any(
            f"{key.lower()}." in p for p in self.mapped.values()
        ):
            return path, "quoting"
        for field, pattern in _GUESSES.items():
            fits = re.fullmatch(pattern, f"{holder}.{last}") or re.fullmatch(pattern, last)
            if fits and field not in self.mapped:
                return path, field
        return path, None


@lru_cache(maxsize=1024)
def role_of(word: str) -> Role | None:
    plain = re.sub(r"[ ._-]", "", word.lower())
    return next((role for role in Role if re.fullmatch(role.value, plain)), None)


def parse_map(written: list[str]) -> dict[str, str]:
    mapped = {}
    for pair in (pair for each in written for pair in each.split(",")):
        field, _, path = (part.strip().lower() for part in pair.partition("="))
        field = field.replace("-", "_")
        if field not in FIELDS or not path:
            advice = did_you_mean(field, FIELDS) if path else ""
            raise UsageError(
                f"--map takes FIELD=PATH, as in model=meta.engine.{advice} "
                f"The fields are: {', '.join(FIELDS)}."
            )
        mapped[field] = re.sub(r"\[\d*\]|^\$?\.", "", path)
    return mapped
