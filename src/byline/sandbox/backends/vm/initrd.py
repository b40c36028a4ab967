"""What the guest's kernel starts first: it finds the disks, and hands over to guest.py."""

import stat
from pathlib import Path

# Each after those that it needs.
MODULES = (
    "virtio_ring", "virtio", "virtio_mmio", "virtio_blk", "virtio_console", "fuse", "virtiofs",
    "overlay",
)  # fmt: skip
_INIT = f"""#!/busybox sh
set -e
/busybox mkdir -p /dev /proc /base /disk /new
/busybox mount -t proc proc /proc
mount -t devtmpfs dev /dev
for module in {" ".join(MODULES)}; do insmod /$module.ko; done
mount -t ext4 -o ro /dev/vda /base
mount -t ext4 -o noatime,noinit_itable,discard /dev/vdb /disk
mkdir -p /disk/files /disk/work
mount -t overlay -o lowerdir=/base,upperdir=/disk/files,workdir=/disk/work root /new
cd /new
mkdir -p dev proc sys run tmp
mount -t tmpfs -o mode=755 run run
mount -t tmpfs tmp tmp
mount -t sysfs sys sys
mount -t cgroup2 -o favordynmods groups sys/fs/cgroup
mkdir /dev/shm /dev/pts run/share run/base run/lock
mount -t tmpfs shm /dev/shm
mount -t devpts pts /dev/pts
mount -t virtiofs -o nodev,nosuid share run/share
mount --bind /base run/base
cp /busybox run
ip link set lo up
echo sandbox >/proc/sys/kernel/hostname
mount --move /dev dev
mount --move /proc proc
# The image's own Python, so that no change to the kept disk can stop the agent from starting.
base=/run/base/usr
exec /busybox switch_root /new $base/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 \\
    --library-path $base/lib/x86_64-linux-gnu $base/bin/python3 -I -S -B /run/share/guest.py
"""


def pack(busybox: Path, kernel: Path) -> bytes:
    """A cpio archive, in the "newc" format. `kernel` is the kernel's unpacked package."""
    files = {"init": _INIT.encode(), "busybox": busybox.read_bytes()}
    files |= {module.name: module.read_bytes() for module in kernel.rglob("*.ko")}
    archive = b""
    for number, (name, data) in enumerate([*files.items(), ("TRAILER!!!", b"")], 1):
        fields = (number, stat.S_IFREG | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
        head = "070701" + "".join(f"{field:08x}" for field in fields) + f"{name}\0"
        for part in (head.encode(), data):
            archive += part + bytes(-len(part) % 4)
    return archive
