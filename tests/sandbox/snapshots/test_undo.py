import itertools
import os
import random
import shutil
import signal
import stat
import subprocess
import tempfile
import time
import traceback
from pathlib import Path

import pytest

from byline.core.errors import BylineError
from byline.sandbox.snapshots import Snapshots, scan, timeline
from byline.sandbox.snapshots.storage import SnapshotStorage
from tests.support import unavailable

# The children that these tests fork use no lock that another thread could hold.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def nothing(path):
    return False


class Project:
    def __init__(self, folder):
        self.root, self.store = folder / "project", folder / "snapshots"
        self.root.mkdir(parents=True)
        self.snapshots, self.turns = Snapshots(self.store), itertools.count(1)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def turn(self, files=None, session="s", leave_out=nothing):
        self.snapshots.take(self.root, session, next(self.turns), leave_out)
        self.write(files or {})

    def undo(self, leave_out=nothing, **options):
        return self.snapshots.undo(self.root, leave_out, **options)

    def redo(self, **options):
        return self.snapshots.redo(self.root, nothing, **options)

    def records(self):
        folders = self.store.glob("*")
        return [record for it in folders for record in SnapshotStorage(it).index().records]

    def texts(self):
        found = picture(self.root).items()
        return {name: data.decode() for name, (mode, data) in found if stat.S_ISREG(mode)}

    def blobs(self, text):
        return [path for path in self.store.glob("*/blobs/*") if path.read_bytes() == text.encode()]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def picture(root):
    found = {".": (root.stat().st_mode, None)}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            data = path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(root))] = (
                mode,
                path.readlink() if stat.S_ISLNK(mode) else data,
            )
    return found


def fork(work):
    """Starts `work` in a child, and returns a function that waits for its exit code."""
    if child := os.fork():
        return lambda: os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def killed_at(step, work):
    """Runs `work` until its step-th change to the disk. False if it ends before that."""

    def doomed():
        steps = itertools.count()

        def fatal(call):
            def wrapped(*args, **options):
                if next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return call(*args, **options)

            return wrapped

        for name in ("replace", "unlink", "rmdir", "mkdir", "fchmod"):
            setattr(os, name, fatal(getattr(os, name)))
        work()

    code = fork(doomed)()
    assert code in (0, -signal.SIGKILL)
    return bool(code)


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
def test_random_edits_are_undone_and_redone_exactly_and_git_is_untouched(project, seed):
    git = shutil.which("git") or unavailable("git is not installed")
    chance = random.Random(seed)
    edit(project.root, chance)
    project.write({".gitignore": ".env\n"})
    for command in ("init -q", "add -A", "-c user.name=a -c user.email=a@b commit -qm first"):
        quiet = ["-c", "maintenance.auto=false"]
        subprocess.run([git, *quiet, *command.split()], cwd=project.root, check=True)
    states = [picture(project.root)]  # With every byte of .git.
    assert {".git/HEAD", ".git/index"} < states[0].keys()
    while len(states) < 5:
        project.turn()
        edit(project.root, chance)
        if (state := picture(project.root)) != states[-1]:
            states.append(state)
    for state in reversed(states[:-1]):
        project.undo()
        assert picture(project.root) == state
    for state in states[1:]:
        project.redo()
        assert picture(project.root) == state
    project.undo(turns=3)
    assert picture(project.root) == states[1]


def test_a_commit_made_since_the_turn_stays(project):
    project.turn({"a": "1", ".git/HEAD": "new", "sub/.git": "gitdir: elsewhere"})
    project.undo()
    assert project.texts() == {".git/HEAD": "new", "sub/.git": "gitdir: elsewhere"}


def test_a_turn_that_changed_nothing_does_not_count(project):
    for files in ({}, {"a": "1"}, {}, {"a": "2"}, {}):
        project.turn(files)
    assert [snapshot.turn for snapshot in project.undo().snapshots] == [4]
    assert [snapshot.turn for snapshot in project.undo(turns=9).snapshots] == [2]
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
    project.snapshots.take(project.root, "s", 1, nothing)
    project.write({"b": "done"})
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


def test_work_done_after_an_undo_survives_a_redo(project):
    project.turn({"a": "agent"})
    project.undo()
    project.write({"a": "mine"})
    project.redo()
    assert project.texts() == {"a": "agent"}
    project.undo()
    assert project.texts() == {"a": "mine"}


