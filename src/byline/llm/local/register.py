"""Taking a model that the user trained onto the local lane."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from byline.core.config import Home, Settings, load_settings
from byline.core.config.load import change_settings
from byline.core.conversation import Progress
from byline.core.errors import BylineError, UsageError
from byline.core.system import extras
from byline.core.text import NAME_RULE, is_valid_name
from byline.llm.routing import known_models, resolve


def register(
    home: Home,
    name: str,
    source: Path,
    like: str | None,
    quantize: str,
    report: Callable[[Progress], None],
) -> str:
    """Returns its full name. None is used twice, so that each stands for one set of weights."""
    model_id, settings = name.lower().removeprefix("local/"), load_settings(home.config)
    if not is_valid_name(model_id) or model_id.endswith(".gguf"):
        raise UsageError(f"A model's name is {NAME_RULE}.")
    name, path = f"local/{model_id}", home.models / f"{model_id}.gguf"
    if name in map(str.lower, known_models(settings)) or path.exists():
        raise UsageError(f"There is a {name} already. Give each version a name of its own.")
    facts = {"path": str(path.relative_to(home.root)), **_facts_of(like, settings)}

    home.models.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home.models, prefix=".") as scratch:
        _to_gguf(source, made := Path(scratch, "model.gguf"), quantize, report)
        with made.open("rb") as written:
            os.fsync(written.fileno())
        made.rename(path)
    try:
        change_settings(home.config, {("models", name): facts})
    except BaseException:
        path.unlink()
        raise
    return name


def _facts_of(like: str | None, settings: Settings) -> dict[str, object]:
    if like is None:
        return {}
    older = resolve(like if "/" in like else f"local/{like}", settings)
    if older.lane.kind != "local" or older.model.weights is None:
        raise UsageError("--like must be a local model, such as local/smollm2-135m-instruct.")
    names = ("vendor", "context", "max_output", "reasoning", "tools")
    return {it: value for it in names if (value := getattr(older.model, it)) is not None}


def _to_gguf(source: Path, output: Path, quantize: str, report: Callable[[Progress], None]) -> None:
    extras.require("local")
    if source.is_file():
        if not _holds_tensors(source):
            raise UsageError(
                f"{source} is not a whole GGUF file. For safetensors, name the folder."
            )
        shutil.copyfile(source, output)
        return
    if not source.is_dir():
        raise UsageError(f"There is no {source}.")
    if (source / "adapter_config.json").exists() and not (source / "config.json").exists():
        raise UsageError(f"{source} holds only an adapter. Merge it into its model first.")
    for needed in ("config.json", "tokenizer.json", "*.safetensors"):
        if not any(source.glob(needed)):
            raise UsageError(f"{source} has no {needed}. Save both the model and its tokenizer.")
    from byline.llm.local import convert

    try:
        convert.check(source)
        convert.to_gguf(source, output, quantize, report)
    except (BylineError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"Cannot convert {source}: {error}.") from None


def _holds_tensors(file: Path) -> bool:
    from gguf import GGUFReader

    try:
        return bool(GGUFReader(file).tensors)
    except (ValueError, IndexError, KeyError, MemoryError, OverflowError):
        return False
