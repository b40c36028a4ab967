"""A diff must be true: git makes the new file from it."""

import shutil
import subprocess

import pytest

from byline.agent.diffs import compare
from tests.support import unavailable


def numbered(count, step=1):
    return b"".join(b"%d\n" % (n * step) for n in range(count))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nb", b"a\nb\n"),
        (b"a\r\nb\r\n", b"a\nb\r\n"),
        (b"-- x\n++ y\n", b"@@ z\n\x0c\n"),
        (b"", b"a\n"),
        (b"top\n" + numbered(5000) + b"end\n", b"top\n" + numbered(5000, -3) + b"end\n"),
    ],
    ids=["no newline", "line ends", "signs", "new", "rewritten"],
)
def test_git_can_apply_it(tmp_path, before, after):
    git = shutil.which("git") or unavailable("git is not installed")
    (tmp_path / "f").write_bytes(before)
    patch = f"--- a/f\n+++ b/f\n{compare(before, after, longest=10**6).text}".encode()
    subprocess.run([git, "apply", "-"], input=patch, cwd=tmp_path, check=True)
    assert (tmp_path / "f").read_bytes() == after


def test_a_long_diff_is_cut_and_says_so_but_counts_every_line():
    found = compare(b"", numbered(1000), longest=100)
    assert found.is_cut and found.added == 1000 and len(found.text) < 130
    *shown, last = found.text.splitlines()
    assert last == f"\\ Lines not shown: {1001 - len(shown)}"
