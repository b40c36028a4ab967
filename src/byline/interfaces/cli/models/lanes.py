"""`byline lanes`."""

from typing import TYPE_CHECKING, Annotated

import typer

from byline.core.config import Home, Settings, load_settings
from byline.core.errors import BylineError, UsageError
from byline.core.text import plural
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import one_line, say, warn, write, write_json

if TYPE_CHECKING:
    from byline.llm.fingerprints.lane_verdict import LaneVerdict
    from byline.store import Database

_LONGEST_LINE = 1000


def lanes(
    target: Annotated[
        str | None, typer.Argument(metavar="[LANE[/ID]]", help="Only this lane, or this model.")
    ] = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="Judge one conversation's replies instead.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what each lane really serves, by the evidence.

    The exit status is 1 if a model has changed, is mixed, disagrees with its name or overbills.
    """
    if target and session:
        raise UsageError("Give either a lane or --session.")
    if _of_session(session, as_json) if session else _of_lanes(target, as_json):
        raise typer.Exit(1)


def _of_lanes(target: str | None, as_json: bool) -> bool:
    from byline.server.reports.served import served
    from byline.store.ledger.replies import models_called

    home = Home.locate()
    settings = load_settings(home.config)
    with open_store(home) as database:
        models = database.query(models_called)
        if word := (target or "").lower():
            models = [it for it in models if word in (it.lower(), it.partition("/")[0])]
            if not models and word.partition("/")[0] not in settings.all_lanes:
                raise UsageError(f"There is no lane or model {target!r}. See `byline lanes`.")
        _count_what_proxies_left(database, home, settings, models, None)
        found = served(database, home, settings, models)
    for verdict in found:
        (write_json if as_json else _write)(verdict)
    if not as_json:
        _say_what_is_missing(home, has_replies=bool(found))
    return any(it.warnings for it in found)


def _say_what_is_missing(home: Home, has_replies: bool) -> None:
    from byline.llm.fingerprints.tokenizers import how_to_install, load_tokenizers

    if not has_replies:
        say("No replies have come that could be judged.")
    elif not load_tokenizers(home.cache):
        say(how_to_install())


def _count_what_proxies_left(
    database: "Database", home: Home, settings: Settings, models: list[str], session: str | None
) -> None:
    """A short command's proxy ends before it has loaded the tokenizers."""
    from byline.audit.late_counts import count_late
    from byline.llm.fingerprints.tokenizers import load_tokenizers
    from byline.proxy.attribution.sampling import is_switched_off
    from byline.server.reports.served import review

    if is_switched_off() or not settings.proxy.count_tokens:
        return
    resold = {name for name, lane in settings.all_lanes.items() if not lane.first_party}
    models = [it for it in models if it.partition("/")[0] in resold]
    try:
        counted = count_late(database, models, session, load_tokenizers(home.cache), _say_counting)
        review(database, home, settings, counted)
    except BylineError as error:  # What is stored can still be judged.
        warn(str(error))


def _say_counting(answers: int) -> None:
    say(f"Counting the tokens of {plural(answers, 'answer')}.")


def _write(verdict: "LaneVerdict") -> None:
    from byline.server.reports.served import basis_in_words

    pattern = "" if verdict.pattern == "inconclusive" else f", {verdict.pattern}"
    write(f"{verdict.model}: {verdict.verdict}{pattern} ({basis_in_words(verdict)})")
    warned = [it.text for it in verdict.warnings]
    for text in dict.fromkeys(filter(None, (verdict.sentence, verdict.probe))):
        if text not in warned:
            write(f"  {one_line(text, _LONGEST_LINE)}")
    for it in verdict.warnings:
        write(f"  {it.kind.upper()}: {one_line(it.text, _LONGEST_LINE)}", "yellow")


def _of_session(start: str, as_json: bool) -> bool:
    from byline.server.reports.served import served_in
    from byline.store.ledger.replies import models_of_conversation
    from byline.store.sessions.records import find_session

    home = Home.locate()
    settings = load_settings(home.config)
    with open_store(home) as database:
        session = find_session(database, start).id
        models = database.query(models_of_conversation, session, None)
        _count_what_proxies_left(database, home, settings, models, session)
        found = served_in(database, home, settings, session)
    for it in found:
        if as_json:
            write_json(it)
        else:
            write(f"{it.model}: {it.verdict}\n  {one_line(it.sentence, _LONGEST_LINE)}")
    if not as_json:
        _say_what_is_missing(home, has_replies=bool(found))
    return any(it.warns for it in found)
