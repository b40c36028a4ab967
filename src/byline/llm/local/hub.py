"""Choosing and downloading a repository's files."""

import hashlib
import io
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from tqdm import tqdm

from byline.core.conversation import Progress
from byline.core.errors import BylineError, describe

_SHARD = r"-\d{5}-of-\d{5}(?=\.gguf$)"
_PREFERRED = ("q4_k_m", "q4_0", "q8_0")
_FOR_CONVERSION = (
    r"config\.json|tokenizer(_config)?\.json|chat_template\.jinja|model.*\.safetensors"
)


def pick_files(names: list[str], wanted: str | None) -> list[str]:
    """One GGUF model, in all its shards; failing that, what a conversion needs."""
    models: dict[str, list[str]] = {}
    for name in sorted(names):
        if name.endswith(".gguf") and "mmproj" not in name.lower():
            models.setdefault(re.sub(_SHARD, "", name), []).append(name)
    if not models and not wanted:
        sources = [name for name in names if re.fullmatch(_FOR_CONVERSION, name)]
        if {"config.json", "tokenizer.json"} <= set(sources) and any(
            "safetensors" in s for s in sources
        ):
            return sources
        raise BylineError("it holds neither GGUF files nor a model in safetensors")
    for hint in [re.sub(_SHARD, "", wanted).lower()] if wanted else [*_PREFERRED, ""]:
        if matches := [model for model in models if hint in model.lower()]:
            return models[min(matches, key=len)]
    raise BylineError(f"it has no GGUF file like {wanted}; it has {', '.join(models) or 'none'}")


class ModelRepository:
    """One revision of a repository on the model hub."""

    def __init__(self, name: str, report: Callable[[Progress], None]) -> None:
        info = HfApi().model_info(name, timeout=30)
        self.files = [sibling.rfilename for sibling in info.siblings or ()]
        self._name = name
        self._revision = info.sha  # So that all files come from one commit.
        self._report = report

    def download(self, file: str, folder: Path) -> Path:
        url = hf_hub_url(self._name, file, revision=self._revision)
        expected = get_hf_file_metadata(url)
        size, free = expected.size or 0, shutil.disk_usage(folder).free
        if size > free and not (folder / file).exists():
            raise BylineError(
                f"{file} needs {size / 1e9:.1f} GB, and the disk has {free / 1e9:.1f} GB free"
            )
        bar = self._bar(f"Downloading {file}", size)
        path = Path(
            hf_hub_download(
                self._name, file, revision=self._revision, local_dir=folder, tqdm_class=bar
            )
        )
        if re.fullmatch(r"[0-9a-f]{64}", expected.etag or ""):  # A large file's tag is its SHA-256.
            self._report(Progress(f"Checking {file}"))
            with path.open("rb") as content:
                intact = hashlib.file_digest(content, "sha256").hexdigest() == expected.etag
            if not intact:
                path.unlink()
                raise BylineError(f"{file} arrived damaged")
        return path

    def _bar(self, label: str, size: int) -> Any:
        report = self._report

        class Bar(tqdm):  # type: ignore[type-arg]
            def __init__(self, *_: Any, **__: Any) -> None:
                super().__init__(total=size, file=io.StringIO())

            def display(self, msg: str | None = None, pos: int | None = None) -> None:
                if size > 10**7:  # The small files are done before a bar could be read.
                    report(Progress(label, int(self.n), size, "bytes"))

        return Bar


def explain(error: Exception) -> str:
    match error:
        case BylineError() | HFValidationError():
            return str(error)
        case HfHubHTTPError():
            status = error.response.status_code
            hint = {401: ", so it is private or misspelt", 404: ", so check the name"}.get(
                status, ""
            )
            return f"the hub answered {status}{hint}"
        case OSError():
            return describe(error)
    return f"{type(error).__name__}: {error}"
