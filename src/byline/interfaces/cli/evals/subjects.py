"""The options that name the subject of a consent or of a trainer's binding."""

from typing import Annotated

import typer

ForToken = Annotated[str | None, typer.Option(metavar="NAME", help="For this proxy token's calls.")]
ForSession = Annotated[
    str | None,
    typer.Option(metavar="ID", help="For this session. With --token, for that client's session."),
]


def in_words(parts: dict[str, str | None]) -> str:
    named = [f"{kind} {parts[kind]}" for kind in ("token", "session") if parts[kind]]
    return ", ".join(named) or "everyone"
