"""The routes of the API, a module for each subject. `api.table` says how to write one."""

from collections.abc import Iterable
from importlib import import_module

from byline.server.api.table import ApiRoute

SUBJECTS = (
    "sessions", "turns", "records", "memory", "schedules", "inbox", "orders", "screens", "voice",
    "logins", "probes",
)  # fmt: skip


def routes_of(subjects: Iterable[str]) -> list[ApiRoute]:
    return [route for it in subjects for route in import_module(f"{__name__}.{it}").routes]
