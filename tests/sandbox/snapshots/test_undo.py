import itertools
import os
import random
import resource
import shutil
import signal
import stat
import tempfile
import time
from pathlib import Path

import pytest

from byline.core.errors import BylineError
from byline.sandbox.snapshots import observation, scan
from tests.sandbox.snapshots.project import Project, fork, killed_at, nothing, picture

# The children that these tests fork use no lock that another thread could hold.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def edit(root, chance):
    for _ in range(chance.randint(1, 12)):
        folders = [name for name, (mode, _) in picture(root).items() if stat.S_ISDIR(mode)]
        folder = root / chance.choice(sorted(f for f in folders if not f.startswith(".git")))
        path = folder / chance.choice(["a", "a.b", "-c d", ".env", os.fsdecode(b"\xff\n")])
        action = chance.choice(["file", "file", "folder", "folder", "link", "remove", "mode"])
        if action == "mode":
            if path.exists() and not path.is_symlink():
                path.chmod(chance.choice([0o700, 0o755, 0o775]))
            continue
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(True)
        if action == "file":
            path.write_bytes(chance.randbytes(chance.choice([0, 3, 3, 5000])))
        elif action == "folder":
            path.mkdir()
        elif action == "link":
            path.symlink_to(chance.choice(["a", "..", "nowhere", os.fsdecode(b"\xfe")]))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("everything", [False, True])
def test_random_edits_are_undone_and_redone_exactly(project, seed, everything):
    chance = random.Random(seed)
    edit(project.root, chance)
    project.write({".gitignore": ".env\n"})
    for command in ("init", "add -A", "commit -m first"):
        project.git(command)
    states = [picture(project.root)]  # With every byte of .git.
    assert {".git/HEAD", ".git/index"} < states[0].keys()
    while len(states) < 5:
        with project.call():
            edit(project.root, chance)
        if (state := picture(project.root)) != states[-1]:
            states.append(state)
    for state in reversed(states[:-1]):
        project.undo(everything=everything)
        assert picture(project.root) == state
    for state in states[1:]:
        project.redo(everything=everything)
        assert picture(project.root) == state
    project.undo(steps=3)
    assert picture(project.root) == states[1]


def test_a_commit_made_since_the_turn_stays(project):
    project.turn({"a": "1", ".git/HEAD": "new", "sub/.git": "gitdir: elsewhere"})
    project.undo()
    assert project.texts() == {".git/HEAD": "new", "sub/.git": "gitdir: elsewhere"}


def test_a_turn_that_changed_nothing_does_not_count(project):
    for files in ({}, {"a": "1"}, {}, {"a": "2"}, {}):
        project.turn(files)
    assert [snapshot.turn for snapshot in project.undo().snapshots] == [4]
    assert [snapshot.turn for snapshot in project.undo(steps=9).snapshots] == [2]
    assert [s.undone for s in project.records()] == [False] + [True] * 4
    with pytest.raises(BylineError, match="nothing to undo"):
        project.undo()


def test_with_no_snapshot_there_is_nothing_to_undo_or_redo(project):
    assert project.records() == []
    for move in (project.undo, project.redo):
        with pytest.raises(BylineError, match=f"nothing to {move.__name__}"):
            move()


def test_a_resumed_turn_keeps_its_first_snapshot(project):
    project.turn({"a": "half"})
    project.turn({"b": "done"}, new_turn=False)
    assert project.undo().removed == ["a", "b"]


def test_a_dry_run_reports_the_same_and_changes_nothing(project):
    project.write({"a": "old"})
    project.turn({"a": "new", "d/b": "made"})
    for move, removed in ((project.undo, ["d", "d/b"]), (project.redo, [])):
        before = picture(project.root.parent)
        dry = move(dry_run=True)
        assert picture(project.root.parent) == before
        real = move()
        assert (dry.restored, dry.removed) == (real.restored, removed)


def test_a_planted_link_leads_no_write_or_delete_outside(project, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "a").write_text("theirs")
    project.write({"d/a": "1", "soft": "2", "hard": "theirs"})
    (project.root / "hard").chmod(0o700)
    before, theirs = picture(project.root), picture(outside)
    with project.call():
        shutil.rmtree(project.root / "d")
        project.write({"soft": None, "hard": None})
        for name, to in {"d": ".", "new": ".", "soft": "a", scan.SCRATCH: "a"}.items():
            (project.root / name).symlink_to(outside / to)
        (project.root / "hard").hardlink_to(outside / "a")
    project.undo()
    assert (picture(project.root), picture(outside)) == (before, theirs)


def test_a_link_planted_after_the_scan_stops_the_restore(project, tmp_path):
    project.write({"d/a": "old"})
    project.turn({"d/a": None})

    def swap(path):  # The plan asks about the missing file, which the scan could not.
        if path.endswith("/a"):
            (project.root / "d").rename(tmp_path / "outside")
            (project.root / "d").symlink_to(tmp_path / "outside")
        return False

    with pytest.raises(OSError, match="d/a"):
        project.undo(swap)
    assert os.listdir(tmp_path / "outside") == []


