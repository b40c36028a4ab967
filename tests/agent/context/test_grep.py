import asyncio
import os

import pytest

from byline.agent.context import ripgrep
from byline.agent.context.grep import SearchQuery, search
from byline.core.errors import BylineError
from byline.sandbox.boundary import Boundary, Denied
from byline.sandbox.workspace import Sandbox
from tests.agent.context import samples
from tests.support import unavailable

pytestmark = pytest.mark.slow


@pytest.fixture(scope="session")
def program(cache, tmp_path_factory):
    try:
        return asyncio.run(ripgrep.find(Boundary(tmp_path_factory.mktemp("rg")), cache, print))
    except BylineError as error:
        unavailable(str(error))


@pytest.fixture
def grep(boundary, program):
    def grep(*given, budget=4000, seconds=20, **named):
        sandbox = Sandbox(boundary, None, None, print)
        return search(
            program, sandbox, SearchQuery(*given, **named), budget=budget, seconds=seconds
        )

    return grep


def test_hidden_files_are_neither_read_nor_named(grep, put, home):
    put("secret/diary.txt", "needle")
    put(home.root / "key", "needle")
    put("to-file", link="secret/diary.txt")
    put("to-folder", link="secret")
    put("to-home", link=home.root)
    visible = put("open.txt", "needle")
    assert (grep("needle").text, grep("needle").files) == ("open.txt:1: needle", [visible])
    assert (grep("").text, grep("").files) == ("open.txt", [])
    for path in ("secret", "to-file", "to-folder", "to-home", ".."):
        with pytest.raises(Denied):
            grep("needle", path)


def test_encodings_and_line_ends_do_not_hide_a_match(grep, put, saved):
    put("a.txt", saved("one\n\ncafé\nlast"))
    assert grep("^café$|^one|last$").text == "a.txt:1: one\na.txt:3: café\na.txt:4: last"


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [(r"^\s*def", [3]), (r"x\s+def", []), ("^$", [2]), ("name", [3, 4]), ("Name", [4]),
     (r"\Sname", [3])],
    ids=["blank line before", "across lines", "empty line", "lower case", "a capital", "an escape"],
)  # fmt: skip
def test_a_match_is_within_one_line_and_case_is_smart(grep, put, pattern, lines):
    put("a", "x\n\n  def _name\nName\n")
    text = grep(pattern).text
    assert [int(line.split(":")[1]) for line in text.split("\n") if ":" in line] == lines


@pytest.mark.parametrize("pattern", ["call(", "[a", "(?V0)(?V1)", "((a{999}){999}){999}"])
def test_a_bad_pattern_is_plain_text(grep, put, pattern):
    put("a", f"x {pattern} y")
    first, note = grep(pattern).text.split("\n")
    assert first == f"a:1: x {pattern} y" and "plain text" in note


def test_a_pattern_that_would_backtrack_for_ever_is_answered(grep, put):
    put("a", "aa")
    put("b", "a" * 200 + "!")
    assert grep("^(a|aa)+$").text == "a:1: aa"
    assert "Stopped after" in grep("a", seconds=0).text


def test_context_stays_in_its_file_and_is_not_repeated(grep, put):
    put("a", "1\n2\nHit\nHit\n5\n6\nHit")
    put("b", "other\n")
    assert grep("HIT", context=1, ignore_case=True).text.split("\n") == [
        "a:2| 2", "a:3: Hit", "a:4: Hit", "a:5| 5", "a:6| 6", "a:7: Hit",
    ]  # fmt: skip


def test_names_only_quotes_no_file_but_owns_up_to_each(grep, put):
    path = put("a", "hit\nhit")
    found = grep("hit", names_only=True)
    assert (found.text, found.files, found.matched) == ("a", [], [path])


def test_gitignore_holds_without_a_repository(grep, put):
    put(".gitignore", "*.log\r\n/dist/\r\n")
    put("my [app]/.gitignore", "!keep.log\n/top\ntmp/\n")
    inner = ("keep.log", "x.log", "top", "deep/top", "deep/tmp/x", "dist/x")
    for name in ("a.log", "dist/x", "top", *(f"my [app]/{it}" for it in inner)):
        put(name, "hit")
    kept = ["my [app]/deep/top", "my [app]/dist/x", "my [app]/keep.log"]
    assert grep("hit", names_only=True).text.split("\n") == [*kept, "top"]
    assert grep("hit", "my [app]", names_only=True).text.split("\n") == kept
    assert grep("hit", "dist").text == "dist/x:1: hit"
    assert len(grep("hit", with_ignored=True).files) == 9
    assert ".gitignore" in grep("nowhere").text


