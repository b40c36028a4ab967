"""What is the virtual machine's alone. A boot takes seconds, so each test tells a whole story."""

import asyncio
import os
import platform
import socket
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest

from byline.core.errors import BylineError, UsageError
from byline.sandbox import debian
from byline.sandbox.backends.vm import disks, guest, machine
from byline.sandbox.backends.vm.image import GuestImage, build
from byline.sandbox.backends.vm.serial import GuestProtocolError, SerialPort
from byline.sandbox.backends.vm.setup import boots
from byline.sandbox.backends.vm.share import build_share
from byline.sandbox.boundary import Boundary
from byline.sandbox.network.relay import opened
from byline.sandbox.privacy import marking
from byline.store import Database
from tests.doubles import Turn, bash
from tests.support import eventually, is_gone

BOOT = "cat /proc/sys/kernel/random/boot_id"
PACKAGE = """
mkdir -p /tmp/p/DEBIAN /tmp/p/usr/bin; cd /tmp
printf 'Package: tiny\\nVersion: 1\\nArchitecture: all\\nDepends: python3\\n' >p/DEBIAN/control
printf 'Maintainer: none\\nDescription: tiny\\n' >>p/DEBIAN/control
echo 'echo installed' >p/usr/bin/tiny; chmod +x p/usr/bin/tiny
dpkg-deb -Znone -b p tiny.deb && dpkg -i tiny.deb
"""


def running(pid=None):
    found = {}
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if (name := process.name()).startswith(("qemu", "virtiofsd")):
                found[name[:4]] = process
    return found


async def until(condition):
    await asyncio.to_thread(eventually, condition)


@pytest.mark.vm_only
async def test_it_boots_when_needed_stays_warm_and_keeps_packages_through_a_death(
    tool, workspace, monkeypatch
):
    await tool("write", path="note", content="one")
    assert not running()
    first = (await tool.bash(BOOT)).text
    assert (await tool.bash("uname -r")).text != platform.release()
    assert (await tool.bash("cat note; ls /sys/class/net")).text == "onelo"
    (workspace / "note").write_text("two")
    assert (await tool.bash("cat note; echo made >made")).text == "two"
    assert (workspace / "made").stat().st_uid == os.getuid()
    assert "Read-only" in (await tool.bash("mv made ..")).text and (workspace / "made").exists()
    assert not (await tool.bash("tar cf /tmp/a --owner=1234 made && tar xf /tmp/a")).is_error
    assert not (result := await tool.bash(PACKAGE)).is_error, result.text
    assert (await tool.bash(BOOT)).text == first
    await until(lambda: {it.status() for it in running().values()} == {psutil.STATUS_STOPPED})

    doomed = asyncio.create_task(tool.bash("touch begun; sleep 600"))
    await until((workspace / "begun").exists)
    running()["qemu"].kill()
    assert (await doomed).is_error and "The virtual machine died" in (await doomed).text
    assert (await tool.bash("tiny")).text == "installed"

    monkeypatch.setattr(machine, "IDLE_SECONDS", 0)
    await until(lambda: not running())


@pytest.mark.vm_only
async def test_root_in_the_guest_gets_nothing_private(tool, home, workspace):
    (secret := workspace / "a secret").write_text("the secret")
    with Database(home.database) as database:
        marking.mark(database, [secret], "user")
    look = "umount a*; cat a* /run/share/files$PWD/a* /opt/copy; echo looked"

    tool.private = True
    assert (await tool.bash("cp a* /opt/copy; cat /opt/copy; env | grep -i proxy")).text.startswith(
        "the secret\n[Exit status 1.]"
    )
    tool.private = False
    text = (await tool.bash(look)).text
    assert "looked" in text and "the secret" not in text
    secret.unlink()  # This lifts the mount, and the new file often gets the old one's number.
    secret.write_text("the secret")
    text = (await tool.bash(look)).text
    assert "looked" in text and "the secret" not in text


@pytest.mark.vm_only
def test_it_does_not_survive_kill_9_and_its_work_can_be_undone(confiner, byline, model, workspace):
    (workspace / "old").write_text("kept")
    model.script = [bash("rm old; uname -r >new"), Turn("Wait", stall=True)]
    with byline.start("run", "--sandbox", "vm", "Go") as process:
        try:
            eventually(lambda: len(model.requests) == 2)
            assert len(running(process.pid)) == 2
            family = [it for vm in running(process.pid).values() for it in (vm, vm.parent())]
        finally:
            process.kill()
        eventually(lambda: all(map(is_gone, family)))
    assert "keeps what you install" in str(model.requests[0])
    assert "cloud" in (workspace / "new").read_text()
    assert byline("undo").stdout == "restored: old\nremoved: new\n"
    assert "Erased" in byline("sandbox", "reset").stdout
    assert "is ready" in byline("sandbox", "build").stdout


@pytest.mark.vm_only
async def test_the_probe_for_kvm_tells_a_machine_that_boots_from_one_that_does_not(confiner):
    image = confiner.host.image
    assert await boots(image, confiner.program, kvm=False, seconds=60)
    assert not await boots(image, "/bin/true", kvm=False, seconds=60)


def test_a_missing_qemu_names_what_to_install(tmp_path, monkeypatch):
    image = GuestImage(tmp_path, system_root=tmp_path)
    with pytest.raises(BylineError, match="qemu-system-x86"):
        image.qemu()
    monkeypatch.setattr(debian, "_PATH", str(tmp_path))  # So there is no apt to fetch it with.
    with pytest.raises(BylineError, match="qemu-system-x86"):
        build(image, "bwrap", print)
    assert not image.is_built


@pytest.mark.slow
async def test_a_disk_serves_one_machine_and_is_erased_only_when_free(tmp_path, monkeypatch):
    monkeypatch.setattr(disks, "_TRIES", 2)
    held = await disks.take(path := disks.disk_path(tmp_path, tmp_path, private=False))
    path.touch()
    asking = asyncio.create_task(disks.take(path))
    await asyncio.sleep(0)
    assert held.is_wanted
    assert await asking is None and not held.is_wanted
    with pytest.raises(BylineError, match="is running a command"):
        await disks.erase(tmp_path, tmp_path)
    with pytest.raises(BylineError, match="is running"):
        disks.require_unused(tmp_path)
    held.release()
    disks.require_unused(tmp_path)
    assert await disks.erase(tmp_path, tmp_path) == 1 and not path.exists()


def test_the_guest_s_own_folders_cannot_be_covered(workspace):
    with pytest.raises(UsageError, match="its own /usr"):
        build_share(replace(Boundary(workspace), mounts=(workspace.parents[-1] / "usr",)), [])


def frame(kind, number, body=b""):
    return guest.HEAD.pack(kind, number, len(body)) + body


@pytest.mark.parametrize(
    ("gated", "sent"),
    [
        (False, frame(guest.OPEN, 2)),
        (True, frame(guest.OPEN, 2) * 2),
        (True, frame(99, 2)),
        (True, guest.HEAD.pack(guest.OUTPUT, 1, 2**31)),
        (True, frame(guest.OPEN, 2) + frame(guest.DATA, 2, b"x") * 50),
    ],
    ids=["no gate", "opened twice", "unknown", "too large", "past its window"],
)
async def test_a_guest_that_breaks_the_serial_protocol_is_not_served(gated, sent):
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.sendall(sent)
        theirs.shutdown(socket.SHUT_WR)
        async with opened(ours) as port:
            serial = SerialPort(port, (lambda _: asyncio.sleep(600)) if gated else None)
            with pytest.raises(GuestProtocolError):
                await serial.receive()
            await serial.close()
