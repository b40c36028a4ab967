"""`byline feedback`."""

from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from byline.core.errors import UsageError
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import Row, list_rows, local_time

if TYPE_CHECKING:
    from byline.store.training.feedback import FeedbackRequest


def feedback(
    receipt: Annotated[
        str | None,
        typer.Argument(
            metavar="RECEIPT", help="The answer's receipt, or `last` for the agent's latest."
        ),
    ] = None,
    rating: Annotated[
        str | None,
        typer.Argument(metavar="RATING", help="up, down, a score such as 0.8, or clear."),
    ] = None,
    over: Annotated[
        str | None, typer.Option(metavar="RECEIPT", help="Prefer it to this other answer.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rate an answer, or prefer it to another.

    With no rating, list the feedback so far.
    """
    from byline.store.training import feedback as stored

    if (over and not receipt) or (receipt or "").lower() in ("up", "down", "clear"):
        raise UsageError("Say which answer first, as in: byline feedback last up")
    with open_store() as database:
        named = receipt and database.query(stored.whole_id, receipt)
        other = over and database.query(stored.whole_id, over)
        if rating is not None or other is not None:
            database.change(stored.give, _parse_rating(named or "", rating, other))
        rows = database.query(stored.list_feedback, named)
    columns = {
        "TIME": lambda row: local_time(row["time"]),
        "RECEIPT": lambda row: row["receipt"],
        "FEEDBACK": _in_words,
    }
    list_rows([*map(asdict, rows)], as_json, columns, f"{named or 'Byline'} has no feedback.")


def _parse_rating(receipt: str, rating: str | None, over: str | None) -> "FeedbackRequest":
    from byline.store.training.feedback import FeedbackRequest

    if rating is not None and over is not None:
        raise UsageError("Give either a rating or --over.")
    match rating and rating.strip().lower():
        case None:
            return FeedbackRequest(receipt, over=over)
        case "up" | "down" as thumb:
            return FeedbackRequest(receipt, thumb=thumb)
        case "clear":
            return FeedbackRequest(receipt, clear=True)
    try:
        return FeedbackRequest(receipt, score=float(rating or ""))
    except ValueError:
        raise UsageError("A rating is up, down, clear, or a score such as 0.8.") from None


def _in_words(row: Row) -> str:
    if row["kind"] == "thumb":
        return "up" if row["value"] else "down"
    return f"better than {row['over']}" if row["over"] else f"{row['value']:g}"