@pytest.mark.parametrize("when", ["take", "undo"])
def test_a_path_left_out_at_either_time_is_not_touched(project, when):
    def private(path):
        return Path(path) in (project.root / "private", project.root / "gone")

    project.write({"private/a": "secret", "gone/b": "secret", "public": "old"})
    with project.call(leave_out=private if when == "take" else nothing):
        project.write({"private/a": "changed", "private/new": "made", "public": "new"})
        shutil.rmtree(project.root / "gone")
    assert bool(project.blobs("secret")) == (when == "undo")
    assert project.undo(private if when == "undo" else nothing).not_covered == ["gone", "private"]
    assert project.texts() == {"private/a": "changed", "private/new": "made", "public": "old"}


def test_what_was_passed_over_is_never_deleted_and_is_reported(project):
    project.write({"big": "", "env/pyvenv.cfg": "", "env/lib": "bulk", "was-file": "old"})
    os.truncate(project.root / "big", scan.LARGEST_FILE + 1)
    os.mkfifo(project.root / "pipe")
    project.turn()
    assert not project.blobs("bulk")
    kept = {"big": "small now", "app/node_modules/x": "1", "was-file/cache/CACHEDIR.TAG": ""}
    project.turn({"env/pyvenv.cfg": None, "was-file": None, **kept, "app/index.js": "made"})
    done = project.undo()
    assert project.texts() == {**kept, "env/lib": "bulk"}
    assert (project.root / "pipe").is_fifo()
    assert done.removed == ["app/index.js"]
    assert done.not_covered == ["app/node_modules", "big", "env", "was-file", "was-file/cache"]


@pytest.mark.slow
def test_read_only_folders_and_unreadable_files_do_not_stop_an_ordinary_user():
    def work():
        if os.geteuid() == 0:
            os.setuid(65534)
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            project = Project(Path(folder))
            project.write({"d/a": "old", "shut/a": "1", "sealed": "2"})
            for name, mode in {"d": 0o555, "shut": 0, "sealed": 0}.items():
                (project.root / name).chmod(mode)
            modes = {"made": 0o500, "shut": 0o700, "sealed": 0o600, ".": 0o500}
            with project.call():
                project.write({"d/a": "new", "made/b": "3"})
                for name, mode in modes.items():
                    (project.root / name).chmod(mode)
            assert project.undo().not_covered == ["sealed", "shut"]
            assert project.texts() == {"d/a": "old", "shut/a": "1", "sealed": "2"}
            assert stat.S_IMODE((project.root / "d").stat().st_mode) == 0o555

    assert fork(work)() == 0


def test_an_edit_within_one_tick_of_the_clock_is_seen(project, monkeypatch):
    tick = time.time_ns()
    monkeypatch.setattr(scan, "_stamp", lambda status: (tick, status.st_ino, status.st_size))
    for text in "123":
        project.turn({"a": text})
    project.undo()
    assert project.texts() == {"a": "2"}


def test_only_changed_files_are_read_again_even_if_their_mtime_is_put_back(project, monkeypatch):
    monkeypatch.setattr(observation, "COARSEST_TICK", 0)
    project.write({"a": "1", "b": "2"})
    old = (project.root / "a").stat()
    project.turn()
    while (project.root / "a").stat().st_ctime_ns == old.st_ctime_ns:
        project.write({"a": "3"})
        os.utime(project.root / "a", ns=(old.st_atime_ns, old.st_mtime_ns))
    read, real = [], scan._read
    monkeypatch.setattr(scan, "_read", lambda *given: read.append(given[1]) or real(*given))
    project.turn()
    assert read == [b"a"]


def test_a_damaged_blob_stops_the_undo_before_any_change(project):
    project.write({"a": "first", "z": "last"})
    project.turn({"a": "1", "z": "2", "new": "3"})
    project.blobs("last")[0].write_text("")
    with pytest.raises(BylineError, match="copy of z is damaged"):
        project.undo()
    assert project.texts() == {"a": "1", "z": "2", "new": "3"}


def test_a_damaged_copy_of_the_present_is_mended_before_it_is_needed(project):
    project.turn({"a": "work"})
    project.turn()
    project.blobs("work")[0].write_text("")
    project.undo()
    project.redo()
    assert project.texts() == {"a": "work"}


@pytest.mark.slow
@pytest.mark.parametrize("first", ["undo", "redo"])
def test_a_restore_killed_at_any_step_can_be_run_again(tmp_path, first):
    for step in itertools.count():
        project = Project(tmp_path / str(step))
        project.turn({"a": "1", "d/b": "2", "f": "3"})
        states = {"undo": picture(project.root)}
        with project.call():
            shutil.rmtree(project.root / "d")
            project.write({"a": "4", "f": None, "d": "5", "f/c": "6"})
        states["redo"] = picture(project.root)
        if first == "redo":
            project.undo()
        if not killed_at(step, getattr(project, first)):
            break
        if project.records()[-1].undone == (first == "undo"):
            assert picture(project.root) == states[first]  # It had already finished.
            continue
        for move in (first, "undo" if first == "redo" else "redo"):
            getattr(project, move)()
            assert picture(project.root) == states[move]
    assert step > 10


