"""The process that runs llama.cpp's server, on loopback, behind a key made for the occasion."""

import os
import secrets
import sys
import threading

import psutil

from byline.core.system.children import when_orphaned
from byline.llm.local.reports import ChildFailed, Reporter, ServerReady


def main() -> None:
    report = Reporter()
    when_orphaned(lambda: os._exit(0))
    path, context, alias = sys.argv[1:]
    key = secrets.token_urlsafe(32)

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = path
    params.model_alias = {alias}
    params.n_ctx = int(context)
    params.n_batch = 128  # Progress is reported once a batch.
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.cors_origins = "http://127.0.0.1:0"  # No page can have this origin.
    params.cors_credentials = False
    params.ui = False
    params.endpoint_slots = False
    params.cache_ram_mib = 0
    params.warmup = False
    params.verbosity = 1  # Errors only: more would put prompts in the log.
    try:
        server = xllamacpp.Server(params)
    except RuntimeError:
        report(ChildFailed("llama.cpp could not load it"))
        os._exit(1)
    on_gpu = any("GPU" in device["type"].name for device in xllamacpp.get_device_info())
    report(ServerReady(server.listening_address, key, on_gpu))
    threading.Event().wait()


def _threads() -> int:
    """One for each core, within this process's share. More would only fight over them."""
    allowed = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return min(allowed, max(psutil.cpu_count(logical=False) or allowed, 2))


if __name__ == "__main__":
    main()
