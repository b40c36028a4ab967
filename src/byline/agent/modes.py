"""Which mode a session is in, and what its model is told of that."""

from collections.abc import Sequence

from byline.agent import transcript
from byline.agent.entries import Entry, ModeChoice, decode
from byline.core.mode import Mode
from byline.store import Database
from byline.store.sessions.transcripts import entries_of_type, posted

WRITES_MARK = "# writes"

# The system prompt must stay as it is, so these go into the conversation.
NOTES: dict[Mode, str] = {
    "plan": (
        "The user has set plan mode. The workspace is read-only, for commands too, and tools that "
        "change anything are refused. Investigate, then answer with what you would change and how "
        "you would check it. Only the user can change the mode."
    ),
    "ask": (
        "The user has set ask mode. Use your tools as usual: Byline asks the user before each "
        "change, so do not ask in words. A command runs read-only until the user approves it. End "
        f"one that must change files with the comment `{WRITES_MARK}`. If the user says no, do not "
        "make that change in another way."
    ),
    "auto": "The user has set automatic mode. You may change files without asking.",
}


def recorded(entries: Sequence[Entry]) -> Mode:
    """The mode that this transcript's model was last told of."""
    return choice.mode if (choice := transcript.last(ModeChoice, entries)) else "auto"


class ModeReader:
    """The mode that holds now for a session and all its subagents, whichever process set it.

    A choice made in mid-turn waits in the inbox until the transcript has a place for it, and it
    counts from the moment it is there.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._known: tuple[int, Mode] = 0, "auto"  # As of that length of the transcript.

    def read(self, database: Database) -> Mode:
        # The inbox first, or an entry that moved between the two reads would be missed.
        waiting = transcript.last(ModeChoice, [*map(decode, posted(database, self._root)[0])])
        if waiting:
            return waiting.mode
        start, mode = self._known
        length, found = database.query(entries_of_type, self._root, "mode", start)
        if found:
            mode = recorded([decode(found[-1])])
        self._known = length, mode
        return mode
