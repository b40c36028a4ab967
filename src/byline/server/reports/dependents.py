"""What relies on a model, a route or a lane, to be named before it is removed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from textwrap import shorten

from byline.core.config import Settings
from byline.core.errors import UsageError
from byline.llm.routing.names import follow_aliases
from byline.store.sessions.schedules import Schedule


def dependents(
    settings: Settings, schedules: Iterable[Schedule], is_going: Callable[[str], bool]
) -> list[str]:
    """`is_going` is given each name that is relied on, in lower case and past any alias."""
    found = []
    for user, name in _uses(settings, schedules):
        with suppress(UsageError):  # Aliases in a circle lead nowhere.
            if name and is_going(follow_aliases(name, settings).lower()):
                found.append(user)
    return list(dict.fromkeys(found))


def _uses(settings: Settings, schedules: Iterable[Schedule]) -> Iterator[tuple[str, str | None]]:
    yield "your default model", settings.default
    yield "your model for private conversations", settings.privacy.model
    yield "transcription in calls", settings.voice.transcription
    yield "the voice in calls", settings.voice.synthesis
    yield "Home Assistant's agent", settings.wyoming.model
    for alias, meant in settings.aliases.items():
        yield f"the alias {alias}", meant
    for name, route in settings.routes.items():
        for members in (route, *route.rules):
            yield from ((f"the route {name}", it) for it in members.models)
    for name, experiment in settings.experiments.items():
        for it in (experiment.route, *experiment.arms, *experiment.shadows):
            yield f"the experiment {name}", it
    for schedule in schedules:
        if schedule.next:
            private = settings.privacy.model if schedule.private else None
            task = shorten(schedule.task, 60, placeholder="…")
            yield f"the schedule “{task}”", schedule.model or private or settings.default
