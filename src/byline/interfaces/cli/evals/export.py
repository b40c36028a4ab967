"""`byline export`."""

import math
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from byline.core.config import Home, load_settings
from byline.core.errors import BylineError, UsageError
from byline.core.system.files import replacing
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.paths import real
from byline.interfaces.cli.terminal.output import say

if TYPE_CHECKING:
    from byline.evals.training.export import Totals

_NOTHING_YET = {
    "dpo": "No answer has been preferred to another. See `byline feedback --over`.",
    "kto": "No answer has a thumb or a score. See `byline feedback`.",
}


def export(
    format_name: Annotated[
        Literal["sft", "dpo", "kto", "atif", "rollouts"],
        typer.Option(
            "--format",
            "-f",
            case_sensitive=False,
            help="The layout of the rows. See docs/training.md.",
        ),
    ],
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="By default, standard output.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The same as FILE.")
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, beside the data.")
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(metavar="X", help="Only turns that are rated this or more.")
    ] = None,
) -> None:
    """Write out training data, as JSON Lines.

    Only what has consent is written. A second file, the manifest, says what was left out and why.
    """
    from byline.evals.training import summary
    from byline.evals.training.export import write

    if min_score is not None and (format_name == "dpo" or not math.isfinite(min_score)):
        raise UsageError("--min-score must be a number, and is not for dpo.")
    if file and output:
        raise UsageError("Name the file once.")
    home = Home.locate()
    manifest_path: Path | None
    data_path, manifest_path = _output_paths(home, file or output, manifest, format_name)
    settings = load_settings(home.config)
    with open_store(home) as database, ExitStack() as stack:
        manifest_file = stack.enter_context(replacing(manifest_path))
        data = stack.enter_context(replacing(data_path)) if data_path else sys.stdout.buffer
        totals = summary.read_outcomes(
            home,
            database,
            settings,
            format_name,
            min_score,
            lambda found: write(found, format_name, data, manifest_file),
        )
        data.flush()
        if not totals.rows and data_path:
            data.close()
            if data_path.exists():  # An earlier export stays, and so must its manifest.
                manifest_file.close()
                manifest_path = None
    _report(totals, format_name, manifest_path)


def write_held_back(counts: Mapping[Any, int], tell: Callable[[str], None]) -> None:
    from byline.evals.training.reasons import REASONS

    for reason, count in sorted(counts.items(), key=lambda it: -it[1]):
        tell(f"Held back: {count:,}, since {REASONS[reason]}")


def _output_paths(
    home: Home, file: Path | None, manifest: Path | None, format_name: str
) -> tuple[Path | None, Path]:
    data_path = real(file) if file and str(file) != "-" else None
    if manifest:
        manifest_path = real(manifest)
    elif data_path:
        manifest_path = data_path.with_name(
            f"{data_path.name.removesuffix('.jsonl')}.manifest.jsonl"
        )
    else:
        home.manifests.mkdir(mode=0o700, exist_ok=True)
        manifest_path = home.manifests / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{format_name}.jsonl"
    if manifest_path == data_path:
        raise UsageError("The data and its manifest cannot be the same file.")
    for path in filter(None, (data_path, manifest_path)):
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a plain file.")
        if not path.parent.is_dir():
            raise UsageError(f"There is no folder {path.parent}.")
        if path.parent == home.root and path.exists():
            raise UsageError(f"{path} is one of Byline's own files.")
    return data_path, manifest_path


def _report(totals: "Totals", format_name: str, manifest: Path | None) -> None:
    if totals.rows:
        say(f"Exported {totals.turns:,} turns in {totals.rows:,} rows.")
    if totals.redacted:
        say(
            "Redacted: " + ", ".join(f"{kind} {count:,}" for kind, count in totals.redacted.items())
        )
    write_held_back(totals.held_back, say)
    say(f"The manifest is {manifest}" if manifest else "The earlier export is left as it was.")
    if totals.rows:
        return
    if not totals.held_back:
        cause = _NOTHING_YET.get(format_name, "No model has answered yet.")
    elif totals.held_back.keys() & {"no_consent", "withdrawn"}:
        cause = "Consent must stand both when a turn is made and now. See `byline consent`."
    else:
        cause = "Every turn was held back, for the reasons above."
    raise BylineError(f"There is nothing to export. {cause}")
