"""A folder that text search skips must not thereby escape undo, privacy or the git guard."""

import pytest

from byline.sandbox.boundary import Boundary
from byline.sandbox.git.repositories import find_repositories
from byline.sandbox.privacy.patterns import matches
from byline.sandbox.snapshots import Snapshots, UndoOptions


@pytest.mark.parametrize("name", [".cache", ".terraform", ".hg", ".svn", ".jj", "site-packages"])
def test_undo_covers_a_folder_that_cannot_be_regenerated(workspace, tmp_path, name):
    (workspace / name).mkdir()
    (file := workspace / name / "state").write_text("needle")
    snapshots = Snapshots(tmp_path / "snapshots")
    call = snapshots.begin(workspace, "session", 1, lambda path: False)
    file.unlink()
    snapshots.end(workspace, call, lambda path: False)
    snapshots.undo(workspace, lambda path: False, UndoOptions())
    assert file.read_text() == "needle"


@pytest.fixture(params=[".venv", ".next", ".tox", ".cache", ".terraform", ".hg", "env"])
def in_cache(request, workspace):
    (folder := workspace / request.param / "inner").mkdir(parents=True)
    (folder.parent / "pyvenv.cfg").touch()
    return folder


def test_a_private_file_is_found_inside_a_cache(workspace, in_cache):
    (in_cache / ".env").write_text("needle")
    assert matches([".env"], workspace, []) == {in_cache / ".env"}


@pytest.mark.slow
def test_a_repository_is_found_inside_a_cache(workspace, in_cache):
    (in_cache / ".git").mkdir()
    repositories, _ = find_repositories(Boundary(workspace))
    assert [found.folder for found in repositories] == [in_cache / ".git"]


def test_a_pattern_that_names_a_skipped_folder_still_looks_inside(workspace):
    (workspace / "node_modules").mkdir()
    (secret := workspace / "node_modules/.env").touch()
    assert matches([".env"], workspace, []) == set()
    assert matches(["node_modules/.env"], workspace, []) == {secret}
