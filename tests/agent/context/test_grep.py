import os

import pytest

from byline.agent.context.grep import search
from byline.core.errors import BylineError
from byline.sandbox.boundary import Denied


@pytest.fixture
def grep(boundary):
    return lambda *given, budget=4000, **named: search(boundary, *given, budget=budget, **named)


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


@pytest.mark.slow
def test_endless_backtracking_stops_and_keeps_what_was_found(grep, put):
    put("a", "aa")
    put("b", "a" * 200 + "!")
    text = grep("^(a|aa)+$", seconds=0.5).text
    assert text.startswith("a:1: aa\n[Stopped after")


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
