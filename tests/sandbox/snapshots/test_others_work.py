"""Undo and redo take back one party's changes, and leave everyone else's."""

import os
import random
import shutil
import time

import pytest

from byline.core.errors import Conflict, UsageError
from tests.sandbox.snapshots.project import nothing

pytestmark = pytest.mark.slow


def kill(project, call):
    """As when its process dies: the lock is freed, and the call is never ended."""
    probe = project.root.parent / "clock"
    probe.touch()
    start = probe.stat().st_ctime_ns
    while probe.stat().st_ctime_ns == start:  # The last touch comes after what the call wrote.
        probe.touch()
    call.release()


def test_what_the_user_did_after_the_turn_stays(project):
    project.write({"a": "old", "b": "old", "c": "old"})
    project.turn({"a": "agent", "made/x": "agent"})
    project.write({"b": "mine", "c": None, "essay": "mine", "made/y": "mine"})
    done = project.undo()
    assert (done.restored, done.removed, done.conflicts) == (["a"], ["made/x"], [])
    assert project.texts() == {"a": "old", "b": "mine", "essay": "mine", "made/y": "mine"}


def test_what_the_user_did_between_turns_and_between_calls_stays(project):
    project.turn({"a": "agent"})
    project.write({"between-turns": "mine"})
    project.turn({"b": "agent"})
    project.write({"between-calls": "mine"})
    project.turn({"c": "agent"}, new_turn=False)
    assert project.undo(steps=2).removed == ["a", "b", "c"]
    assert project.texts() == {"between-turns": "mine", "between-calls": "mine"}


def test_a_file_that_both_changed_is_left_and_named_until_it_is_forced(project):
    project.turn({"earlier": "agent"})
    project.write({"a": "old", "b": "old"})
    project.turn({"a": "agent", "b": "agent"})
    project.write({"a": "mine"})
    assert project.undo().conflicts == ["a"]
    assert project.texts() == {"a": "mine", "b": "old", "earlier": "agent"}
    assert project.undo(force=True).restored == ["a"]  # The same turn, not the one before.
    assert project.texts() == {"a": "old", "b": "old", "earlier": "agent"}
    project.redo()
    assert project.texts() == {"a": "mine", "b": "agent", "earlier": "agent"}


def test_an_edit_between_two_of_the_agents_is_the_farthest_that_undo_goes(project):
    project.turn({"a": "first"})
    project.write({"a": "mine"})
    project.turn({"a": "second"}, new_turn=False)
    assert project.undo().conflicts == ["a"]
    assert project.texts() == {"a": "mine"}


def test_a_turn_that_the_user_has_reverted_by_hand_is_passed_over(project):
    project.turn({"a": "first"})
    project.turn({"a": "second"})
    project.write({"a": "first"})
    assert project.undo().removed == ["a"]


def test_a_file_does_not_come_back_into_a_folder_that_the_user_removed(project):
    project.write({"d/a": "old"})
    project.turn({"d/a": None})
    (project.root / "d").rmdir()
    assert project.undo().conflicts == ["d/a"] and os.listdir(project.root) == []
    project.undo(force=True)
    assert project.texts() == {"d/a": "old"}


@pytest.mark.parametrize("after_a_plain_undo", [False, True])
def test_all_puts_back_the_whole_snapshot_and_can_be_redone(project, after_a_plain_undo):
    project.turn({"a": "earlier"})
    project.turn({"a": "agent"})
    project.write(mine := {"a": "mine", "essay": "mine"})
    if after_a_plain_undo:
        project.undo()
    project.undo(everything=True)
    assert project.texts() == {"a": "earlier"}
    project.redo()
    assert project.texts() == mine


def test_redo_keeps_newer_work_of_the_users_and_of_another_session(project):
    project.turn({"a": "agent", "b": "agent"})
    project.undo()
    project.write({"essay": "mine"})
    project.turn({"b": "theirs", "c": "theirs"}, session="other")
    assert project.redo().conflicts == ["b"]
    assert project.texts() == {"a": "agent", "b": "theirs", "c": "theirs", "essay": "mine"}


@pytest.mark.parametrize("how", ["force", "everything", "force afterwards"])
def test_what_a_forced_redo_replaces_comes_back_with_the_next_undo(project, how):
    project.turn({"a": "agent"})
    project.undo()
    project.write({"a": "mine"})
    if how == "force afterwards":
        assert project.redo().conflicts == ["a"]
    project.redo(**{how.split()[0]: True})
    assert project.texts() == {"a": "agent"}
    project.undo()
    assert project.texts() == {"a": "mine"}


