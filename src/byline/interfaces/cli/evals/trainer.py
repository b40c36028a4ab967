"""`byline trainer`."""

from typing import TYPE_CHECKING, Annotated

import typer

from byline.core.config import Home, load_settings
from byline.core.conversation import timestamp
from byline.core.errors import UsageError
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.evals.subjects import ForSession, ForToken, in_words
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import list_rows, local_time, warn, write
from byline.llm.routing import resolve
from byline.llm.training_policy.consent import EVERYONE, Consent
from byline.llm.training_policy.terms import unfit_to_train

if TYPE_CHECKING:
    from byline.store.db.driver import Driver

app = typer.Typer()

Version = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="A name for the model's version, if its server gives none."),
]
_NO_SUBJECT = "Say whose calls, with --token or --session."


@app.callback(invoke_without_command=True)
def trainer(context: typer.Context, as_json: AsJson = False) -> None:
    """Send some calls to a model that is being trained.

    With no command, list the tokens and sessions whose calls go to a trainer's server.
    """
    if context.invoked_subcommand:
        return
    from byline.evals.training.subjects import name_subjects
    from byline.store.training.trainer_bindings import list_bindings

    with open_store() as database:
        found = database.query(list_bindings)
        names = name_subjects(database, [it.subject for it in found])
    list_rows(
        [
            parts | {"model": it.model, "version": it.version, "since": it.since}
            for it, parts in zip(found, names, strict=True)
        ],
        as_json,
        {
            "FOR": lambda row: in_words(dict(row)),
            "MODEL": lambda row: row["model"],
            "VERSION": lambda row: row["version"] or "-",
            "SINCE": lambda row: local_time(row["since"]),
        },
        "Nothing is pointed at a trainer. Use `byline trainer set LANE/ID --token NAME`.",
    )


@app.command("set")
def set_trainer(
    model: Annotated[
        str, typer.Argument(metavar="LANE/ID", help="The model, on a lane that you run yourself.")
    ],
    token: ForToken = None,
    session: ForSession = None,
    version: Version = None,
) -> None:
    """Send a token's or a session's calls to a trainer's server.

    They go there whichever model they ask for, and their token ids are recorded.
    """
    from byline.evals.training.subjects import consent_for, name_subjects, subjects_for

    home = Home.locate()
    if "://" in model or model.lower().endswith(".gguf"):
        raise UsageError("A trainer's server is named as LANE/ID, of a lane in config.toml.")
    choice = resolve(model, settings := load_settings(home.config))
    if problem := unfit_to_train(choice, settings):
        raise UsageError(problem)
    with open_store(home) as database:
        (subject,) = subjects_for(database, token, session, withdrawing=False)
        if subject == EVERYONE:
            raise UsageError(_NO_SUBJECT)
        who = in_words(name_subjects(database, [subject])[0])
        consent = database.query(consent_for, subject)
        if consent.refuses(timestamp()):
            raise UsageError(f"Consent is off for {who}. See `byline consent`.")
        database.change(_bind, subject, consent, choice.name, checked_version(version))
    write(f"The calls of {who} now go to {choice.name}, whichever model they ask for.")
    if not consent.stands:
        warn("They have no consent, so they can never be exported. See `byline consent`.")


@app.command()
def unset(token: ForToken = None, session: ForSession = None) -> None:
    """Route a token's or a session's calls as usual again."""
    from byline.evals.training.subjects import name_subjects, subjects_for
    from byline.store.training import trainer_bindings

    with open_store() as database:
        subjects = subjects_for(database, token, session, withdrawing=True)
        if subjects == [EVERYONE]:
            raise UsageError(_NO_SUBJECT)
        who = in_words(name_subjects(database, subjects)[0])
        removed = database.change(
            lambda driver: [trainer_bindings.unbind(driver, subject) for subject in subjects]
        )
    if not any(removed):
        raise UsageError(f"Nothing is set for {who}. See `byline trainer`.")
    write(f"The calls of {who} are routed as usual.")


def _bind(
    driver: "Driver", subject: str, consent: Consent, model: str, version: str | None
) -> None:
    from byline.store.training import trainer_bindings

    earlier = trainer_bindings.find_binding(driver, [subject])
    if earlier and consent.refuses(earlier.since):  # Consent was withdrawn since, so start anew.
        trainer_bindings.unbind(driver, subject)
    trainer_bindings.bind(driver, subject, model, version)


def checked_version(version: str | None) -> str | None:
    if version is not None and not (version.isprintable() and 0 < len(version) <= 200):
        raise UsageError("--version must be one line of at most 200 characters.")
    return version
