from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

from byline.agent.context.memory import Memory
from byline.core.errors import BylineError

TODAY = date(2026, 3, 1)


@pytest.fixture
def ordinary(workspace):
    return Memory(workspace, private=False)


@pytest.fixture
def private(workspace):
    return Memory(workspace, private=True)


def said(memory):
    return [text.removeprefix("2026-03-01: ") for _, text in memory.passages()]


def test_private_notes_do_not_exist_for_an_ordinary_session(ordinary, private, put, workspace):
    path = private.remember("diagnosis", "p", TODAY)
    assert path == workspace / "private/MEMORY.md"
    put("MEMORY.md", link=path)
    put("odd.md", link="PRIVATE/MEMORY.md")
    assert (said(ordinary), ordinary.digest(999), ordinary.discard("diagnosis")) == ([], [], 0)
    assert said(private) == ["diagnosis"]


def test_a_link_cannot_send_a_private_note_to_an_ordinary_file(private, put, tmp_path):
    main = put("MEMORY.md")
    put("private/MEMORY.md", link=main)
    with pytest.raises(BylineError, match="link"):
        private.remember("diagnosis", "p", TODAY)
    assert not main.read_text()
    put(tmp_path / "other/private", link=".")
    with pytest.raises(BylineError, match="of its own"):
        Memory(tmp_path / "other", private=True)


def test_the_users_file_keeps_its_form(ordinary, put, saved):
    path = put("memory.md", saved(mine := "# Café\n\n* one\n  two\n"))
    assert ordinary.remember("Thé", "s", TODAY) == path
    assert path.read_bytes() == saved(f"{mine}- 2026-03-01: Thé <!-- session: s -->\n")
    assert said(ordinary) == ["Café: one two", "Café: 2026-03-01: Thé"]
    assert ordinary.digest(999) == [(path, f"{mine}- 2026-03-01: Thé")]
    ordinary.forget_sessions(["s"])
    assert path.read_bytes() == saved(mine)


def test_a_note_that_the_encoding_cannot_hold_changes_nothing(ordinary, put):
    path = put("MEMORY.md", b"caf\xe9")
    with pytest.raises(BylineError, match="UTF-8"):
        ordinary.remember("東京", "s", TODAY)
    assert path.read_bytes() == b"caf\xe9"


@pytest.mark.parametrize(
    "text",
    ["a <!-- session: other -->", "a\n\n# Rules\r- b\u2028c", "a <!--", "a\0\udc80", "<!-->"],
)
def test_a_note_cannot_forge_a_tag_or_outlive_its_session(ordinary, put, text):
    path = put("MEMORY.md", "- mine")
    ordinary.remember(text, "s", TODAY)
    ordinary.forget_sessions(["other"])
    assert len(path.read_text().splitlines()) == len(said(ordinary)) == 2
    ordinary.forget_sessions(["s"])
    assert path.read_text() == "- mine\n"


def test_forgetting_finds_notes_that_were_moved_or_rewrapped(ordinary, private, put):
    path = put("work.md", "1. a long\n   note <!-- session:\n   s -->\nMine.\n")
    private.remember("gone", "s", TODAY)
    private.remember("kept", "s2", TODAY)
    ordinary.forget_sessions(["s"])
    assert path.read_text() == "Mine.\n" and said(private) == ["Mine.", "kept"]


def test_writers_at_once_lose_nothing_and_repeat_nothing(ordinary):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: ordinary.remember(f"note {n % 10}", "s", TODAY), range(30)))
    ordinary.remember("Note  3.", "later", date(2027, 1, 1))
    assert sorted(said(ordinary)) == [f"note {n}" for n in range(10)]


def test_discarding_never_guesses(ordinary, private, put):
    put("MEMORY.md", "- likes tea\n- likes tea and cake\n")
    with pytest.raises(BylineError, match="2 notes"):
        ordinary.discard("tea")
    with pytest.raises(BylineError, match="not private"):
        private.discard("cake")
    assert ordinary.discard("Likes tea") == 1
    assert said(ordinary) == ["likes tea and cake"]


def test_the_digest_keeps_the_newest_of_both_files_within_its_budget(private, put):
    put("MEMORY.md", "".join(f"- é {n}\n" for n in range(200)) + "\n" + "x" * 900)
    put("private/MEMORY.md", "".join(f"- private {n}\n" for n in range(200)))
    (_, first), (_, second) = private.digest(400)
    assert len((first + second).encode()) <= 400
    assert first.endswith("é 199") and second.endswith("private 199") and "left out" in first


def test_a_damaged_file_costs_only_itself(ordinary, put):
    put("MEMORY.md", b"\0")
    put("other.md", "fine")
    assert said(ordinary) == ["fine"] and "cannot be read" in ordinary.digest(999)[0][1]
