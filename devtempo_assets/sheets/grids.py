"""Plates drawn as grids: column numbers along the top, row letters down the side."""

import re
from collections.abc import Callable, Iterator
from itertools import takewhile, zip_longest
from typing import NamedTuple

from devtempo_assets.sheets.cells import Page
from devtempo_models.formats.wells import well_name

_NO_NAME = re.compile(
    r"(sheet|tabelle|feuil|hoja|plate|layout|plate ?map|wells?|rows?(.?col\w*)?|col\w*|\W*) ?\d*", re.I
)
_NUMBER = re.compile(r"\d{1,2}(\.0)?")
_MAX_ROWS = 2000


class Grid(NamedTuple):
    # Its corner cell, the title above it, and its worksheet's name if it has that to itself.
    names: list[str]
    values: dict[str, str]
    is_side: bool = False

    def variable(self, is_known: Callable[[str], object]) -> str:
        """A grid that nothing names is taken to hold conditions."""
        names = [name.rstrip(": ") for name in self.names if not _NO_NAME.fullmatch(name)]
        return next(filter(is_known, names), names[-1] if names else "condition")


def numbered_columns(cells: list[str]) -> Iterator[tuple[int, list[int]]]:
    """Each run of rising numbers, such as 1, 2, 3 or 2, 4, 6: where it starts, and its numbers."""
    numbers = [int(float(cell)) if _NUMBER.fullmatch(cell) else -9 for cell in cells]
    start = 0
    while start < len(numbers):
        end = start + 1
        while end < len(numbers) and 0 < numbers[end - 1] < numbers[end]:
            end += 1
        if end - start > 1:
            yield start, numbers[start:end]
        start = end


def find_grids(page: Page) -> list[Grid]:
    """Raises ValueError for a row that does not fit its grid."""
    rows = [cells for _, cells in page.rows[:_MAX_ROWS] if any(cells)]
    grids = _grids(rows) or _grids([list(column) for column in zip_longest(*rows, fillvalue="")])
    is_alone = sum(not grid.is_side for grid in grids) == 1
    return [grid._replace(names=[*grid.names, page.name]) if is_alone and not grid.is_side else grid for grid in grids]


def _grids(rows: list[list[str]]) -> list[Grid]:
    grids = []
    # A row of doses such as 1, 2, 3 looks like the top of another grid.
    taken: set[tuple[int, int]] = set()
    for top, header in enumerate(rows):
        for start, numbers in numbered_columns(header):
            # R writes no cell for the corner.
            side = max(start - 1, 0)
            body = _lettered(rows[top + 1 :], side)
            if not body or (top, side) in taken:
                continue
            values: dict[str, str] = {}
            for cells in body:
                inside = cells[side + 1 : side + 1 + len(numbers)]
                if len(cells) > max(len(header), side + 1 + len(numbers)) and any(cells[side + 1 + len(numbers) :]):
                    raise ValueError(f"row {cells[side]} has more cells than the grid has columns")
                if well_name(cells[side], numbers[0]) in values:
                    raise ValueError(f"a grid has row {cells[side]} twice")
                values |= {well_name(cells[side], n): cell for n, cell in zip_longest(numbers, inside, fillvalue="")}
            above = rows[top - 1][side : side + 1 + len(numbers)] if top and (top - 1, side) not in taken else []
            names = [*header[side:start], *list(filter(None, above))[:1]]
            if above and not above[0] and len(set(above) - {""}) > 1:
                raise ValueError("labels above a grid's column numbers are not read. Give them a grid of their own")
            grids.append(Grid(names, values))
            grids += _side_columns(header, body, side, start + len(numbers), numbers)
            taken |= {(top + offset, side) for offset in range(1, len(body) + 1)}
    return grids


def _side_columns(header: list[str], body: list[list[str]], side: int, end: int, numbers: list[int]) -> Iterator[Grid]:
    """Columns with a heading, right beside a grid, say something of each whole row."""
    for index in takewhile(lambda index: header[index], range(end, len(header))):
        cells = {row[side]: "".join(row[index : index + 1]) for row in body}
        # The row letters of the next grid.
        if all(letter == cell for letter, cell in cells.items()):
            return
        yield Grid([header[index]], {well_name(r, n): cell for r, cell in cells.items() for n in numbers}, is_side=True)


def _lettered(rows: list[list[str]], side: int) -> list[list[str]]:
    return list(takewhile(lambda cells: re.fullmatch("[A-Za-z]", "".join(cells[side : side + 1])), rows))
