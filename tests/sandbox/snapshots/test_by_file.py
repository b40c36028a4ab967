"""Reverting some of a turn's files."""

from contextlib import suppress

import pytest

from byline.core.errors import Conflict
from tests.sandbox.snapshots.project import Project, killed_at, picture


def shown(project):
    turns = project.snapshots.changes_by_turn(project.root, "s")
    return {n: {f.path.decode(): f.is_reverted for f in it.files} for n, it in turns.items()}


def test_the_rest_of_the_turn_stands_and_can_still_be_undone(project):
    project.write({"a": "old", "b": "old"})
    project.turn({"a": "new", "b": "new"})
    project.turn({"c": "new"})
    assert project.undo(paths=(b"a",)).restored == ["a"]
    assert shown(project) == {1: {"a": True, "b": False}, 2: {"c": False}}
    project.undo(steps=2)
    assert project.texts() == {"a": "old", "b": "old"}
    project.redo(steps=2)
    assert project.texts() == {"a": "new", "b": "new", "c": "new"}
    assert project.undo().removed == ["c"]


def test_a_later_edit_stays_unless_forced_and_then_redo_has_it(project):
    project.turn({"a": "agent"})
    project.write({"a": "mine"})
    assert project.undo(paths=(b"a",)).conflicts == ["a"] and project.texts() == {"a": "mine"}
    assert project.snapshots.count_undos(project.root) == 0
    assert project.undo(paths=(b"a",), force=True).removed == ["a"]
    project.redo(paths=(b"a",))
    assert project.texts() == {"a": "mine"}


def test_a_redo_leaves_an_edit_made_since_the_revert(project):
    project.turn({"a": "agent"})
    project.undo(paths=(b"a",))
    project.write({"a": "mine"})
    assert project.redo(paths=(b"a",)).conflicts == ["a"] and project.texts() == {"a": "mine"}
    project.redo(paths=(b"a",), force=True)
    assert project.texts() == {"a": "agent"}
    project.undo()
    assert project.texts() == {"a": "mine"}


def test_folders_come_back_with_a_file_and_go_with_the_last(project):
    project.write({"old/x": "x", "old/y": "y"})
    with project.call():
        project.write({"old/x": None, "old/y": None, "new/p": "p", "new/q": "q", "newer": "n"})
        (project.root / "old").rmdir()
    project.undo(paths=(b"old/x", b"new/p"))
    assert project.texts() == {"old/x": "x", "new/q": "q", "newer": "n"}
    project.undo(paths=(b"new",))
    assert sorted(picture(project.root)) == [".", "newer", "old", "old/x"]


def test_one_file_of_an_undone_turn_can_be_brought_back(project):
    project.turn({"d/a": "1", "d/b": "2"})
    project.undo()
    project.redo(paths=(b"d/a",), session="s", turn=1)
    assert project.texts() == {"d/a": "1"} and shown(project) == {1: {"d/a": False, "d/b": True}}
    project.redo()
    assert project.texts() == {"d/a": "1", "d/b": "2"}
    assert project.undo().removed == ["d", "d/a", "d/b"]


def test_what_an_undo_left_can_be_forced_file_by_file(project):
    project.turn({"a": "1", "b": "1"})
    project.turn({"a": "2", "b": "2"})
    project.write({"a": "mine", "b": "mine"})
    project.undo()
    project.undo(paths=(b"a",), force=True)
    assert project.texts() == {"a": "1", "b": "mine"}
    project.undo(force=True)
    assert project.texts() == {"a": "1", "b": "1"}


def test_another_sessions_change_is_not_reverted(project):
    project.turn({"a": "theirs"}, session="other")
    with pytest.raises(Conflict):
        project.undo(paths=(b"a",), session="s")


def test_a_change_between_two_calls_makes_the_diff_unsure(project):
    project.turn({"a": "1", "b": "1"})
    project.write({"a": "mine"})
    project.turn({"a": "2", "b": "2"}, new_turn=False)
    files = project.snapshots.changes_by_turn(project.root, "s")[1].files
    assert [it.is_unsure for it in files] == [True, False]


@pytest.mark.slow
def test_a_killed_revert_is_finished_without_the_rest_of_the_turn(tmp_path):
    for step in range(100):
        project = Project(tmp_path / str(step))
        project.write({"a": "old", "b": "old"})
        project.turn({"a": "new", "b": "new", "c": "new"})
        if not killed_at(step, lambda it=project: it.undo(paths=(b"a", b"c"))):
            break
        with suppress(Conflict):  # If it was killed after its last commit.
            project.undo(paths=(b"a", b"c"))
        assert project.texts() == {"a": "old", "b": "new"}
    assert 3 < step < 99
