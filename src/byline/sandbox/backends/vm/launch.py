"""The command lines of a machine's two programs. Each runs in bubblewrap."""

import os
import re
import resource
from pathlib import Path

from byline.sandbox.backends.vm import share
from byline.sandbox.backends.vm.image import GuestImage

# No --new-session: each is given one when it starts, and is paused as a process group.
_ISOLATION = ("--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent")
# virtiofsd will not start without these. They count only inside its own user namespace.
_CAPABILITIES = (
    "SYS_CHROOT", "SETPCAP", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "SETGID", "SETUID",
    "MKNOD", "SETFCAP",
)  # fmt: skip
_MOST_CORES = 4


def file_server(image: GuestImage, bwrap: str, shown: share.Share, listener: int) -> list[str]:
    root = ["--uid", "0", "--gid", "0"]
    root += [word for name in _CAPABILITIES for word in ("--cap-add", f"CAP_{name}")]
    # With no timeout the guest asks again each time, so it sees at once what file tools change.
    options = f"source={share.ROOT},sandbox=chroot,cache=auto,timeout=0,log_level=err"
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return [
        *_bwrap_prefix(image, bwrap), *root, *shown.mounts, "--remount-ro", "/",
        image.virtiofsd(), f"--fd={listener}", f"--rlimit-nofile={most_files}", "-o", options,
    ]  # fmt: skip


def machine(
    image: GuestImage, bwrap: str, kvm: bool, memory_mb: int, disk: int, files: int, serial: int
) -> list[str]:
    """QEMU's command line, with no network device. The last three arguments are descriptors."""
    return [
        *_qemu(image, bwrap, kvm, memory_mb, ""),
        "-add-fd", f"fd={disk},set=1",
        "-drive", "id=system,if=none,format=raw,readonly=on,file=/system.ext4",
        "-drive", "id=disk,if=none,format=raw,discard=unmap,file.locking=off,"
        "auto-read-only=off,file=/dev/fdset/1",
        "-device", "virtio-blk-device,drive=system",
        "-device", "virtio-blk-device,drive=disk",
        "-chardev", f"socket,id=files,fd={files}",
        "-device", "vhost-user-fs-device,chardev=files,tag=share",
        "-chardev", f"socket,id=agent,fd={serial}",
        "-device", "virtio-serial-device,max_ports=2",
        "-device", "virtserialport,chardev=agent",
    ]  # fmt: skip


def trial(image: GuestImage, bwrap: str, kvm: bool, word: str) -> list[str]:
    """A machine that prints `word` and ends."""
    return _qemu(image, bwrap, kvm, 256, f"rdinit=/busybox -- echo {word}")


def _qemu(image: GuestImage, bwrap: str, kvm: bool, memory_mb: int, start: str) -> list[str]:
    files = [
        word
        for name in ("kernel", "initrd", "system.ext4")
        for word in ("--ro-bind", str(image.folder / name), f"/{name}")
    ]
    kernel = "console=ttyS0 quiet panic=-1 reboot=t rcupdate.rcu_cpu_stall_suppress=1 nowatchdog"
    if kvm:
        files += ["--dev-bind", "/dev/kvm", "/dev/kvm"]
        cores = min(os.cpu_count() or 1, _MOST_CORES)
        processor = ["-accel", "kvm", "-cpu", "host", "-smp", str(cores)]
    else:
        # An emulated guest cannot time its own clock, and most often hangs if it tries.
        kernel += f" tsc_early_khz={_clock_khz()} tsc=reliable cryptomgr.notests"
        # These guard the guest from its own commands, which are root there anyway, at great cost.
        # A program at a new address has to be translated afresh.
        kernel += " mitigations=off init_on_alloc=0 nokaslr norandmaps swiotlb=noforce"
        processor = ["-accel", "tcg", "-cpu", "Nehalem,+rdrand"]
    return [
        *_bwrap_prefix(image, bwrap), *files, "--remount-ro", "/", *image.qemu(), *processor,
        "-M", "microvm,memory-backend=memory,rtc=on", "-m", str(memory_mb),
        "-object", f"memory-backend-memfd,id=memory,size={memory_mb}M,share=on",
        "-global", "virtio-mmio.force-legacy=false",
        "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny",
        "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
        "-kernel", "/kernel", "-initrd", "/initrd", "-append", f"{kernel} {start}",
    ]  # fmt: skip


def _bwrap_prefix(image: GuestImage, bwrap: str) -> list[str]:
    needed = ("/usr", "/lib", "/lib64", "/etc/ld.so.cache", str(image.folder / "programs"))
    mounts = [word for path in needed for word in ("--ro-bind-try", path, path)]
    return [bwrap, *_ISOLATION, "--cap-drop", "ALL", *mounts, "--proc", "/proc", "--dev", "/dev"]


def _clock_khz() -> int:
    """BogoMIPS is twice the rate of the time-stamp counter, whatever speed the cores run at."""
    found = re.search(r"bogomips\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text())
    return round(float(found[1]) * 500) if found else 2_000_000
