"""A sheet of a workbook as CSV, so that titles, units and totals are found as they are in text."""

import csv
import datetime
import io
import zipfile
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any

import python_calamine

from gemcore.tables.blocks import Fault, check_width
from gemcore.tables.layout import LAYOUT_LINES
from gemcore.tables.spelling import fold, listed, shown, typed_text, without_unit

MAX_BYTES = 500_000_000
MAX_CELLS = 20_000_000

_TOO_LARGE = "which is the limit for a workbook; save the sheet as CSV"


def sheet_as_csv(
    file: Any, name: str | None, expected: Collection[str], note: Callable[[str], None]
) -> io.BytesIO:
    """Each row is one line, so a line's number is the row's."""
    _check_size(file)
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(file)
        sheet = _named_sheet(book, name) if name else _likeliest_sheet(book, expected, note)
        saved = io.TextIOWrapper(io.BytesIO(), "utf-8", "replace", newline="")
        csv.writer(saved, lineterminator="\n").writerows(_rows(sheet))
    except python_calamine.CalamineError as error:
        raise Fault(f"the workbook cannot be read ({error})") from error
    saved.seek(0)
    return saved.detach()


def _check_size(file: Any) -> None:
    size = file.seek(0, io.SEEK_END)
    if zipfile.is_zipfile(file):
        size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
    file.seek(0)
    if size > MAX_BYTES:
        raise Fault(f"it unpacks to more than {MAX_BYTES // 10**6:,} MB, {_TOO_LARGE}")


def _load(book: Any, name: str) -> Any:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    check_width(sheet.width)
    if sheet.height * sheet.width > MAX_CELLS:
        raise Fault(f"the sheet {shown(name)} has more than {MAX_CELLS:,} cells, {_TOO_LARGE}")
    return sheet


def _named_sheet(book: Any, name: str) -> Any:
    for known in book.sheet_names:
        if fold(known) == fold(name):
            return _load(book, known)
    raise Fault(f"it has no sheet {shown(name)}. Its sheets are {listed(book.sheet_names)}")


def _likeliest_sheet(book: Any, expected: Collection[str], note: Callable[[str], None]) -> Any:
    """The first that shows the most of the expected names; with none of them, the largest."""
    wanted, filled, best, most = set(map(fold, expected)), [], None, (-1, 0)
    for about in book.sheets_metadata:
        shows = about.visible == python_calamine.SheetVisibleEnum.Visible
        if shows and about.typ == python_calamine.SheetTypeEnum.WorkSheet:
            sheet = _load(book, about.name)
            top = {fold(cell) for row in islice(_rows(sheet), LAYOUT_LINES) for cell in row}
            names = len(wanted & {*top, *map(without_unit, top)})
            merit = names, min(sheet.height, 10) if names else sheet.height * sheet.width
            if sheet.height:
                filled.append(about.name)
                best, most = (sheet, merit) if merit > most else (best, most)
    if best is None:
        raise Fault("it is empty")
    if others := [name for name in filled if name != best.name]:
        note(f"the sheet {shown(best.name)} is read, and not {listed(others, 5)} (--sheet)")
    return best


def _rows(sheet: Any) -> Iterator[list[str]]:
    if sheet.height:
        for row in sheet.iter_rows(preserve_errors=True):
            yield [typed_text(cell) if type(cell) is float else _text(cell) for cell in row]


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return " ".join(cell.splitlines())
    if isinstance(cell, python_calamine.CellError):
        return "#N/A"
    if isinstance(cell, datetime.timedelta):
        return typed_text(cell.total_seconds())
    return str(cell).upper()
