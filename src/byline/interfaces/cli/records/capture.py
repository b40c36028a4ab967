"""`byline capture`."""

from typing import Annotated

import typer

from byline.core.config import Home, load_settings
from byline.core.errors import BylineError
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.terminal.output import write_json


def capture(
    receipt: Annotated[str, typer.Argument(metavar="RECEIPT", help="A receipt's id.")],
) -> None:
    """Print the request and reply of another client's call.

    They are stored only while config.toml has capture = true under [proxy].
    """
    from byline.store.ledger.captures import find_capture

    home = Home.locate()
    with open_store(home) as database:
        found = find_capture(database, receipt, load_settings(home.config).proxy.keep_days)
    if found is None:
        raise BylineError(
            f"Nothing is captured for {receipt}. Bodies are stored only while config.toml has "
            "capture = true under [proxy], and they expire."
        )
    write_json(found)
