"""Delimited text and Excel workbooks, as rows of text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable
from datetime import datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer

from devtempo_models.errors import InputError

MAX_TABLE_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 100_000_000
MAX_CELLS = 5_000_000
MAX_TITLE_LINES = 200
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
OTHER_WORKBOOK_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
# Two labels that look alike must be one condition.
_UNSEEN = re.compile(r"[\x00\ufeff\u200b]")
_NEVER_COMPUTED = re.compile(rb'<c r="\w+"(?: s="\d+")?><f>[^<]*</f><v ?(/>|></v>)')


class Page(NamedTuple):
    """A worksheet, or a text file (which has no name): each row's number and cells."""

    name: str
    rows: list[tuple[int, list[str]]]

    def where(self, number: int) -> str:
        return f"sheet {self.name!r}, row {number}" if self.name else f"line {number}"


def read_pages(path: Path, is_header: Callable[[list[str], str], bool]) -> list[Page]:
    """`is_header` takes a line's cells under some separator. The first line that passes shows the separator."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"a table may be at most {MAX_TABLE_BYTES:,} bytes. Keep only the columns needed.", path)
    if path.suffix.lower() in OTHER_WORKBOOK_SUFFIXES:
        raise InputError("this kind of workbook is not read. Save it as .xlsx or CSV.", path)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _worksheets(path)
    text = str(charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")
    try:
        # A comment may mention the columns, and yet NumPy writes its header as one.
        for line in sorted(islice(io.StringIO(text, newline=None), MAX_TITLE_LINES), key=lambda line: line[0] == "#"):
            for delimiter in ",;\t| ":
                if is_header(_tidy(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))), delimiter):
                    return [Page("", _lines(text, delimiter, path))]
    except csv.Error as error:
        raise InputError(f"it is not a table ({error}). Save it as CSV.", path) from error
    return []


def _lines(text: str, delimiter: str, path: Path) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text + "\n\n", newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, cells) for cells in reader]
    # A quote that never closes swallows every later line, the empty one that was added included.
    if rows[-1][1]:
        raise InputError(f"line {rows[-2][0] + 1 if len(rows) > 1 else 1} opens a quote that never closes.", path)
    return [(number, _tidy(cells)) for number, cells in rows]


def _tidy(cells: list[str]) -> list[str]:
    return [" ".join(_UNSEEN.sub("", cell).split()) if cell else "" for cell in cells]


def _worksheets(path: Path) -> list[Page]:
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(content) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > MAX_UNPACKED_BYTES:
                raise InputError(f"it unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Keep only the sheets needed.", path)
            if any(_NEVER_COMPUTED.search(archive.read(name)) for name in archive.namelist() if "sheets/" in name):
                raise InputError("it has formulas that were never computed. Open it in Excel, and save it.", path)
        # openpyxl warns of each Excel feature that it skips, none of which holds a value.
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(content, data_only=True)
    except InputError:
        raise
    except Exception as error:  # A damaged workbook can trip any part of the parser.
        raise InputError(f"it is not a whole Excel workbook ({error}). Save it again.", path) from error
    return [_page(sheet, path) for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


def _page(sheet: Any, path: Path) -> Page:
    if sheet.max_row * sheet.max_column > MAX_CELLS:
        raise InputError(f"sheet {sheet.title!r} spans over {MAX_CELLS:,} cells. Copy its table to a new sheet.", path)
    rows = [_tidy([_text(cell) for cell in row]) for row in sheet.iter_rows(min_row=1, min_col=1)]
    # A merged cell shows its value over every well that it covers.
    for merged in sheet.merged_cells.ranges:
        for row, column in merged.cells:
            rows[row - 1][column - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return Page(sheet.title, list(enumerate(rows, start=1)))


def _text(cell: Any) -> str:
    """As the cell shows it, but with every digit."""
    value = cell.value
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() and "h" not in cell.number_format.lower() else value)
    if isinstance(value, timedelta):
        return f"{value.total_seconds() / 3600:.15g} h"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if cell.number_format.endswith("%"):
        return f"{100 * value:.15g} %"
    return f"{value:.15g}".zfill(len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0)
