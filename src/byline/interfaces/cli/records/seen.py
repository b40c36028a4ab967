"""`byline seen`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from byline.core.config import Home, Settings, load_settings
from byline.core.errors import UsageError
from byline.core.text import plural
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.paths import real
from byline.interfaces.cli.terminal.output import (
    local_time,
    one_line,
    say,
    warn,
    write,
    write_json,
    write_table,
)

if TYPE_CHECKING:
    from byline.store import Database

_HEADINGS = {
    "shown": "Was shown it, in whole or in part:",
    "retold": "Was shown text written by a model that had been shown it:",
    "possible": "Was shown the output of a program that may have read it, with none of it quoted:",
}
_KINDS = {
    "upload": "uploaded",
    "site": "site",
    "app": "app",
    "call": "voice or video",
    "mail": "mail",
    "calendar": "calendar",
}
_BY_HELP = "Ask instead what a lane, a vendor, a model or a channel has been shown."


def seen(
    path: Annotated[
        Path | None, typer.Argument(metavar="PATH", help="A file or a folder.", show_default=False)
    ] = None,
    by: Annotated[str | None, typer.Option("--by", metavar="TARGET", help=_BY_HELP)] = None,
    as_json: AsJson = False,
) -> None:
    """Show who was shown a file, or what a company was shown."""
    if path is not None and by is None:
        _who_saw(path, as_json)
    elif by is not None and path is None:
        _shown_to(by, as_json)
    else:
        raise UsageError("Give a PATH, or else --by with a lane, a vendor or a model.")


def _shown_to(target: str, as_json: bool) -> None:
    from byline.agent.exposure.seen_by import shown_to

    with open_store(home := Home.locate()) as database:
        _index_if_need_be(database)
        found = shown_to(database, target, load_settings(home.config))
    for mismatch in found.mismatches:
        warn(f"MISMATCH: {mismatch.in_words()}")
    for attribution in found.attributed:
        warn(attribution.in_words())
    for conversation in found.conversations:
        if as_json:
            facts = {key: value for key, value in asdict(conversation).items() if key != "items"}
            for row in (
                {"kind": "conversation", "exposure": "shown", **facts},
                *conversation.items,
            ):
                write_json(row)
            continue
        calls = f"{plural(conversation.calls, 'call')} to {', '.join(conversation.models)}"
        write(f"{conversation.session}  {one_line(conversation.title)}", "bold")
        what = f"What was said in it, in {calls}"
        if conversation.channel:
            messages = plural(conversation.calls, "message")
            what = (
                f"Answers or questions of it, in {messages} on the channel {conversation.channel}"
            )
        write(f"{what}, the last at {local_time(conversation.last)}.")
        if conversation.mismatches:
            write(f"MISMATCH in {plural(conversation.mismatches, 'answer')}.", "yellow")
        if conversation.items:
            rows = [
                (it.exposure, it.path or f"{one_line(it.name or '')} ({_KINDS[it.kind]})", it.how)
                for it in conversation.items
            ]
            write_table(("EXPOSURE", "WHAT", "THROUGH"), rows)
        write("")
    if not (found.conversations or as_json):
        write(f"No call that could be examined went to {found.target}.")
    _write_deleted_messages(found.deleted_messages, as_json)
    _write_unexamined(found.outside, found.deleted, as_json)


def _settings_or_defaults(home: Home) -> Settings:
    """Who saw a file is in the store, so a mistake in config.toml need not keep it back."""
    try:
        return load_settings(home.config)
    except UsageError as error:
        warn(f"{error} Models are judged by their names alone.")
        return Settings()


def _who_saw(path: Path, as_json: bool) -> None:
    from byline.agent.exposure.seen import who_saw

    target = real(path)
    if not target.exists():
        warn(f"There is no {target} now. This goes by what once had that path.")
    with open_store(home := Home.locate()) as database:
        _index_if_need_be(database)
        found = who_saw(target, database, _settings_or_defaults(home))
    if found.uncompared:
        large = plural(found.uncompared, "large file")
        warn(f"{large} in it could not be looked for by content. Ask about each by itself.")
    if as_json:
        for sighting in (*found.sightings, *found.channels):
            write_json(sighting)
        _write_deleted_messages(found.deleted_messages, as_json)
        _write_unexamined(found.outside, found.deleted, as_json)
        return
    for exposure, heading in _HEADINGS.items():
        rows = [
            (
                f"{it.model} (MISMATCH in {it.mismatches:,})"
                if it.mismatches
                else it.model_in_words,
                it.lane,
                local_time(it.first),
                local_time(it.last),
                str(len(it.receipts)),
                it.token or it.session or "-",
                it.how,
            )
            for it in found.sightings
            if it.exposure == exposure
        ]
        if rows:
            write(heading)
            write_table(("MODEL", "LANE", "FIRST", "LAST", "CALLS", "SESSION", "THROUGH"), rows)
            write("")
    if found.channels:
        write("These channels had it, or text that may repeat it:")
        sent = [
            (it.channel, it.exposure, local_time(it.first), it.session, it.how)
            for it in found.channels
        ]
        write_table(("CHANNEL", "EXPOSURE", "FIRST", "SESSION", "THROUGH"), sent)
        write("")
    _write_deleted_messages(found.deleted_messages, as_json)
    if not found.sightings:
        write(f"No call that could be examined held any of {target}.")
        write("Pasted text is compared with the file as it is now, so an old version's is missed.")
    _write_unexamined(found.outside, found.deleted, as_json)


def _index_if_need_be(database: "Database") -> None:
    from byline.agent.exposure.indexing import catch_up

    if (waiting := catch_up(database, most=20)) > 20:
        say(f"Indexing {waiting:,} conversations. This happens once.")


def _write_deleted_messages(count: int, as_json: bool) -> None:
    if count and as_json:
        write_json({"exposure": "unexamined", "deleted_messages": count})
    elif count:
        write(f"Messages on channels from deleted sessions, which cannot be examined: {count:,}.")


def _write_unexamined(outside: int, deleted: int, as_json: bool) -> None:
    from byline.agent.exposure.seen import missing_since_restore

    if missing := missing_since_restore(Home.locate()):
        warn(missing)
    if as_json:
        if outside or deleted:
            write_json({"exposure": "unexamined", "outside": outside, "deleted": deleted})
        return
    write(f"Calls of outside clients that could not be examined: {outside:,}.")
    if deleted:
        write(f"Calls of deleted sessions, which cannot be examined: {deleted:,}.")
