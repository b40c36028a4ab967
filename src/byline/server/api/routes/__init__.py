"""The routes of the API, a module for each subject. `api.table` says how to write one."""

from byline.server.api.routes import (
    inbox,
    logins,
    memory,
    orders,
    probes,
    records,
    schedules,
    screens,
    sessions,
    turns,
    voice,
)

ROUTES = [
    *sessions.routes,
    *turns.routes,
    *records.routes,
    *memory.routes,
    *schedules.routes,
    *inbox.routes,
    *orders.routes,
    *screens.routes,
    *voice.routes,
    *logins.routes,
    *probes.routes,
]