def test_a_planted_link_leads_no_write_or_delete_outside(project, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "a").write_text("theirs")
    project.write({"d/a": "1", "soft": "2", "hard": "theirs"})
    (project.root / "hard").chmod(0o700)
    before, theirs = picture(project.root), picture(outside)
    project.turn()
    shutil.rmtree(project.root / "d")
    for name in ("soft", "hard"):
        (project.root / name).unlink()
    for name, to in {"d": ".", "new": ".", "soft": "a", scan.SCRATCH: "a"}.items():
        (project.root / name).symlink_to(outside / to)
    (project.root / "hard").hardlink_to(outside / "a")
    project.undo()
    assert (picture(project.root), picture(outside)) == (before, theirs)


def test_a_link_planted_after_the_scan_stops_the_restore(project, tmp_path):
    project.write({"d/a": "old"})
    project.turn()
    (project.root / "d/a").unlink()

    def swap(path):  # The plan asks about the missing file, which the scan could not.
        if path.name == "a":
            (project.root / "d").rename(tmp_path / "outside")
            (project.root / "d").symlink_to(tmp_path / "outside")
        return False

    with pytest.raises(OSError, match="d/a"):
        project.undo(swap)
    assert os.listdir(tmp_path / "outside") == []


@pytest.mark.parametrize("when", ["take", "undo"])
def test_a_path_left_out_at_either_time_is_not_touched(project, when):
    def private(path):
        return path in (project.root / "private", project.root / "gone")

    project.write({"private/a": "secret", "gone/b": "secret", "public": "old"})
    project.turn(leave_out=private if when == "take" else nothing)
    assert bool(project.blobs("secret")) == (when == "undo")
    project.write({"private/a": "changed", "private/new": "made", "public": "new"})
    shutil.rmtree(project.root / "gone")
    assert project.undo(private if when == "undo" else nothing).not_covered == ["gone", "private"]
    assert project.texts() == {"private/a": "changed", "private/new": "made", "public": "old"}


def test_what_was_passed_over_is_never_deleted_and_is_reported(project):
    project.write({"big": "", "env/pyvenv.cfg": "", "env/lib": "bulk", "was-file": "old"})
    os.truncate(project.root / "big", scan.LARGEST_FILE + 1)
    os.mkfifo(project.root / "pipe")
    project.turn()
    for name in ("env/pyvenv.cfg", "was-file"):
        (project.root / name).unlink()
    kept = {"big": "small now", "app/node_modules/x": "1", "was-file/cache/CACHEDIR.TAG": ""}
    project.write({**kept, "app/index.js": "made"})
    assert not project.blobs("bulk")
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
            project.turn({"d/a": "new", "made/b": "3"})
            for name, mode in {"made": 0o500, "shut": 0o700, "sealed": 0o600, ".": 0o500}.items():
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
    monkeypatch.setattr(timeline, "COARSEST_TICK", 0)
    project.write({"a": "1", "b": "2"})
    old = (project.root / "a").stat()
    project.turn()
    while (project.root / "a").stat().st_ctime_ns == old.st_ctime_ns:
        project.write({"a": "3"})
        os.utime(project.root / "a", ns=(old.st_atime_ns, old.st_mtime_ns))
    read, real = [], scan._read
    monkeypatch.setattr(scan, "_read", lambda root, path: read.append(path) or real(root, path))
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
        project.turn({"a": "4"})
        shutil.rmtree(project.root / "d")
        (project.root / "f").unlink()
        project.write({"d": "5", "f/c": "6"})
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
    project.write({"mine": "5"})
    project.undo()
    assert project.texts() == {"a": "1", "b": "2"}
    project.redo()
    assert project.texts()["mine"] == "5"
    project.redo()
    assert project.texts() == {"a": "3", "b": "4"}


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
    project.write({"a": "new"})
    assert project.undo().restored == ["a"]


@pytest.mark.slow
def test_old_snapshots_go_with_the_blobs_that_only_they_held(project):
    project.write({"same": "throughout"})
    for number in range(1, 41):
        project.turn({"a": f"after {number}"})
    assert [s.turn for s in project.records()] == list(range(11, 41))
    assert not project.blobs("after 9") and project.blobs("throughout")
    project.undo(turns=30)
    assert project.texts()["a"] == "after 10"


def test_forgetting_a_session_takes_its_redo_state_and_spares_the_others(project):
    project.write({"a": "shared"})
    project.turn({"a": "kept"}, session="other")
    project.turn({"b": "draft"})
    project.turn({"b": "final"})
    project.undo(turns=2)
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
    next(project.store.glob("*/index.json")).write_text('{"version": 2, "records": 0}')
    with pytest.raises(BylineError, match=r"format 2.*Upgrade"):
        project.turn()
