"""One audit, from paths to a report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from byline.audit.inventory import Inventory, InventoryItem
from byline.audit.notes import Notes
from byline.audit.report import AuditReport, summarise
from byline.audit.run import Audit
from byline.audit.sources import Opener, Source
from byline.audit.walk import Identity, files_under
from byline.llm.fingerprints import Examiner
from byline.llm.fingerprints.tokenizers import Tokenizer
from byline.llm.providers.wire import Json


class ProgressMeter(Protocol):
    """Shows how far the reading has got."""

    def begin(self, label: str, size: int) -> None: ...

    def advance(self, size: int) -> None: ...


@dataclass(frozen=True)
class Survey:
    """Everything that one run of `byline audit` found."""

    report: AuditReport
    notes: Notes
    inventory: list[InventoryItem] | None
    barren: list[Path]  # The places in which nothing could be read.


def survey(
    places: Sequence[Path],
    examiner: Examiner,
    mapped: Mapping[str, str],
    meter: ProgressMeter,
    emit: Callable[[Json], None] | None,
    with_inventory: bool,
    tokenizers: Mapping[str, Tokenizer] | None = None,
) -> Survey:
    audit = Audit(examiner, mapped, meter.advance, emit, tokenizers)
    under = {place: dict(files_under(place, audit.notes)) for place in places}
    files: dict[Identity, str] = {}  # So that one counts once, however many paths lead to it.
    for found in under.values():
        files |= {key: file for key, file in found.items() if key not in files}

    meter.begin("Reading logs", sum(key.size for key in files))
    readable = {key for key, file in files.items() if audit.read(Path(file))}
    audit.finish()
    report = summarise(audit.totals, examiner)

    items = None
    if with_inventory:
        others = {key: file for key, file in files.items() if file not in audit.logs}
        meter.begin("Reading other files", sum(key.size for key in others))
        items = _read_inventory(
            list(others.values()), audit, Inventory(examiner.rules, report), meter
        )
        if any(item.file for item in items):
            readable |= others.keys()
    barren = [place for place, found in under.items() if readable.isdisjoint(found)]
    return Survey(report, audit.notes, items, barren)


def _read_inventory(
    files: list[str], audit: Audit, inventory: Inventory, meter: ProgressMeter
) -> list[InventoryItem]:
    def read(source: Source) -> None:
        if source.name not in audit.logs:
            inventory.read(source)
            audit.notes.clear_not_a_log(source.name)

    opener = Opener(read, Notes(), meter.advance)  # Any damage has been noted already.
    for file in files:
        opener.open(Path(file))
    return inventory.items()
