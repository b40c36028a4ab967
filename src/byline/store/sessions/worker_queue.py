"""What a worker and the daemon tell each other during a turn. Temporal is told none of it."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from byline.store.db.driver import Driver

Topic = Literal["events", "question", "answer", "stop"]


class WorkerMessage(NamedTuple):
    id: int
    topic: Topic
    body: str


def send(driver: Driver, session: str, topic: Topic, body: str = "") -> None:
    with driver.transaction():
        driver.run("INSERT INTO mail (session, topic, body) VALUES (?, ?, ?)", session, topic, body)


def read(driver: Driver, session: str, topics: Collection[Topic]) -> list[WorkerMessage]:
    query = "SELECT id, topic, body FROM mail WHERE session = ? AND topic IN"
    return sorted(WorkerMessage(*row) for row in driver.run_in(query, topics, session))


def discard(driver: Driver, letters: Collection[WorkerMessage]) -> None:
    if letters:
        with driver.transaction():
            driver.run_each("DELETE FROM mail WHERE id = ?", [(it.id,) for it in letters])


def clear(driver: Driver, session: str) -> None:
    with driver.transaction():
        driver.run("DELETE FROM mail WHERE session = ?", session)
