"""The disk space and time that undo takes, in workspaces of several sizes and shapes.

.venv/bin/python -m benchmarks.undo_speed
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from byline.sandbox.boundary import PathSet
from byline.sandbox.snapshots import Snapshots, UndoOptions
from byline.sandbox.snapshots.observation import COARSEST_TICK

SHAPES = ((200, 20), (2_000, 20), (50_000, 100), (50_000, 50_000))  # Files, and files to a folder.
TURNS = 5  # Fewer than it takes for unused blobs to be swept, which would hide growth.
hides = PathSet(["/nowhere"])


def fill(workspace: Path, count: int, in_a_folder: int) -> list[Path]:
    files = [workspace / f"package{n // in_a_folder}" / f"module{n}.py" for n in range(count)]
    for number, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"value = {number}\n" * 20)
    time.sleep(COARSEST_TICK / 1e9)  # Files that have only just changed are always read again.
    return files


def size_of(store: Path) -> int:
    (folder,) = store.iterdir()
    with os.scandir(folder / "blobs") as blobs:
        return (folder / "index.json").stat().st_size + sum(it.stat().st_size for it in blobs)


def timed_call(snapshots: Snapshots, workspace: Path, turn: int, file: Path | None = None) -> float:
    """The milliseconds that recording adds to a call, which adds a line to `file`."""
    began = time.perf_counter()
    call = snapshots.begin(workspace, "session", turn, hides)
    if file:
        file.write_text(file.read_text() + "one_more = 1\n")
    snapshots.end(workspace, call, hides)
    return (time.perf_counter() - began) * 1000


def measure(root: Path, count: int, in_a_folder: int) -> str:
    workspace, store = root / "workspace", root / "snapshots"
    files = fill(workspace, count, in_a_folder)
    first = timed_call(Snapshots(store), workspace, 0)
    growth, opening, writing, reading = [], [], [], []
    for turn in range(1, TURNS + 1):
        snapshots, before = Snapshots(store), size_of(store)
        opening.append(timed_call(snapshots, workspace, turn, files[turn * count // (TURNS + 1)]))
        growth.append(size_of(store) - before)
        reading.append(timed_call(snapshots, workspace, turn))
        writing.append(timed_call(snapshots, workspace, turn, files[turn]))
    began = time.perf_counter()
    done = Snapshots(store).undo(workspace, hides, UndoOptions())
    undoing = (time.perf_counter() - began) * 1000
    assert len(done.restored) == 2, done
    times = (first, *map(statistics.median, (opening, writing, reading)), undoing)
    space = f"{statistics.median(growth) / 1000:.0f} KB | {max(growth) / 1000:.0f} KB"
    cells = " | ".join(f"{ms:,.0f} ms" for ms in times)
    return f"| {count:,} | {count // in_a_folder:,} | {space} | {cells} |"


def main() -> None:
    print(
        "| Files | Folders | One-line turn, median | Largest | First snapshot "
        "| A turn's first call | Later call that writes | That does not | Undo |"
    )
    print("|---" * 9 + "|")
    for count, in_a_folder in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Path(folder), count, in_a_folder), flush=True)


if __name__ == "__main__":
    main()
