"""`byline tokenizers`."""

from pathlib import Path
from typing import Annotated

import typer

from byline.core.config import Home
from byline.core.errors import BylineError
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import say, write, write_json


def tokenizers(
    fetch: Annotated[
        bool, typer.Option("--fetch", help="Download those that are missing, about 70 MB in all.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List or fetch the tokenizers that tell a reply's maker."""
    from byline.llm.fingerprints import tokenizers as known
    from byline.llm.fingerprints.tokenizer_fetch import fetch_tokenizers

    cache = Home.locate().cache
    if fetch:
        if not known.has_extra():
            raise BylineError(known.how_to_install())
        fetch_tokenizers(cache, say, lambda: fetch_node(cache))
    ready, catalog = known.load_tokenizers(cache), known.catalog()
    for name, source in catalog.tokenizers.items():
        package = catalog.packages[source.package]
        if as_json:
            row = {"name": name, "families": source.families, "ready": name in ready}
            write_json(row | {"package": package.requirement, "licence": package.licence})
        else:
            state = "ready" if name in ready else "missing"
            write(f"{name:<11} {state:<8} {', '.join(source.families):<12} {package.licence}")
    if len(ready) < len(catalog.tokenizers) and not as_json:
        say(known.how_to_install())


def fetch_node(cache: Path) -> Path:
    import asyncio

    from byline.sandbox.backends import conda

    say("Fetching Node.js from conda-forge, since this machine has no npm.")
    return asyncio.run(conda.fetch(cache, "nodejs", ">=20")) / "bin"
