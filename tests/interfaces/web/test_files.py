"""The Files tab: downloads, long folders, uploads and marks."""

import io
import os
import re
import stat
import tracemalloc
import zipfile

import pytest
from playwright.sync_api import expect

from byline.core.errors import Conflict, UsageError
from byline.sandbox import archive, incoming
from byline.sandbox.boundary import Boundary
from byline.sandbox.snapshots import Snapshots
from byline.sandbox.snapshots.undoing import UndoOptions
from tests.interfaces.web.forms import confirm

DROP = """(name) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File(["Dropped"], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""  # noqa: E501


def sparse(path, size):
    with path.open("wb") as file:
        file.seek(size - 3)
        file.write(b"end")


def put(workspace, name, data, if_taken="refuse"):
    path = incoming.destination(Boundary(workspace), workspace, name)
    with incoming.unnamed_file(workspace) as file:
        file.write(data)
        return incoming.place(file, workspace, path, if_taken)


@pytest.mark.slow
def test_a_folder_is_paged_filtered_added_to_marked_and_zipped(visit, daemon, workspace, look):
    (workspace / "scans").mkdir()
    for number in range(1050):
        (workspace / "scans" / f"scan-{number:04}.txt").touch()
    (workspace / "tax.txt").write_text("What I owe")
    session = daemon.start().post("/sessions", workspace=str(workspace))["id"]
    page = visit(f"/c/{session}/files?path=scans")
    page.get_by_role("link", name="Last").click()
    expect(page.get_by_text("1,001 to 1,050 of 1,050")).to_be_visible()
    look("files-paged", only_picture=True)
    page.get_by_label("Filter by name").fill("N-1049")
    expect(page.locator(".listing .clip")).to_have_text(["scan-1049.txt"])

    visit(f"/c/{session}/files")
    with page.expect_file_chooser() as picker:
        page.get_by_role("button", name="Upload").click()
    names = ("tax.txt", "<b>new.txt")
    picker.value.set_files([{"name": it, "mimeType": "", "buffer": b"Mine"} for it in names])
    expect(page.get_by_role("dialog")).to_contain_text("That name is in use")
    look("files-taken", only_picture=True)
    page.get_by_role("button", name="Keep both").click()
    expect(page.locator("#uploads")).to_contain_text("Uploaded 2 files.")
    assert (workspace / "tax.txt").read_text() == "What I owe"
    page.evaluate(DROP, "tax (2).txt")
    page.get_by_role("button", name="Replace").click()
    expect(page.locator("#uploads")).to_contain_text("Uploaded 1 file.")
    assert (workspace / "tax (2).txt").read_text() == "Dropped"
    expect(page.locator(".listing .clip")).to_have_text(
        ["scans", "<b>new.txt", "tax (2).txt", "tax.txt"]
    )
    look("files-uploaded")

    page.get_by_role("link", name="tax.txt").click()
    confirm(page, "Mark as private tax.txt")
    expect(page.get_by_text("You made it private")).to_be_visible()
    look("files-private", only_picture=True)
    visit(f"/c/{session}/files")
    expect(page.get_by_text("The zip file leaves out 1 private path")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as zip").click()
    with zipfile.ZipFile(download.value.path()) as zipped:
        assert len(zipped.namelist()) == 1055
        assert f"{workspace.name}/tax.txt: it is private" in zipped.read(archive.NOTE).decode()
    page.get_by_role("link", name="tax.txt").click()
    confirm(page, "Unmark tax.txt")
    expect(page.get_by_label("Mark as private tax.txt")).to_be_visible()


@pytest.mark.slow
def test_large_files_go_both_ways_and_private_uploads_are_private(daemon, signed_in, workspace):
    sparse(workspace / "film.mp4", size := 5 * 2**30)
    client = signed_in()
    at = f"/c/{daemon.post('/sessions', workspace=str(workspace))['id']}"
    assert "5.4 GB" in client.get(f"{at}/files?path=film.mp4").text
    film = f"{at}/raw?path=film.mp4"
    end = client.get(film, headers={"range": "bytes=-3"})
    assert (end.status_code, end.content) == (206, b"end")
    assert end.headers["content-range"] == f"bytes {size - 3}-{size - 1}/{size}"
    assert client.get(film, headers={"range": f"bytes={size}-"}).status_code == 416
    with client.stream("GET", film, headers={"range": "bytes=9-", "if-range": '"old"'}) as whole:
        assert (whole.status_code, whole.headers["content-length"]) == (200, str(size))
    assert client.get(f"{film}&picture=1").status_code == 400
    (workspace / "film.mp4").unlink()

    body = (bytes(2**20) for _ in range(70))
    assert client.put(f"{at}/upload?name=big", content=body).status_code == 201
    assert len(client.get(f"{at}/raw?path=big").content) == 70 * 2**20
    assert client.put(f"{at}/upload?name=big", content=b"").status_code == 409
    (workspace / "big").unlink()

    private = f"/c/{daemon.post('/sessions', workspace=str(workspace), private=True)['id']}"
    for name in ("diary.txt", "letters/a.txt"):
        assert client.put(f"{private}/upload?name={name}", content=b"A heron").status_code == 201
    marks = {os.path.basename(it["path"]): it["cause"] for it in daemon.byline.rows("privacy")}
    assert marks == {"diary.txt": "user", "letters": "user"}
    assert client.get(f"{at}/raw?path=letters").status_code == 400
    zipped = zipfile.ZipFile(io.BytesIO(client.get(f"{private}/raw?path=letters").content))
    assert zipped.read("letters/a.txt") == b"A heron"
    inside = client.post(f"{at}/privacy?path=letters/a.txt", data={"action": "unmark"})
    assert "still private" in inside.text


def test_a_zip_follows_no_link_and_names_what_it_leaves_out(tmp_path):
    (site := tmp_path / "site" / "empty").mkdir(parents=True)
    site = site.parent
    for name in ("run.sh", "keys", "diary", "..\\up", os.fsdecode(b"caf\xe9"), "../beside"):
        (site / name).write_text(ascii(name))
    (site / "run.sh").chmod(0o755)
    os.utime(site / "run.sh", (0, 0))
    (site / "out").symlink_to(tmp_path / "beside")
    (site / "in").symlink_to(site / "run.sh")
    os.mkfifo(site / "pipe")
    boundary = Boundary(tmp_path, (site / "keys",)).withholding([site / "diary"])
    zipped = zipfile.ZipFile(io.BytesIO(b"".join(archive.zipped(boundary, site))))
    kept = ("", ".._up", "caf_xe9", "empty/", "in", "run.sh")
    assert zipped.namelist() == [*(f"site/{it}" for it in kept), archive.NOTE]
    assert zipped.getinfo("site/run.sh").external_attr >> 16 == stat.S_IFREG | 0o755
    assert zipped.read("site/in") == b"run.sh"
    note = zipped.read(archive.NOTE).decode()
    assert re.findall(r"site/(\w+):", note) == ["diary", "keys", "out", "pipe"]


def test_a_zip_is_not_held_in_memory(tmp_path):
    (tmp_path / "noise").write_bytes(os.urandom(2**23))
    tracemalloc.start()
    try:
        assert sum(map(len, archive.zipped(Boundary(tmp_path), tmp_path))) > 2**23
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "name", ["", "..", "../up", "/abs", "a//b", "link", "link/a", ".git/hooks/x", "x" * 256]
)
def test_an_uploads_name_cannot_lead_elsewhere(tmp_path, name):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    with pytest.raises(UsageError):
        put(tmp_path, name, b"", "replace")


@pytest.mark.parametrize("is_linux", [True, False])
def test_an_upload_replaces_nothing_unasked(tmp_path, monkeypatch, is_linux):
    if not is_linux:
        monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)  # As a kernel without it reads it.
    assert put(tmp_path, "a\u202e\n.txt", b"1") == [tmp_path / "a__.txt"]
    with pytest.raises(Conflict):
        put(tmp_path, "a__.txt", b"2")
    put(tmp_path, "a__.txt", b"3", "rename")
    put(tmp_path, "a__ (2).txt", b"4", "replace")
    found = {it.name: it.read_bytes() for it in tmp_path.iterdir()}
    assert found == {"a__.txt": b"1", "a__ (2).txt": b"4"}


def test_undo_leaves_what_was_uploaded_while_a_command_ran(tmp_path):
    (workspace := tmp_path / "work").mkdir()
    snapshots, nothing = Snapshots(tmp_path / "snapshots"), lambda _: False
    call = snapshots.begin(workspace, "session", 0, nothing)
    (workspace / "before").touch()
    with Snapshots(tmp_path / "snapshots").users_change(workspace, nothing) as changed:
        made = put(workspace, "photos/mine", b"Mine")
        changed.update(os.fsencode(it.relative_to(workspace)) for it in made)
        (workspace / "meanwhile").touch()
    (workspace / "after").touch()
    snapshots.end(workspace, call, nothing)
    snapshots.undo(workspace, nothing, UndoOptions())
    assert sorted(it.name for it in workspace.rglob("*")) == ["mine", "photos"]
