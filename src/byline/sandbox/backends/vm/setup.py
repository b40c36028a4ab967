"""Getting the back end ready: building its image, probing for KVM and running the self-check."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from byline.core.errors import BylineError
from byline.sandbox.backends.selfcheck import find_flaw
from byline.sandbox.backends.vm import launch
from byline.sandbox.backends.vm.backend import VirtualMachines
from byline.sandbox.backends.vm.image import GuestImage, build
from byline.sandbox.backends.vm.machine import MachineHost
from byline.sandbox.backends.vm.processes import HostProcesses

_KVM_SECONDS = 3
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


async def prepare(
    image: GuestImage, bwrap: str, say: Callable[[str], None], again: bool = False
) -> VirtualMachines:
    if again or not image.is_built:
        say("Building the virtual machine from Debian's packages.")
        tell = asyncio.get_running_loop().call_soon_threadsafe

        def progress(text: str) -> None:
            tell(say, text)

        await asyncio.to_thread(build, image, bwrap, progress, again)
    image.qemu()  # Raises if it has been removed since.
    # The checks take seconds, so they stand until this machine restarts.
    record, boot = image.folder / "checked", _BOOT_ID.read_text().strip()
    verdicts = {f"{boot} kvm": True, f"{boot} emulated": False}
    kvm = verdicts.get(record.read_text()) if record.exists() else None
    if kvm is None:
        say("Checking the virtual machine.")
        kvm = os.access("/dev/kvm", os.R_OK | os.W_OK) and await boots(image, bwrap, kvm=True)
        if problem := await find_flaw(VirtualMachines(MachineHost(image, bwrap, kvm), say)):
            raise BylineError(f"The virtual machine failed its check: {problem}.")
        record.write_text(f"{boot} {'kvm' if kvm else 'emulated'}")
    if not kvm:
        say("KVM cannot be used here, so the virtual machine is emulated, and commands are slower.")
    return VirtualMachines(MachineHost(image, bwrap, kvm), say)


async def boots(image: GuestImage, bwrap: str, kvm: bool, seconds: float = _KVM_SECONDS) -> bool:
    """Whether a guest really boots. Inside some VMs, /dev/kvm opens and yet runs nothing."""
    processes = HostProcesses(image.environment())
    try:
        ended = await processes.start(launch.trial(image, bwrap, kvm, "alive"))
        for _ in range(round(seconds * 10)):
            if processes.has_printed(b"alive") or (await asyncio.wait([ended], timeout=0.1))[0]:
                break
    finally:
        await processes.end()
    return processes.has_printed(b"alive")
