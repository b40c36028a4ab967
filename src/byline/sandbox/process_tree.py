"""What a command and its descendants use together."""

from contextlib import suppress

import psutil


def of(pid: int) -> list[psutil.Process]:
    try:
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    except psutil.Error:
        return []


def memory(processes: list[psutil.Process], exact: bool) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            info = process.memory_full_info() if exact else process.memory_info()
            total += getattr(info, "pss", info.rss)
    return total
