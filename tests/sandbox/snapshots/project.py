"""A workspace with snapshots, in which a test plays both the agent and the user."""

import itertools
import os
import shutil
import signal
import stat
import subprocess
import traceback
from contextlib import contextmanager
from pathlib import Path

from byline.sandbox.snapshots import Snapshots, UndoOptions
from byline.sandbox.snapshots.storage import SnapshotStorage
from tests.support import unavailable


def nothing(path):
    return False


class Project:
    def __init__(self, folder):
        self.root, self.store = folder / "project", folder / "snapshots"
        self.root.mkdir(parents=True)
        self.snapshots, self.turn_number = Snapshots(self.store), 0

    def write(self, files):
        """A text of None deletes the file."""
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                (self.root / name).unlink()
            else:
                (self.root / name).write_text(text)

    def begin(self, session="s", leave_out=nothing, new_turn=True, certainty="sure"):
        self.turn_number += new_turn
        return self.snapshots.begin(self.root, session, self.turn_number, leave_out, certainty)

    @contextmanager
    def call(self, session="s", leave_out=nothing, new_turn=True):
        """What is changed within it is the agent's work. All else is the user's."""
        call = self.begin(session, leave_out, new_turn)
        yield
        self.snapshots.end(self.root, call, leave_out)

    def turn(self, files=None, **options):
        with self.call(**options):
            self.write(files or {})

    def undo(self, leave_out=nothing, **options):
        return Snapshots(self.store).undo(self.root, leave_out, UndoOptions(**options))

    def redo(self, **options):
        return Snapshots(self.store).redo(self.root, nothing, UndoOptions(**options))

    def git(self, command, folder="."):
        git = shutil.which("git") or unavailable("git is not installed")
        settings = ("user.name=a", "user.email=a@b", "maintenance.auto=false")
        words = [git, *(word for it in settings for word in ("-c", it)), *command.split()]
        done = subprocess.run(words, cwd=self.root / folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def records(self):
        folders = self.store.glob("*")
        return [record for it in folders for record in SnapshotStorage(it).index().records]

    def texts(self):
        found = picture(self.root).items()
        return {name: data.decode() for name, (mode, data) in found if stat.S_ISREG(mode)}

    def blobs(self, text):
        return [path for path in self.store.glob("*/blobs/*") if path.read_bytes() == text.encode()]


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
