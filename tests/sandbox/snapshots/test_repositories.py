"""A repository is left alone, unless the agent destroyed it."""

import shutil

import pytest

from byline.core.errors import Conflict
from byline.sandbox.snapshots import scan, storage
from tests.sandbox.snapshots.project import picture

pytestmark = pytest.mark.slow


def commit(project, files, folder="."):
    project.write(files)
    project.git("add -A", folder)
    project.git("commit -m Work", folder)
    return project.git("rev-parse HEAD", folder)


@pytest.fixture
def first(project):
    project.git("init -b main")
    return commit(project, {"a": "old"})


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("everything", [False, True])
@pytest.mark.parametrize("lost", [".git", ".git/objects", ".git/refs"])
def test_a_deleted_repository_comes_back_exactly(project, first, packed, everything, lost):
    if packed:
        project.git("gc")
    before = picture(project.root)
    with project.call():
        shutil.rmtree(project.root / lost)
    done = project.undo(everything=everything)
    assert (done.restored, done.not_covered, done.commits) == ([".git"], [], [])
    assert picture(project.root) == before


def test_a_pack_over_the_limit_for_one_file_comes_back(project, monkeypatch):
    monkeypatch.setattr(scan, "LARGEST_FILE", 100)
    monkeypatch.setattr(scan, "CHUNK", 64)
    monkeypatch.setattr(storage, "CHUNK", 64)
    project.git("init")
    first = commit(project, {"a": "old"})
    project.git("gc")
    with project.call():
        shutil.rmtree(project.root / ".git")
    project.undo()
    assert project.git("rev-parse HEAD") == first and project.git("fsck") == ""


def test_a_repository_comes_back_with_the_folder_that_held_it(project):
    (project.root / "sub").mkdir()
    project.git("init", "sub")
    commit(project, {"sub/a": "old"}, "sub")
    before = picture(project.root)
    with project.call():
        shutil.rmtree(project.root / "sub")
    assert project.undo().restored == ["sub", "sub/.git", "sub/a"]
    assert picture(project.root) == before


def test_a_history_that_the_agent_began_anew_gives_way_to_the_old_one(project, first):
    with project.call():
        shutil.rmtree(project.root / ".git")
        project.git("init -b other")
        theirs = commit(project, {"a": "new"})
    project.undo()
    assert project.git("log --all --format=%H") == first and project.git("status -s") == ""
    assert project.git(f"cat-file -t {theirs}") == "commit"


def test_commits_that_the_user_made_in_a_new_repository_are_never_replaced(project, first):
    with project.call():
        shutil.rmtree(project.root / ".git")
    project.git("init")
    mine = commit(project, {"essay": "mine"})
    assert project.undo().conflicts == project.undo(force=True).conflicts == [".git"]
    assert project.git("rev-parse HEAD") == mine
    (project.root / ".git").rename(project.root.parent / "aside")
    project.undo(force=True)
    assert project.git("rev-parse HEAD") == first


def test_redo_does_not_delete_a_repository_and_a_second_undo_does_not_rewind_it(project, first):
    with project.call():
        shutil.rmtree(project.root / ".git")
        project.write({"b": "agent"})
    project.undo()
    mine = commit(project, {"essay": "mine"})
    assert project.redo().restored == ["b"]
    done = project.undo()
    assert (done.conflicts, done.not_covered) == ([], [])
    assert project.git("rev-parse HEAD") == mine


def test_the_agents_commit_stays_and_is_named_but_the_users_is_not(project, first):
    with project.call():
        theirs = commit(project, {"a": "new"})
    project.git("switch -c mine")
    commit(project, {"essay": "mine"})
    done = project.undo()
    assert [(it.name, it.commit) for it in done.commits] == [("refs/heads/main", theirs)]
    assert (project.root / "a").read_text() == "old" and project.git("rev-parse main") == theirs


def test_a_turn_that_only_committed_says_that_the_commit_stays(project, first):
    project.write({"a": "mine"})
    with project.call():
        commit(project, {})
    with pytest.raises(Conflict, match="commits stay"):
        project.undo()


def test_packing_is_taken_neither_for_a_loss_nor_for_a_commit(project, first):
    with project.call():
        project.git("gc --prune=now")
        project.write({"b": "agent"})
    done = project.undo()
    assert (done.restored, done.removed, done.commits) == ([], ["b"], [])


def test_a_repository_over_its_limit_spoils_nothing_else_and_its_loss_is_named(
    project, first, monkeypatch
):
    monkeypatch.setattr(scan, "MOST_GIT_BYTES", 1000)
    with project.call():
        shutil.rmtree(project.root / ".git")
        project.write({"a": "new"})
    done = project.undo()
    assert done.restored == ["a"] and ".git" in done.not_covered


def test_a_hook_that_a_running_process_may_have_planted_does_not_come_back(project, first):
    process = project.begin(certainty="unsure")
    project.write({".git/hooks/pre-commit": "planted"})
    with project.call(new_turn=False):
        shutil.rmtree(project.root / ".git")
    process.release()
    assert project.undo().not_covered == [".git/config", ".git/hooks"]
    assert not (project.root / ".git/hooks").exists() and project.git("rev-parse HEAD") == first


def test_a_private_repository_is_neither_copied_nor_restored(project, first):
    def private(path):
        return path.endswith("/.git")

    with project.call(leave_out=private):
        shutil.rmtree(project.root / ".git")
        project.write({"a": "new"})
    assert not project.blobs(f"{first}\n")
    assert project.undo(private).not_covered == [".git"]
