"""The process that downloads a model and, if need be, converts it.

Being a process, it can be stopped at any moment, and its heavy imports leave with it.
"""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec

from byline.core.catalog import Weights
from byline.core.conversation import Notice, Progress
from byline.core.system.children import when_orphaned
from byline.core.system.files import locked
from byline.llm.local import convert
from byline.llm.local.hub import ModelRepository, explain, pick_files
from byline.llm.local.model_cache import file_on_disk, folder_for
from byline.llm.local.reports import ChildFailed, Report, Reporter


def fetch(weights: Weights, cache: Path, report: Callable[[Report], None]) -> None:
    folder = folder_for(cache, weights)
    folder.parent.mkdir(parents=True, exist_ok=True)
    waiting = Progress(f"Waiting for another Byline that is fetching {weights.repo}")
    with locked(Path(f"{folder}.lock"), lambda: report(waiting)):
        if file_on_disk(cache, weights):
            return
        work = Path(f"{folder}.partial")
        os.replace(_assemble(weights, work, report), folder)
        shutil.rmtree(work)


def _assemble(weights: Weights, work: Path, report: Callable[[Report], None]) -> Path:
    assert weights.repo is not None
    repository = ModelRepository(weights.repo, report)
    files = pick_files(repository.files, weights.file)
    size = f" ({weights.download_gb:g} GB)" if weights.download_gb else ""
    report(Notice(f"Fetching {weights.repo}{size}. This happens once."))

    # An interrupted run's whole files are used again; its half-written ones are not.
    downloads, result = work / "downloads", work / "result"
    shutil.rmtree(result, ignore_errors=True)
    for leftover in downloads.rglob("*.incomplete"):
        leftover.unlink()
    downloads.mkdir(parents=True, exist_ok=True)
    result.mkdir()

    needs_converting = "config.json" in files
    if needs_converting:  # Find out before the weights are downloaded, not after.
        for file in files:
            if not file.endswith(".safetensors"):
                repository.download(file, downloads)
        convert.check(downloads)
    paths = [repository.download(file, downloads) for file in files]
    if needs_converting:
        convert.to_gguf(downloads, result / "model.gguf", weights.quantize, report)
    else:
        for path in paths:
            path.rename(result / path.name)
    for path in result.iterdir():
        with path.open("rb") as written:
            os.fsync(written.fileno())
    return result


def main() -> None:
    report = Reporter()
    when_orphaned(lambda: os._exit(1))
    try:
        fetch(msgspec.json.decode(sys.argv[1], type=Weights), Path(sys.argv[2]), report)
    except Exception as error:  # The hub's client raises many kinds, and any of them ends this.
        report(ChildFailed(explain(error)))


if __name__ == "__main__":
    main()
