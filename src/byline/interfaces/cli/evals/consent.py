"""`byline consent`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from byline.core.config import Home, load_settings
from byline.core.errors import UsageError
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.evals.subjects import ForSession, ForToken, in_words
from byline.interfaces.cli.terminal.output import local_time, say, write, write_json, write_table
from byline.llm.training_policy.consent import EVERYONE, MAIL

if TYPE_CHECKING:
    from byline.store import Database

_MAIL_WORDS = {
    True: "on: what is read from now on can be exported, where its conversation has consent too",
    False: "off: no mail can be exported, nor any reply that came after some",
}


def consent(
    state: Annotated[
        Literal["on", "off"] | None,
        typer.Argument(
            metavar="STATE", case_sensitive=False, help="Leave it out to see what is set."
        ),
    ] = None,
    token: ForToken = None,
    session: ForSession = None,
    mail: Annotated[
        bool,
        typer.Option("--mail", help="For mail, which is otherwise left out even with consent."),
    ] = False,
    erase: Annotated[
        bool,
        typer.Option(
            "--erase", help="With off: delete the text of clients' calls that lost consent."
        ),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show or change what may be used for training.

    Nothing may, until you turn it on.
    """
    from byline.evals.training import consenting

    if erase and state != "off":
        raise UsageError("--erase goes with `byline consent off`.")
    is_narrow = (token, session) != (None, None)
    if state is None and (is_narrow or mail):
        raise UsageError("Say on or off, or leave out the options to see all of it.")
    if mail and is_narrow:
        raise UsageError("--mail holds for every conversation. Leave out --token and --session.")
    home = Home.locate()
    with open_store(home) as database:
        if state:
            subject = consenting.set_consent(database, state == "on", token, session, mail)
            if not as_json:
                _confirm(database, subject, state == "on")
            if erase:
                erased = consenting.erase(database)
                say(f"Erased {erased:,} recorded calls of outside clients.")
        if as_json:
            write_json(_overview(home, database))
        elif not state:
            _write(_overview(home, database))


def _confirm(database: "Database", subject: str, granted: bool) -> None:
    from byline.evals.training.subjects import name_subjects
    from byline.store.training.trainer_bindings import list_bindings

    if subject == MAIL:
        write(f"Consent for mail is {_MAIL_WORDS[granted]}.")
        return
    who = in_words(name_subjects(database, [subject])[0])
    if granted:
        write(f"Consent is on for {who}, for what is said from now on.")
        if not subject.startswith("session:"):
            say("Outside clients' calls that it covers are now stored, with their text.")
        return
    write(f"Consent is off for {who}. Nothing of it can be exported, whenever it was said.")
    say("Exports that were made before are not recalled.")
    if subject == EVERYONE and database.query(list_bindings):
        say("Calls that are pointed at a trainer's server are now refused. See `byline trainer`.")


def _overview(home: Home, database: "Database") -> dict[str, Any]:
    from byline.evals.training import consenting, summary

    said, settings = consenting.consent_settings(database), load_settings(home.config)
    totals = summary.count(home, database, settings)
    return {
        "consent": [it._asdict() for it in said.rows],
        "mail": said.mail,
        "attempts": said.attempts,
        "models": summary.models(database, settings),
        "eligible": totals.turns,
        "held_back": totals.held_back,
    }


def _write(overview: dict[str, Any]) -> None:
    from byline.evals.training.reasons import REASONS
    from byline.interfaces.cli.evals.export import write_held_back

    rows = (
        (in_words(it), "on" if it["on"] else "off", local_time(it["since"] or "(the default)"))
        for it in overview["consent"]
    )
    write_table(("FOR", "CONSENT", "LAST SET"), rows)
    if overview["mail"]:
        write(f"Consent for mail is {_MAIL_WORDS[True]}.")
    if overview["attempts"]:
        write(f"Attempts of rollouts with a consent of their own: {overview['attempts']:,}")
    if overview["models"]:
        write("")
        allowed = {True: "its answers and plain thinking", False: "its answers"}
        models = (
            (
                it["model"],
                f"nothing: {REASONS[it['barred']]}" if it["barred"] else allowed[it["thinking"]],
            )
            for it in overview["models"]
        )
        write_table(("MODEL", "WITH CONSENT, MAY BE TRAINED ON"), models)
    write(f"\nTurns that could be exported now: {overview['eligible']:,}")
    write_held_back(overview["held_back"], write)
    write("Private sessions never can, nor encrypted or signed reasoning.")