def test_redo_goes_forward_several_steps(project):
    for text in "1234":
        project.turn({"a": text})
    for _ in range(4):
        project.undo()
    assert project.snapshots.count_undos(project.root) == 4
    assert [it.turn for it in project.redo(steps=3).snapshots] == [1, 2, 3]
    assert project.texts() == {"a": "3"} and project.snapshots.count_undos(project.root) == 1
    project.undo()
    assert project.texts() == {"a": "2"}


def test_one_sessions_turn_is_undone_beneath_anothers(project):
    project.turn({"a": "ours", "both": "ours"})
    project.turn({"b": "theirs", "both": "theirs"}, session="other")
    assert project.undo(session="s").conflicts == ["both"]
    assert project.texts() == {"b": "theirs", "both": "theirs"}
    with pytest.raises(Conflict, match="nothing to redo in this session"):
        project.redo(session="other")
    with pytest.raises(UsageError, match="one session alone"):
        project.undo(session="other", everything=True)


def test_a_change_made_while_two_sessions_ran_commands_is_given_to_neither(project):
    with project.call():
        project.write({"a": "ours"})
        project.turn({"b": "either's"}, session="other")
    done = project.undo(session="s")
    assert (done.removed, done.unsure) == (["a"], ["b"])


def test_a_killed_call_is_undone_but_what_came_after_it_is_left_and_named(project):
    project.write({"old": "kept"})
    project.turn({"ended": "agent"})
    call = project.begin(new_turn=False)
    project.write({"old": None, "new": "agent"})
    kill(project, call)
    project.write({"essay": "mine"})
    dry, done = project.undo(dry_run=True), project.undo()
    assert dry == done and (done.assumed, done.unsure) == (["old"], ["essay"])
    assert project.texts() == {"old": "kept", "essay": "mine"}


def test_a_killed_call_is_not_blamed_for_the_next_turn_or_what_follows(project):
    call = project.begin()
    project.write({"a": "killed"})
    kill(project, call)
    project.turn({"b": "theirs"}, session="other")
    project.write({"essay": "mine"})
    done = project.undo(session="s")
    assert (done.removed, done.unsure) == (["a"], [])


def test_what_changes_beside_a_background_process_is_left_and_named(project):
    project.turn({"a": "agent"})
    server = project.begin(new_turn=False, certainty="unsure")
    project.write({"log-or-essay": "anyone's"})
    project.turn({"b": "theirs"}, session="other")
    done = project.undo()
    assert (done.removed, done.unsure) == (["b"], [])
    done = project.undo()  # The first undo's own work is not put down to the process.
    assert (done.removed, done.unsure) == (["a"], ["log-or-essay"])
    server.release()


def test_a_background_process_that_ended_long_ago_is_not_suspected(project):
    project.turn({"a": "agent"})
    server = project.begin(new_turn=False, certainty="unsure")
    server.release()
    os.utime(server.path, (time.time() - 60,) * 2)
    project.write({"essay": "mine"})
    assert project.undo().unsure == []


def test_a_file_that_changes_as_undo_plans_stops_it(project):
    def meddle(path):
        if path.endswith("/gone"):  # Only the plan asks about a file that is not there.
            project.write({"a": "typed just now"})
        return False

    project.write({"gone": "old"})
    project.turn({"a": "agent", "gone": None})
    with pytest.raises(Conflict, match="being changed"):
        project.undo(meddle)
    assert project.texts() == {"a": "typed just now"}


@pytest.mark.parametrize("seed", range(20))
def test_no_undo_or_redo_takes_away_what_the_user_last_wrote(project, seed):
    dice, names = random.Random(seed), ["a", "b", "d/a", "d/b", "d/e/a"]
    for step in range(40):
        name, luck = dice.choice(names), dice.random()
        if luck < 0.3:
            project.write({name: f"user {step}"})
        elif luck < 0.6:
            call = project.begin(dice.choice("st"), new_turn=dice.random() < 0.6)
            if dice.random() < 0.2:
                shutil.rmtree(project.root / "d", ignore_errors=True)
            project.write({name: f"agent {step}"})
            project.snapshots.end(project.root, call, nothing)
        elif luck < 0.85:
            before = project.texts()
            try:
                project.undo(steps=dice.randint(1, 3), session=dice.choice(["s", "t", None]))
            except Conflict:
                continue
            mine = {(name, text) for name, text in before.items() if text.startswith("user")}
            assert mine <= project.texts().items()
            if dice.random() < 0.5:
                project.write(newer := {name: f"user {step}"})
                project.redo()
                assert project.texts() == before | newer
