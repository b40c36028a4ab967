"""Getting speech models from the hub into the cache. Each function blocks until it has."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from byline.core.conversation import Notice, Progress
from byline.core.errors import BylineError
from byline.core.speech import Observer
from byline.core.system import extras
from byline.core.system.files import locked

_WHISPER_FILES = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")


def fetch_whisper(model: str, cache: Path, observe: Observer) -> Path:
    """The folder for `Whisper`. `model` is a name such as whisper-base."""

    def convert(downloads: Sequence[Path], result: Path) -> None:
        from byline.llm.speech.convert import convert_whisper

        convert_whisper(downloads[0].parent, result)

    return fetch(model, f"openai/{model}", _WHISPER_FILES, convert, cache, observe)


def fetch_voice(voice: str, cache: Path, observe: Observer) -> Path:
    """The folder for `Piper`. `voice` is a name such as en_US-ljspeech-medium."""

    def convert(downloads: Sequence[Path], result: Path) -> None:
        from byline.llm.speech.convert import convert_voice

        convert_voice(downloads[0], downloads[1], result)

    locale, speaker, quality = voice.split("-")
    path = f"{locale.partition('_')[0]}/{locale}/{speaker}/{quality}/{voice}.onnx"
    return fetch(voice, "rhasspy/piper-voices", (f"{path}.json", path), convert, cache, observe)


def folder_of(name: str, cache: Path) -> Path:
    """It appears only once everything in it is whole."""
    return cache / "speech" / name


def fetch(
    name: str,
    repository: str,
    files: Sequence[str],
    convert: Callable[[Sequence[Path], Path], None],
    cache: Path,
    observe: Observer,
) -> Path:
    """`convert` is given the downloaded files, and a folder to fill."""
    extras.require("voice", observe)
    if (folder := folder_of(name, cache)).exists():
        return folder
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from byline.llm.local.hub import explain

    waiting = Progress(f"Waiting for another Byline that is fetching {name}")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(Path(f"{folder}.lock"), lambda: observe(waiting)):
            if not folder.exists():
                observe(Notice(f"Fetching {name} from {repository}. This happens once."))
                work = Path(f"{folder}.partial")
                downloads = _download(repository, files, work / "downloads", observe)
                observe(Progress(f"Converting {name}"))
                _build(folder, work, lambda result: convert(downloads, result))
    except Exception as error:  # The hub's client and the converters raise many kinds.
        raise BylineError(
            f"Cannot get {name} from {repository}: {explain(error).rstrip('.')}. "
            "It is tried again at its next use."
        ) from None
    return folder


def _download(name: str, files: Sequence[str], folder: Path, observe: Observer) -> list[Path]:
    from byline.llm.local.hub import ModelRepository

    repository = ModelRepository(name, observe)
    if missing := [file for file in files if file not in repository.files]:
        raise BylineError(f"it has no file {missing[0]}, so check the name")
    # An interrupted run's whole files are used again; its half-written ones are not.
    for leftover in folder.rglob("*.incomplete"):
        leftover.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    return [repository.download(file, folder) for file in files]


def _build(folder: Path, work: Path, fill: Callable[[Path], None]) -> None:
    shutil.rmtree(result := work / "result", ignore_errors=True)
    result.mkdir()
    try:
        fill(result)
        for path in result.iterdir():
            with path.open("rb") as written:
                os.fsync(written.fileno())
        result.rename(folder)
    finally:
        shutil.rmtree(work)  # After a failure too, since a download may be at fault.
