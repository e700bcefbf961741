"""Find the tables in a file: under any title lines, on any worksheet, or drawn as grids."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from devtempo_assets.sheets.cells import MAX_TITLE_LINES, Page, read_pages
from devtempo_assets.sheets.grids import Grid, find_grids, numbered_columns
from devtempo_models.errors import InputError

NO_VALUE = ("", "na", "n/a", "nan", "#n/a", "null", "-", "\N{EN DASH}", "\N{EM DASH}")
SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
# How labs head the columns that plate maps and tables of rates share.
SYNONYMS = {
    "temperature_c": r"((incubation|rearing|water)_)?(temperature|temp)(_?(c|oc|degc|deg_c|celsius))?|t_(c|degc)",
    "genotype": "strain|population|line",
    "dose_unit": "(dose_|conc_|concentration_)?units?",
    "condition": "treatment|group",
    "compound": "drug|chemical",
}
_SUMMARIES = ("total", "totals", "sum", "mean", "average")
_DOSE = re.compile(r"(?:(?:drug|compound)[ _])?(?:dose|conc|concentration)[\s._(\[]*(?:in )?(.*?)[)\]]?", re.IGNORECASE)
_DOSE_UNIT = r"[munpµμ]?M|[munpµμ]?(?:g|mol) ?[/_] ?[mukµμ]?[lg]|%(?: ?[vw]/v)?|pp[mb]|x|Gy"
_DOSE_CELL = re.compile(rf"(.*\d)\s*({_DOSE_UNIT})", re.IGNORECASE)

Heading = Callable[[str], str | None]


class Table(NamedTuple):
    name: str
    header_at: str
    header: list[str]
    # Where each row is, for messages, and its cells, as many as the header has.
    rows: list[tuple[str, list[str]]]
    is_grid: bool = False


def words_of(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.lower().replace("º", "").replace("℃", "c")).strip("_")


def name_among(cell: str, patterns: Mapping[str, str]) -> str | None:
    """The name whose pattern fits a heading, which may be a plural or end in `id` or `name`."""
    words = words_of(cell).replace("fertilized", "fertilised")
    for spelling in (words, re.sub(r"(s|_id|_name|_no|_number|_map|_layout)$", "", words)):
        if name := next((name for name, pattern in patterns.items() if re.fullmatch(pattern, spelling)), None):
            return name
    return "dose" if dose_unit_in(cell) is not None else None


def refuse_near_misses(table: Table, heading: Heading, names: Collection[str], path: Path) -> None:
    """Passed over, a misspelt `genotype` would pool what the lab kept apart."""
    absent = sorted(set(names) - set(map(heading, table.header)))
    for cell in table.header:
        if not heading(cell) and (close := difflib.get_close_matches(words_of(cell), absent, n=1, cutoff=0.8)):
            raise InputError(f"{table.header_at}: is {cell!r} meant to be `{close[0]}`? Rename it either way.", path)


def dose_unit_in(heading: str) -> str | None:
    """Of a heading such as `Dose (µM)`: the unit, or nothing for a bare `Dose`. None for other headings."""
    match = _DOSE.fullmatch(heading)
    return match[1] if match and re.fullmatch(f"({_DOSE_UNIT})?", match[1], re.IGNORECASE) else None


def split_dose(cell: str, heading: str) -> dict[str, str]:
    """The dose and, if its cell or heading has one, the unit."""
    amount, unit = match.groups() if (match := _DOSE_CELL.fullmatch(cell)) else (cell, dose_unit_in(heading))
    return {"dose": amount, **({"dose_unit": unit} if unit else {})}


def columns_of(table: Table, heading: Heading, path: Path) -> dict[str, int]:
    """Where each known column is. A column with the exact name wins over a synonym, but `rate` could be of anything."""
    found: dict[str, list[int]] = {}
    for index, cell in enumerate(table.header):
        if name := heading(cell):
            found.setdefault(name, []).append(index)
    for name, indices in found.items():
        if name != "rate":
            found[name] = [index for index in indices if words_of(table.header[index]) == name] or indices
        if len(found[name]) > 1:
            if table.is_grid:
                raise InputError(f"two grids could be `{name}`. Keep one plate, and name each grid's variable.", path)
            both = " and ".join(repr(table.header[index]) for index in found[name][:2])
            raise InputError(f"{table.header_at}: two columns, {both}, could be `{name}`. Rename one.", path)
    return {name: indices[0] for name, indices in found.items()}


def read_tables(path: Path, heading: Heading, suffices: Callable[[list[str | None]], bool]) -> list[Table]:
    """`heading` gives the known name of a header cell, and `suffices` says whether those of a row make a header."""

    def is_header(cells: list[str], delimiter: str = "") -> bool:
        names = [heading(cell) if cell else None for cell in cells]
        # With spaces as separators, a title such as "Rate by temperature" would pass for a header.
        return suffices(names) and len(set(cells) - {""}) > 1 and not (delimiter == " " and None in names)

    def starts_table(cells: list[str], delimiter: str) -> bool:
        return is_header(cells, delimiter) or (delimiter != " " and _tops_a_grid(cells))

    tables, grids = [], []
    for page in read_pages(path, starts_table):
        heads = enumerate(cells for _, cells in page.rows[:MAX_TITLE_LINES])
        tops = [(cells[0].startswith("#"), i) for i, cells in heads if is_header(cells) and not _tops_a_grid(cells)]
        top = min(tops)[1] if tops else None
        if top is not None:
            tables.append(_long_table(page, top, is_header, path))
            continue
        try:
            grids += find_grids(page)
        except ValueError as error:
            raise InputError(f"{f'sheet {page.name!r}: ' if page.name else ''}{error}.", path) from None
    return [_one_spelling(table) for table in tables + ([_grid_table(grids, heading)] if grids else [])]


def _one_spelling(table: Table) -> Table:
    """DMSO, dmso and `DMSO.` in one column are one group, under the most common spelling."""
    spellings = []
    for column in zip(*(cells for _, cells in table.rows), strict=True):
        usual: dict[str, str] = {}
        spellings.append({text: usual.setdefault(_folded(text), text) for text, _ in Counter(column).most_common()})
    rows = [(where, [own[cell] for own, cell in zip(spellings, cells, strict=True)]) for where, cells in table.rows]
    return table._replace(rows=rows)


def _folded(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).removesuffix(".") or text
    # Letter case is what tells the genotypes AA, Aa and aa apart.
    return plain if re.fullmatch(r"(?i)[a-z]|(([a-z])/?\2[ ;]?)+", plain) else plain.casefold()


def _tops_a_grid(cells: list[str]) -> bool:
    filled = list(filter(None, cells))
    letters = "".join(filled[1:] if filled and len(filled[0]) > 1 else filled).upper()
    return any(numbered_columns(cells)) or (len(letters) > 2 and "ABCDEFGHIJKLMNOP".startswith(letters))


def _long_table(page: Page, top: int, is_header: Callable[[list[str]], bool], path: Path) -> Table:
    header = page.rows[top][1]
    rows: list[tuple[str, list[str]]] = []
    for number, cells in page.rows[top + 1 :]:
        # A spreadsheet's errors, such as #DIV/0!, and labels such as #3, are not comments.
        is_comment = cells and re.match(r"#(?!N/A$|[A-Z/0]+[!?]$|\d)", cells[0])
        repeats = not is_comment and not re.search(r"\d", "".join(cells)) and is_header(cells)
        has_title = rows and len(set(rows[-1][1]) - {""}) == 1
        if repeats and (has_title or list(map(words_of, cells[: len(header)])) != list(map(words_of, header))):
            mend = "Put each on a worksheet of its own, or make one table with a column for the title."
            raise InputError(f"{page.where(number)} starts a second table. {mend}", path)
        if not any(cells) or is_comment or repeats or cells == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{page.where(number)}: it has more cells than the header. "
                "With decimal commas, separate columns by semicolons.",
                path,
            )
        rows.append((page.where(number), [*cells, *[""] * len(header)][: len(header)]))
    labels = [next(filter(None, cells)).lower().rstrip(":") for _, cells in rows]
    if len(rows) > 1 and labels[-1] in _SUMMARIES and labels.count(labels[-1]) == 1:
        rows.pop()
    return Table(page.name, page.where(page.rows[top][0]), header, rows)


def _grid_table(grids: list[Grid], heading: Heading) -> Table:
    wells = sorted({well for grid in grids for well, value in grid.values.items() if value})
    rows = [(f"well {well}", [well, *(grid.values.get(well, "") for grid in grids)]) for well in wells]
    return Table("", "its grids", ["well", *(grid.variable(heading) for grid in grids)], rows, is_grid=True)
