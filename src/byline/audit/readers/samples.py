"""What can be counted of a response in an agent's log.

Only plain answers are, since agents rewrite a call's arguments before they log them.
"""

from byline.llm.fingerprints import Marks
from byline.llm.fingerprints.samples import Sample
from byline.llm.providers.wire import Json, count, obj, objects, text

_PLACEHOLDER = 200  # Characters. What a redacted log has in place of an answer is shorter.


def of_answer(said: str, marks: Marks, billed: int, reasoning_tokens: int = 0) -> Sample:
    """`billed` includes the reasoning. Logs abridge that, so it must be absent or counted apart."""
    is_redacted = len(said) < _PLACEHOLDER and billed - reasoning_tokens > len(said) // 2 + 8
    return Sample(
        output_tokens=billed,
        text=said,
        reasoning_tokens=reasoning_tokens or None,
        sealed=marks.thinks or marks.summarises or marks.sealed or bool(marks.signatures),
        whole=not (marks.call_ids or is_redacted),
    )


def of_parts(parts: object, marks: Marks, billed: int, reasoning_tokens: int = 0) -> Sample:
    return of_answer(_said(parts), marks, billed, reasoning_tokens)


def of_opencode(parts: list[Json], marks: Marks, tokens: Json) -> Sample:
    output, reasoning = count(tokens.get("output")), count(tokens.get("reasoning"))
    # Versions differ in whether the output includes the reasoning. Only a total tells.
    prompt = count(tokens.get("input")) + sum(map(count, obj(tokens.get("cache")).values()))
    billed = count(tokens.get("total")) - prompt if reasoning else output
    is_known = billed in (output, output + reasoning)
    return of_answer(_said(parts), marks, billed if is_known else 0, reasoning)


def _said(parts: object) -> str:
    return "".join(text(part.get("text")) for part in objects(parts) if part.get("type") == "text")
