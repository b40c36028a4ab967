"""What could be trained on at this moment."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from byline.core.config import Home, Settings
from byline.core.errors import UsageError
from byline.evals.training import export
from byline.evals.training.export import Format, Totals
from byline.evals.training.formats import Outcome
from byline.evals.training.threads import Threads
from byline.llm.routing import choose
from byline.llm.routing.names import models_of
from byline.llm.training_policy import terms
from byline.sandbox.privacy.guard import chosen_everywhere
from byline.store import Database
from byline.store.db.driver import Driver
from byline.store.training.judge import Judge


@contextmanager
def outcomes(
    home: Home, database: Database, settings: Settings, form: Format, least: float | None
) -> Iterator[Iterator[Outcome]]:
    """All of them by the consent and the store of one moment."""
    private = chosen_everywhere(home, database, settings.privacy.paths)
    with Driver(database) as driver, driver.snapshot():
        yield export.outcomes(driver, Threads(Judge(driver, settings), private), form, least)


def count(home: Home, database: Database, settings: Settings) -> Totals:
    totals = Totals()
    with outcomes(home, database, settings, "atif", None) as found:
        for outcome in found:
            totals.add(outcome)
    return totals


def models(driver: Driver, settings: Settings) -> list[dict[str, object]]:
    """Those that have been used, or that the settings name."""
    used = [model for (model,) in driver.run("SELECT DISTINCT model FROM spending ORDER BY model")]
    found = {}
    for name in (None, *used, *settings.models, *settings.routes):
        with suppress(UsageError):  # Its lane may be gone.
            for choice in models_of(choose(name, None, settings), settings):
                found[choice.name] = terms.of_choice(choice, terms.marked(choice, settings))
    return [{"model": name, "barred": it.bar, "thinking": it.thinks} for name, it in found.items()]
