"""Seeing which files are opened, with the real inotify."""

import mmap
import shutil

import pytest

from byline.sandbox import tracing
from byline.sandbox.files import read_file
from byline.sandbox.tracing import Watcher


@pytest.fixture
async def watcher(workspace):
    for name in ("a", "b", "deep/in/c", "node_modules/d"):
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(name)
    yield (made := Watcher.acquire(workspace, lambda _: False))
    made.release()


@pytest.fixture
def opened(watcher, workspace):
    def end(trace):
        watcher.end(trace)
        assert trace.is_whole
        return [path.removeprefix(f"{workspace}/") for path in trace.opened]

    return end


async def test_only_what_is_opened_meanwhile_counts(watcher, workspace, opened):
    watcher.end(await watcher.begin())
    (workspace / "b").read_text()
    trace = await watcher.begin()
    with (workspace / "deep/in/c").open() as file:
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ).close()
    assert (workspace / "a").stat() and opened(trace) == ["deep/in/c"]
    assert trace.unwatched == {str(workspace / "node_modules")}


async def test_bylines_own_read_neither_counts_nor_hides_anothers(watcher, workspace, opened):
    trace = await watcher.begin()
    for name in "ab":
        read_file(workspace, workspace / name)
    (workspace / "b").read_text()
    assert opened(trace) == ["b"]


async def test_a_new_folder_and_a_renamed_one_are_followed(watcher, workspace, opened):
    trace = await watcher.begin()
    (workspace / "new").mkdir()
    (workspace / "a").rename(workspace / "new/a")
    (workspace / "deep").rename(workspace / "moved")
    assert opened(trace) == ["new/a"]  # It could have been read before its folder was watched.
    trace = await watcher.begin()
    (workspace / "moved/in/c").read_text()
    assert opened(trace) == ["moved/in/c"]


async def test_lost_events_are_admitted_and_the_next_trace_is_whole(watcher, workspace, opened):
    trace = await watcher.begin()
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        for _ in range(int(limit.read()) // 2 + 1):
            (workspace / "a").read_bytes()
    watcher.end(trace)
    assert not trace.is_whole
    trace = await watcher.begin()
    (workspace / "b").read_text()
    assert opened(trace) == ["b"]


async def test_a_workspace_that_was_made_anew_is_watched_anew(watcher, workspace, opened):
    watcher.end(await watcher.begin())
    shutil.rmtree(workspace)
    workspace.mkdir()
    trace = await watcher.begin()
    (workspace / "e").touch()
    assert opened(trace) == ["e"]


async def test_folders_past_the_limit_are_named_as_unwatched(watcher, workspace, monkeypatch):
    monkeypatch.setattr(tracing, "_MOST_WATCHED", 2)
    assert str(workspace / "deep/in") in (await watcher.begin()).unwatched
