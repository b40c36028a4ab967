"""`byline memory`."""

from typing import Annotated

import typer

from byline.core.config import Home
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.terminal.output import one_line, say, write


def memory(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="WORDS", help="What to search for.")
    ] = None,
) -> None:
    """Print or search the agent's memory.

    Private notes are included. A search covers past conversations too.
    """
    from byline.agent.context.memory import Memory
    from byline.agent.tools.recall import recall
    from byline.sandbox.boundary import Boundary
    from byline.sandbox.privacy import PrivacyGuard

    home = Home.locate()
    notes = Memory(home.memory, private=True)
    if words:
        with open_store(home) as database:
            guard = PrivacyGuard(home, database, Boundary(home.memory), (), True, say)
            query = " ".join(words).encode(errors="replace").decode()
            write(recall(query, database, notes, guard, None)[0])
        return
    shown = None
    for path, passage in notes.passages():
        if path != shown:
            write(str(path), "bold")
            shown = path
        write(f"  {one_line(passage, 1000)}")
    say(f"The memory is the Markdown files in {home.memory}, which you can edit.")
