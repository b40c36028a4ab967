"""The tokenizers that are in the cache. Nothing here downloads: `tokenizer_fetch` does."""

import sys
from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from byline.core.errors import BylineError, lacks_extra
from byline.core.system import memory

FETCH_COMMAND = "byline tokenizers --fetch"
_LARGEST = "gemma-3"  # Reading it takes 370 MB, and any other about 100.

_loaded: dict[tuple["Source", Path], Callable[[str], int]] = {}


class Package(Struct, frozen=True):
    """A published package that holds tokenizers' files."""

    registry: Literal["pypi", "npm"]
    requirement: str
    megabytes: int
    licence: str
    sha256: str

    def folder(self, cache: Path) -> Path:
        """It appears only once everything in it is whole."""
        return cache / "tokenizers" / self.sha256[:16]


class Source(Struct, frozen=True):
    """Where a tokenizer comes from, and how to read it."""

    families: tuple[str, ...]
    package: str
    path: str
    format: Literal["tiktoken", "tekken", "huggingface", "ctok"]
    setting: str = ""


class Catalog(Struct, frozen=True):
    """The shape of tokenizers.toml, which explains each field."""

    packages: dict[str, Package]
    tokenizers: dict[str, Source]
    splits: dict[str, str]


class Tokenizer(Struct, frozen=True):
    """`count(text)` gives the tokens of bare text, with no template and no special tokens."""

    name: str
    families: tuple[str, ...]
    count: Callable[[str], int]


@cache
def catalog() -> Catalog:
    """Every tokenizer that can be had, fetched or not. It needs no extra."""
    written = files("byline.llm.fingerprints").joinpath("tokenizers.toml").read_bytes()
    return msgspec.toml.decode(written, type=Catalog)


def has_extra() -> bool:
    return all(map(find_spec, ("tiktoken", "tokenizers")))


def how_to_install() -> str:
    """A sentence with the one command that makes `load_tokenizers` give them all."""
    if has_extra():
        return f"Counting tokens needs tokenizers. To get them, run: {FETCH_COMMAND}"
    return f"{lacks_extra('Counting tokens', 'counts')} && {FETCH_COMMAND}"


def load_tokenizers(cache: Path) -> dict[str, Tokenizer]:
    """Those in `cache` (as `Home.cache`), by name. Without the extra there are none.

    It is instant. Each reads its vocabulary at its first `count`, once in a process, and raises
    `BylineError` then if the file is damaged.
    """
    found = {}
    for name, source in catalog().tokenizers.items() if has_extra() else ():
        path = catalog().packages[source.package].folder(cache) / source.path
        if path.exists():
            found[name] = Tokenizer(name, source.families, _late(source, path))
    return found


def one_at_a_time(tokenizers: Mapping[str, Tokenizer]) -> Iterator[Tokenizer]:
    """Frees each vocabulary before the next is read, unless it was loaded already.

    The largest comes first, since not all that the others take is given back.
    """
    kept = set(_loaded)
    for name in sorted(tokenizers, key=lambda name: name != _LARGEST):
        yield tokenizers[name]
        for key in _loaded.keys() - kept:
            del _loaded[key]
            memory.release()


def _late(source: Source, path: Path) -> Callable[[str], int]:
    # JSON can spell half of a surrogate pair, which no tokenizer takes.
    return lambda text: _counter(source, path)(text.encode(errors="replace").decode())


def _counter(source: Source, path: Path) -> Callable[[str], int]:
    try:
        if (source, path) not in _loaded:
            _loaded[source, path] = _READERS[source.format](path, source.setting)
        return _loaded[source, path]
    except Exception as error:  # The libraries raise bare exceptions.
        raise BylineError(
            f"The tokenizer in {path} cannot be read ({error}). Remove it, and run: {FETCH_COMMAND}"
        ) from None


def _read_tiktoken(path: Path, split: str) -> Callable[[str], int]:
    return _byte_pairs(path.read_bytes().split()[::2], catalog().splits[split])


def _read_tekken(path: Path, _: str) -> Callable[[str], int]:
    written = msgspec.json.decode(path.read_bytes())
    config = written["config"]
    used = written["vocab"][: config["default_vocab_size"] - config["default_num_special_tokens"]]
    return _byte_pairs([token["token_bytes"] for token in used], config["pattern"])


def _byte_pairs(tokens: list[bytes], split: str) -> Callable[[str], int]:
    import tiktoken

    ranks = {b64decode(token): rank for rank, token in enumerate(tokens)}
    encoding = tiktoken.Encoding("", pat_str=split, mergeable_ranks=ranks, special_tokens={})
    return lambda text: len(encoding.encode_ordinary(text))


def _read_huggingface(path: Path, _: str) -> Callable[[str], int]:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(path)).compile()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)


def _read_ctok(folder: Path, version: str) -> Callable[[str], int]:
    ctok = _import_ctok(folder)
    frame = ctok.token_count("a", version) - 1  # It counts a whole message.
    return lambda text: ctok.token_count(text, version) - frame if text else 0


def _import_ctok(folder: Path) -> Any:
    """It is pure Python and runs on 3.11, where its metadata does not let it be installed."""
    if "ctok" not in sys.modules:
        spec = spec_from_file_location("ctok", folder / "__init__.py")
        assert spec and spec.loader
        sys.modules["ctok"] = module = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules["ctok"]
            raise
    return sys.modules["ctok"]


_READERS = {
    "tiktoken": _read_tiktoken,
    "tekken": _read_tekken,
    "huggingface": _read_huggingface,
    "ctok": _read_ctok,
}
