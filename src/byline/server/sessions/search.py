"""The user's search of their own conversations, private ones included."""

from byline.agent.context import ranking
from byline.agent.search.finding import find
from byline.server.schemas import SearchHit
from byline.store import Database
from byline.store.sessions.records import headings
from byline.store.sessions.transcripts import StoredEntry

_MOST_FOUND, _MOST_TITLES = 30, 10
_LONGEST_QUERY = 500


def search(database: Database, query: str) -> list[SearchHit]:
    """Matching titles, and then what was said, each with the best first."""
    query = query[:_LONGEST_QUERY]
    said: list[tuple[StoredEntry, str]] = find(database, query, _MOST_FOUND, private=True)
    sessions = {it.id: it for it in database.query(headings)}
    in_text = [
        SearchHit(info.id, info.title, bool(info.private), entry.position, entry.time, text)
        for entry, text in said
        if (info := sessions.get(entry.session))
    ]
    # Until it is renamed, a title only repeats the first message.
    repeated = {it.session for it in in_text if it.text.startswith(it.title)}
    titles = ((it, it.title) for it in sessions.values() if not it.parent and it.id not in repeated)
    in_title = [
        SearchHit(info.id, info.title, bool(info.private), None, info.updated, "")
        for info, _ in ranking.best(query, titles, _MOST_TITLES)
    ]
    return in_title + in_text
