"""The subject of a consent or of a trainer's binding: everyone, a token or a session."""

from byline.core.errors import NotFound, UsageError, did_you_mean
from byline.llm.training_policy.consent import EVERYONE, Consent, above, of_session, of_token
from byline.store import Database
from byline.store.access.tokens import list_tokens
from byline.store.db.driver import Driver
from byline.store.sessions.records import find_session, lineage
from byline.store.training import consents


def subjects_for(
    database: Database, token: str | None, session: str | None, withdrawing: bool
) -> list[str]:
    """The subjects that the options name. A withdrawal covers revoked tokens of that name too."""
    if "" in (token, session):  # An unset variable in a script must not come to mean everyone.
        raise UsageError("--token and --session cannot be empty.")
    if token:
        tokens = [it for it in list_tokens(database) if withdrawing or not it.revoked]
        if found := [of_token(it.hash, session) for it in tokens if it.name == token.lower()]:
            return found
        advice = did_you_mean(token, (it.name for it in tokens))
        raise UsageError(f"No token in use has that name.{advice}")
    if not session:
        return [EVERYONE]
    try:
        info = find_session(database, session)
    except NotFound as error:
        raise NotFound(f"{error} For an outside client's, give --token too.") from None
    if info.private and not withdrawing:
        raise UsageError(f"Session {info.id} is private, and so is never trained on.")
    return [of_session(info.id)]


def consent_for(driver: Driver, subject: str) -> Consent:
    """The consent that applies to a subject: its own, and that of all that it belongs to."""
    return consents.consent_of(driver, above(subject, lambda it: lineage(driver, it)))


def name_subjects(database: Database, subjects: list[str]) -> list[dict[str, str | None]]:
    """For each subject, its token's name and its session's id, either of which may be None."""
    names, found = {it.hash: it.name for it in list_tokens(database)}, []
    for subject in subjects:
        kind, _, rest = subject.partition(":")
        token, session = "", rest
        if kind == "token":
            token, _, session = rest.partition("/")
        found.append({"token": names.get(token), "session": session or None})
    return found
