"""Where downloaded models are kept, and which of them should be the default."""

import re
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from byline.core import catalog
from byline.core.catalog import Weights
from byline.core.config import Settings
from byline.llm.routing import Choice, resolve


def folder_for(cache: Path, weights: Weights) -> Path:
    """A folder appears under this name only once everything in it is whole."""
    name = f"{weights.repo}--{weights.file or weights.quantize}".lower()
    return cache / "models" / re.sub(r"[^\w.-]", "--", name)


def file_on_disk(cache: Path, weights: Weights) -> Path | None:
    if weights.path:
        return Path(weights.path) if Path(weights.path).is_file() else None
    # Of a model in several files, llama.cpp is given the first.
    return min(folder_for(cache, weights).glob("*.gguf"), default=None)


def weights_of(choice: Choice) -> Weights:
    assert choice.model.weights is not None
    return choice.model.weights


@dataclass(frozen=True)
class DefaultCandidates:
    """The models that could be local/default here, and why the others cannot."""

    choices: list[Choice]  # To be tried in this order.
    passed_over: list[str]


def default_candidates(settings: Settings, cache: Path, memory_gb: float) -> DefaultCandidates:
    """The catalogue's list, less what the machine cannot hold.

    A model on disk comes first, so that the default neither needs the network nor changes by
    itself one day.
    """
    suited, passed_over = [], []
    for model_id in catalog.default_local_ids():
        choice = resolve(f"local/{model_id}", settings)
        needed = weights_of(choice).memory_gb
        if needed > memory_gb:
            passed_over.append(f"{model_id} needs {needed:g} GB of memory")
        else:
            suited.append(choice)
    for choice in suited:
        if file_on_disk(cache, weights_of(choice)):
            return DefaultCandidates(
                [replace(choice, reason="the local model already on this machine")], []
            )
    reason = "the first suitable local model that could be had"
    return DefaultCandidates([replace(choice, reason=reason) for choice in suited], passed_over)


def machine_memory_gb() -> float:
    import psutil

    return psutil.virtual_memory().total / 1e9


def free_memory_gb() -> float:
    import psutil

    return psutil.virtual_memory().available / 1e9