def test_a_gitignore_that_is_a_link_is_not_followed(grep, put):
    put(".gitignore", link=put("secret/list", "a\n"))
    put("a", "hit")
    assert grep("hit").text == "a:1: hit"


def test_nothing_of_the_workspaces_is_run(
    grep, put, boundary, cache, program, monkeypatch, tmp_path
):
    script = f"#!/bin/sh\ntouch {tmp_path}/ran\n"
    own, shim = put("bin/rg", script), put(tmp_path / "shims/rg", script)
    for path in (own, shim):
        path.chmod(0o755)
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(put("rc", f"--pre={own}\n--invert-match")))
    put("a", f"--pre={own}")
    assert grep(f"^--pre={own}", "a").files and grep(f"--pre={own}", "a").files
    for folder in (own.parent, shim.parent):
        monkeypatch.setenv("PATH", f"{folder}:{program.parent}")
        assert asyncio.run(ripgrep.find(boundary, cache, print)) not in (own, shim)
    assert not (tmp_path / "ran").exists()


def test_documents_and_old_encodings_are_searched(grep, put):
    put("a.docx", samples.word("Dear all", "りんご"))
    put("b.xlsx", samples.excel(["りんご", 3]))
    put("c.csv", "品名,数量\nりんご,3\nみかん,5\n".encode("cp932"))
    put("d.pdf", samples.scan(0))
    *lines, note = grep("りんご").text.split("\n")
    assert lines == ["c.csv:2: りんご,3", "a.docx:2: りんご", "b.xlsx:3: 1: りんご | 3"]
    assert "scanned pages" in note and "d.pdf" in note


def test_only_files_with_a_line_shown_are_reported(grep, put, workspace):
    for number in range(50):
        put(f"{number:02}.txt", "é needle\n" * 3)
    found = grep("needle", budget=700)
    *lines, note = found.text.split("\n")
    assert len(found.text.encode()) <= 700
    assert found.files == sorted({workspace / line.split(":")[0] for line in lines})
    assert note.endswith(f"did not fit: {50 - len(lines) // 3}.]")


def test_a_long_line_is_clipped_around_its_match(grep, put):
    put("a.js", "x" * 9000 + "needle" + "y" * 9000)
    text = grep("needle").text
    assert "xneedley" in text and len(text) < 300


def test_clutter_is_skipped_unless_asked_for(grep, put, workspace):
    for name in (".git/config", "node_modules/p/a.js", "env/pyvenv.cfg", "env/lib/a.py"):
        put(name, "needle")
    put("image", b"needle\0")
    put("huge", "needle\n" + "x" * 5_000_000)
    os.mkfifo(workspace / "pipe")
    found = grep("needle")
    assert not found.files and "over 4 MB" in found.text and "Binary" in found.text
    for path in (".git", "node_modules", "env/lib", "huge"):
        assert len(grep("needle", path).files) == 1


@pytest.mark.parametrize(
    ("path", "glob", "names"),
    [
        (".", "*.py", "a.py src/b.py src/deep/c.py"),
        (".", "./src/*.{py,md}", "src/b.md src/b.py"),
        ("src", "deep/*", "src/deep/c.py"),
        ("src", "src/**/c.*", "src/deep/c.py"),
        (".", "!*.py", "src/b.md"),
    ],
)
def test_globs_as_models_write_them(grep, put, path, glob, names):
    for name in ("a.py", "src/b.py", "src/b.md", "src/deep/c.py"):
        put(name)
    assert grep("", path, glob).text.split() == names.split()


def test_a_wrong_path_or_glob_is_not_taken_for_no_matches(grep):
    with pytest.raises(FileNotFoundError):
        grep("x", "missing")
    with pytest.raises(BylineError, match="glob"):
        grep("x", ".", "{1..99999}")


def test_a_flood_of_matches_ends_the_search_and_says_so(grep, put):
    for number in range(250):
        put(f"{number}.txt", "needle")
    assert "too many matches" in grep("needle", budget=500).text


@pytest.mark.parametrize(
    "name",
    [".cache", ".terraform", ".hg", ".svn", ".jj", "site-packages", ".venv", ".next", ".tox"],
)
def test_caches_and_dependencies_are_not_searched(grep, put, name):
    put(f"{name}/state", "needle")
    visible = put("open.txt", "needle")
    assert grep("needle").files == [visible]
