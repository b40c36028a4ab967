"""An Excel file's sheets, row by row: the values that were last saved, and the formulas."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta
from xml.etree.ElementTree import Element

from byline.agent.context.documents.extraction import Line, ReadingLimit, note, words
from byline.agent.context.documents.ooxml import Package, descendants

_MOST_COLUMNS = 16_384
_MOST_SHARED = 32 * 2**20  # Characters.
_LONGEST_GAP = 8  # After more empty cells than this, a row names the column of its next value.
_NOT_CALCULATED = "(not calculated)"
# Built-in formats that are dates in East Asian and Thai versions, which openpyxl does not list.
_REGIONAL_DATES = {*range(27, 37), *range(50, 59), *range(71, 82)}


def lines(package: Package, main: str) -> Iterator[Line]:
    links, sheets = package.links(main), list(package.stream(main, "sheet"))
    names = ", ".join(sheet.get("name", "") for sheet in sheets)
    yield note(f"Sheets: {names}. Each row has its number, then its cells from column A.")
    workbook = _Workbook(package, main)
    for number, sheet in enumerate(sheets, 1):
        hidden = "" if sheet.get("state", "visible") == "visible" else ", hidden"
        yield note(f"Sheet {number} of {len(sheets)}{hidden}: {sheet.get('name')}")
        if link := links.get(sheet.get("r:id", "")):
            yield from workbook.rows(link.target)
            for part in package.linked(link.target, "comments"):
                for it in package.stream(part, "comment"):
                    yield words(_string(it), f"Comment on {it.get('ref')}: ")


class _Workbook:
    def __init__(self, package: Package, main: str) -> None:
        self._package = package
        self._strings = _shared_strings(package, main)
        self._formats = _number_formats(package, main)
        settings = package.stream(main, "workbookPr")
        self._is_1904 = any(it.get("date1904") in ("1", "true") for it in settings)

    def rows(self, part: str) -> Iterator[Line]:
        from openpyxl.utils.cell import column_index_from_string, get_column_letter

        number = 0
        shared: dict[str, tuple[str, str]] = {}
        for row in self._package.stream(part, "row"):
            number, column = int(row.get("r") or number + 1), 0
            values, formulas = {}, []
            for cell in row.iterfind("c"):
                letters = cell.get("r", "").rstrip("0123456789")
                column = column_index_from_string(letters) if letters else column + 1
                if column > _MOST_COLUMNS:
                    raise ReadingLimit
                text = " ".join(self._value(cell).split())
                if (formula := cell.find("f")) is not None:
                    address = f"{get_column_letter(column)}{number}"
                    formulas.append(f"{address}={_formula(formula, address, shared)}")
                    if not text and cell.get("t") != "str":
                        text = _NOT_CALCULATED
                if text:
                    values[column] = text
            if values:
                hidden = " (hidden)" if row.get("hidden") in ("1", "true") else ""
                own = "\t".join(it for it in values.values() if it != _NOT_CALCULATED)
                yield Line(f"{number}{hidden}: {_cells(values)}", own)
            if formulas:
                yield Line(f"  formulas: {'  '.join(formulas)}", "")

    def _value(self, cell: Element) -> str:
        raw = cell.findtext("v") or ""
        match cell.get("t", "n"):
            case "inlineStr":
                return _string(cell)
            case "s" if raw:
                return self._strings[int(raw)]
            case "b" if raw:
                return "TRUE" if raw in ("1", "true") else "FALSE"
            case "n" if raw:
                with suppress(ValueError, OverflowError):
                    return self._number(float(raw), self._formats.get(cell.get("s", "0"), ""))
        return raw

    def _number(self, number: float, style: str) -> str:
        from openpyxl.styles.numbers import is_date_format, is_timedelta_format
        from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

        if style and is_date_format(style):
            epoch = MAC_EPOCH if self._is_1904 else WINDOWS_EPOCH
            return _moment(from_excel(number, epoch, is_timedelta_format(style)))
        if "%" in re.sub(r'"[^"]*"|\\.', "", style):
            return f"{number * 100:.15g}%"
        if re.fullmatch("00+", style) and number.is_integer():  # A postcode, or an account.
            return f"{number:0{len(style)}.0f}"
        return f"{number:.15g}"  # Excel's own precision, which hides binary rounding.


def _shared_strings(package: Package, main: str) -> list[str]:
    strings, room = [], _MOST_SHARED
    for part in package.linked(main, "sharedStrings"):
        for item in package.stream(part, "si"):
            strings.append(_string(item))
            if (room := room - len(strings[-1]) - 8) < 0:
                raise ReadingLimit
    return strings


def _number_formats(package: Package, main: str) -> dict[str, str]:
    """By the index of a cell's style."""
    from openpyxl.styles.numbers import BUILTIN_FORMATS

    codes = dict.fromkeys(_REGIONAL_DATES, "yyyy-mm-dd") | BUILTIN_FORMATS
    used: list[int] = []
    for part in package.linked(main, "styles"):
        for table in package.stream(part, "numFmts", "cellXfs"):
            if table.tag == "numFmts":
                codes |= {
                    int(it.get("numFmtId", 0)): it.get("formatCode", "")[:255] for it in table
                }
            else:
                used = [int(it.get("numFmtId", 0)) for it in table]
    return {str(index): codes.get(it, "") for index, it in enumerate(used) if it}


def _formula(element: Element, address: str, shared: dict[str, tuple[str, str]]) -> str:
    """One that was filled down is stored only in its first cell."""
    from openpyxl.formula.translate import Translator

    if element.get("t") != "shared":
        return element.text or ""
    origin, text = shared.setdefault(element.get("si", ""), (address, element.text or ""))
    try:
        return str(Translator(f"={text}", origin).translate_formula(address)).removeprefix("=")
    except Exception:  # Its errors share no base class.
        return f"(as in {origin})"


def _string(element: Element) -> str:
    """Without `rPh`, which says how Japanese is pronounced."""
    text = "".join(it.text or "" for it in descendants(element, "t", "rPh") if it.tag == "t")
    return re.sub(r"_x([0-9A-Fa-f]{4})_", lambda it: chr(int(it[1], 16)), text)


def _moment(moment: datetime | time | timedelta) -> str:
    if isinstance(moment, timedelta):
        minutes, seconds = divmod(round(abs(moment.total_seconds())), 60)
        return f"{'-' if moment.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(moment, time):
        return moment.isoformat("seconds")
    return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")


def _cells(values: dict[int, str]) -> str:
    from openpyxl.utils.cell import get_column_letter

    shown: list[str] = []
    last = 0
    for column, text in sorted(values.items()):
        if (gap := column - last - 1) > _LONGEST_GAP:
            shown.append(f"[column {get_column_letter(column)}] {text}")
        else:
            shown += [""] * gap + [text]
        last = column
    return " | ".join(shown)
