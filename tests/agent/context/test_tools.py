"""The file tools in the real loop: their results, details and sources."""

import msgspec
import pytest

from byline.agent.details import FileChanged
from byline.agent.entries import Compaction
from byline.agent.tools.base import Recipient
from byline.agent.tools.files import FileTools
from byline.sandbox.privacy import marking
from tests.agent.context.samples import word
from tests.agent.fake_model import call

pytestmark = pytest.mark.slow


@pytest.fixture
def do(stepped):
    async def do(tool, **arguments):
        await stepped.ask([call(tool, **arguments)], "Done.")
        return stepped.results[-1]

    return do


@pytest.fixture
def mark(stepped):
    return lambda *paths: stepped.runtime.store.write(marking.mark, list(paths), "setting")


async def test_the_definitions_are_short_and_a_small_model_gets_no_more(stepped):
    tools = stepped.runtime.get(FileTools)
    full, small = [(await tools.offer(Recipient(it, 0))).tools for it in (False, True)]
    assert len(msgspec.json.encode(full)) <= 2400
    assert {
        it.name: (it.parameters["required"], [*it.parameters["properties"]]) for it in small
    } == {
        "read": (["path"], ["path", "offset", "limit"]),
        "write": (["path", "content"], ["path", "content"]),
        "edit": (["path", "old", "new"], ["path", "old", "new", "all"]),
    }


async def test_several_edits_are_all_made_or_none(do, put):
    path = put("f", "one\ntwo\n")
    missed = await do(
        "edit", path="f", edits=[{"old": "one", "new": "1"}, {"old": "two!", "new": ""}]
    )
    assert missed.result.is_error and path.read_text() == "one\ntwo\n"
    assert "2: two" in missed.result.text and missed.sources.files == (str(path),)
    done = await do(
        "edit", path="./f", edits=[{"old": "one", "new": "1"}, {"old": "two\n", "new": ""}]
    )
    assert done.details == FileChanged("f", "@@ -1,2 +1 @@\n-one\n-two\n+1\n", 1, 2)


@pytest.mark.parametrize(
    "given", [{}, {"old": "a"}, {"old": "a", "new": "b", "edits": [{"old": "a", "new": "c"}]}]
)
async def test_half_an_edit_deletes_nothing(do, put, given):
    path = put("f", "a")
    assert (await do("edit", path="f", **given)).result.is_error and path.read_text() == "a"


async def test_what_a_write_replaced_reaches_interfaces_and_no_model(do, put, stepped):
    put("f", "the unread heron\n")
    assert "-the unread heron" in (await do("write", path="f", content="new\n")).details.diff
    assert "unread" not in (await do("recall", query="heron")).result.text
    assert "unread" not in repr(stepped.model.requests)
    long = (await do("write", path="g", content="line\n" * 9000)).details
    assert long.added == 9000 and len(long.diff) < 21_000


async def test_text_is_not_written_over_a_word_file(do, put):
    path = put("a.docx", data := word("Dear all"))
    assert (await do("write", path="a.docx", content="x")).result.is_error
    assert path.read_bytes() == data
    assert (await do("read", path="a.docx")).result.text == "Dear all"


@pytest.mark.parametrize(
    ("tool", "asked", "meant"),
    [
        ("read", "bills/Gas 2026.PDF", "bills/gas 2026.pdf"),
        ("read", "bils/gas-2026.pdf", "bills/gas 2026.pdf"),
        ("read", "gas 2026.pdf", "bills/gas 2026.pdf"),
        ("read", "café.txt", "cafe\u0301.txt"),
        ("edit", "{workspace}/notes.txt", "{workspace}/notes.md"),
        ("search", "bill", "bills"),
    ],
)
async def test_a_wrong_path_suggests_the_near_one(do, put, workspace, tool, asked, meant):
    for name in ("bills/gas 2026.pdf", "cafe\u0301.txt", "notes.md"):
        put(name)
    more = {"read": {}, "edit": {"old": "a", "new": "b"}, "search": {"pattern": "a"}}[tool]
    said = (await do(tool, path=asked.format(workspace=workspace), **more)).result.text
    assert said.endswith(f"Did you mean {meant.format(workspace=workspace)}?")


async def test_a_private_name_is_never_suggested(do, put, mark):
    await mark(put("diary.txt"), put("tax/return.txt").parent)
    put("journal.txt", link="diary.txt")
    for asked in ("diary.md", "return.txt", "taxx/return.txt", "journal.md"):
        assert "Did you mean" not in (await do("read", path=asked)).result.text


async def test_a_folders_instructions_come_once_and_again_after_a_summary(do, put, stepped):
    outer, inner = put("web/AGENTS.md", "Use tabs."), put("web/ui/claude.md", "No jQuery.")
    page = put("web/ui/a.js", "let a")
    put("api/AGENTS.md", "Elsewhere.")
    first = await do("read", path="web/ui/a.js")
    assert [it.split("\n")[-1] for it in first.result.text.split("\n\n")] == [
        "let a", "Use tabs.", "No jQuery.",
    ]  # fmt: skip
    assert first.sources.files == tuple(map(str, (page, outer, inner)))
    assert "tabs" not in (await do("write", path="web/b.js", content="")).result.text
    await stepped.session.append(Compaction("So far.", len(stepped.session.entries), 0, "r", 0, 0))
    assert "Use tabs." in (await do("read", path="web")).result.text


async def test_reading_them_stands_in_but_one_line_of_them_does_not(do, put):
    for folder in ("a", "b"):
        put(f"{folder}/AGENTS.md", f"First for {folder}.\nSecond for {folder}.")
    assert "Second for b." in (await do("search", pattern="First for b")).result.text
    assert (await do("read", path="a/AGENTS.md")).result.text.count("Second") == 1


async def test_instructions_that_are_private_or_a_dependencys_stay_out(do, put, mark, tmp_path):
    await mark(put("a/AGENTS.md", "Leak"), put("secret.md", "Leak"))
    put("b/AGENTS.md", link="../secret.md")
    put("c/AGENTS.md", link=put(tmp_path / "AGENTS.md", "Leak"))
    put("node_modules/d/AGENTS.md", "Leak")
    for folder in ("a", "b", "c", "node_modules/d"):
        path = put(f"{folder}/f", "text")
        found = await do("read", path=f"{folder}/f")
        assert (found.result.text, found.sources.files) == ("text", (str(path),))