@pytest.mark.slow
def test_work_done_after_a_killed_undo_is_not_lost(tmp_path):
    for step in itertools.count():
        project = Project(tmp_path / str(step))
        project.write({"a": "1", "b": "2"})
        project.turn({"a": "3", "b": "4"})
        assert killed_at(step, project.undo)
        if project.texts()["a"] == "1":
            break
    project.write({"mine": "5", "b": "mine too"})
    assert project.undo().conflicts == ["b"]
    assert project.texts() == {"a": "1", "b": "mine too", "mine": "5"}
    project.redo()
    assert project.texts() == {"a": "3", "b": "mine too", "mine": "5"}


@pytest.mark.slow
def test_a_snapshot_killed_at_any_step_leaves_nothing_that_forget_misses(tmp_path):
    for step in itertools.count():
        project = Project(tmp_path / str(step))
        project.write({"a": "1", "b": "2"})
        if not killed_at(step, project.turn):
            break
        project.snapshots.forget(["s"])
        assert list(project.store.glob("*/blobs/*")) == []
    assert step > 5


@pytest.mark.slow
def test_processes_that_share_the_folder_lose_no_snapshot(project):
    project.write({"a": "old"})

    def work(session):
        for _ in range(5):
            project.turn(session=session)
            project.snapshots.forget(["another"])

    waits = [fork(lambda session=session: work(session)) for session in "abc"]
    assert [wait() for wait in waits] == [0, 0, 0]
    assert len(project.records()) == 15
    project.turn({"a": "new"})
    assert project.undo().restored == ["a"]


@pytest.mark.slow
def test_old_snapshots_go_with_the_blobs_that_only_they_held(project):
    project.write({"same": "throughout"})
    for number in range(1, 41):
        project.turn({"a": f"after {number}"})
    assert [s.turn for s in project.records()] == list(range(11, 41))
    assert not project.blobs("after 9") and project.blobs("throughout")
    project.undo(steps=30)
    assert project.texts()["a"] == "after 10"


def test_forgetting_a_session_takes_its_redo_state_and_spares_the_others(project):
    project.write({"a": "shared"})
    project.turn({"a": "kept"}, session="other")
    project.turn({"b": "draft"})
    project.turn({"b": "final"})
    project.undo(steps=2)
    assert project.blobs("draft") and project.blobs("final")
    project.snapshots.forget({"s"})
    assert not project.blobs("draft") and not project.blobs("final")
    with pytest.raises(BylineError, match="nothing to redo"):
        project.redo()
    project.undo()
    assert project.texts() == {"a": "shared"}


def test_a_huge_workspace_is_refused_before_any_copying(project, monkeypatch):
    for number in range(21):
        project.write({str(number): ""})
        os.truncate(project.root / str(number), scan.LARGEST_FILE)
    with pytest.raises(BylineError, match="over 1 GB"):
        project.turn()
    monkeypatch.setattr(scan, "MOST_FILES", 20)
    (project.root / "0").write_text("")
    with pytest.raises(BylineError, match="over 20 files"):
        project.turn()
    assert list(project.store.glob("*/blobs/*")) == []


def test_the_store_is_owner_only_and_a_newer_format_is_refused(project):
    project.write({"a": "1"})
    project.turn()
    modes = [mode for name, (mode, _) in picture(project.store).items() if "lock" not in name]
    assert not any(mode & 0o077 for mode in modes)
    next(project.store.glob("*/index.json")).write_text('{"version": 3, "records": 0}')
    with pytest.raises(BylineError, match=r"format 3.*Upgrade"):
        project.turn()


def test_a_one_line_change_in_many_files_stores_only_a_few_pages(project):
    def stored():
        return sum(path.stat().st_size for path in project.store.glob("*/blobs/*"))

    project.write({f"file{number}": "same" for number in range(3000)})
    project.turn()
    whole = stored()
    project.turn({"file1500": "other", "file1500a": "new"})
    assert whole > 300_000 and stored() - whole < 50_000


def test_a_turn_that_fills_the_workspace_can_be_undone(project, monkeypatch):
    monkeypatch.setattr(scan, "MOST_FILES", 5)
    project.turn({str(number): f"bulk {number}" for number in range(9)})
    assert not project.blobs("bulk 1")
    project.undo()
    assert project.texts() == {}
    project.redo()
    assert project.texts()["1"] == "bulk 1"


@pytest.mark.slow
@pytest.mark.parametrize("earlier", [{}, {"old": "kept"}])
def test_a_snapshot_that_cannot_be_written_leaves_no_remains(project, earlier):
    def work():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))  # The kernel then refuses.
        with pytest.raises(OSError, match="too large"):
            project.begin()

    if earlier:
        project.turn(earlier)
    before = set(project.store.glob("*/*/*"))
    project.write({"a": "small", "b": "small too", "deep/large": "x" * 100_000})
    assert fork(work)() == 0
    assert set(project.store.glob("*/*/*")) == before
    assert len(project.records()) == len(earlier)
