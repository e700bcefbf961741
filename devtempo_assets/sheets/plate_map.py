"""The plate map: sheet keys, and any other labels, for each well."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from devtempo_assets.sheets.sheet import WHOLE_RUN_KEYS, Sheet
from devtempo_assets.sheets.table import (
    NO_VALUE,
    SPREADSHEET_ERROR,
    SYNONYMS,
    Table,
    columns_of,
    name_among,
    read_tables,
    refuse_near_misses,
    split_dose,
    words_of,
)
from devtempo_models.errors import InputError
from devtempo_models.formats.wells import parse_well

PLATE_MAP_FILE = re.compile(r"plate[ _-]?map(\.(csv|tsv|txt|xls[xmb]?|ods|numbers))+", re.IGNORECASE)
MAX_PLACES = 20_000
_PLACES = {
    "well": r"wells?(_?(id|name|position|pos|label|no|number))?",
    "field": r"(field|position|file_?name|file)(_id|_name)?",
    "row": r"(well_)?row",
    "column": r"(well_)?col(umn)?",
}
_SYNONYMS = {
    **SYNONYMS,
    "start_age_hpf": r"(start(ing)?_age|age_at_start)(_h|_hpf|_hours)?|age_hpf",
    "frame_interval_min": r"(frame_)?interval_min(s|utes)?",
    "control": "is_control|ctrl",
    "reference": "is_reference",
    "notes": "note|comments?|remarks?",
}
_HEADINGS = {**{key: key for key in Sheet.model_fields}, **_PLACES}
_HEADINGS |= {key: f"{key}|{pattern}" for key, pattern in _SYNONYMS.items()}
_DITTO = ('"', "''", "\N{DITTO MARK}")
# Here NA or - may be what the lab calls something.
_LABEL_KEYS = ("condition", "clutch", "genotype", "compound", "notes")


def place_of(text: str) -> str:
    """A well or a field, spelt so that it can be compared."""
    return parse_well(text) or re.sub(
        r"(\.ome)?\.(tiff?|nd2|czi|lif|zarr|avi|mp4|mov|mkv|csv|tsv|txt|parquet)$", "", text.casefold()
    )


def find_place(places: Collection[str], field: str, well: str | None) -> str | None:
    """A field's row: by its own name, by the name of its position within a file, or by its well."""
    words = field.split("_")
    # The f2 of B03_f2 is no well.
    endings = (ending for start in range(1, len(words)) if not parse_well(ending := "_".join(words[start:])))
    return next((name for name in (place_of(field), *map(place_of, endings), well) if name in places), None)


def read_plate_map(path: Path) -> dict[str, dict[str, str]]:
    """For each well or field, its values as typed. Sheet keys have their own names, and blank cells are left out."""
    places: dict[str, dict[str, str]] = {}
    tables = read_tables(path, _heading, _names_a_place)
    for table in tables:
        for where, place, values in _rows(_joined(table), path):
            known = places.setdefault(place, {})
            for key, value in values.items():
                if known.setdefault(key, value) != value:
                    raise InputError(
                        f"{where}: {place} has both {known[key]!r} and {value!r} as `{key}`. "
                        "Give each well once, for this plate only.",
                        path,
                    )
            if len(places) > MAX_PLACES:
                raise InputError(f"it has more than {MAX_PLACES:,} wells. Keep those of this plate.", path)
    if not tables:
        raise InputError(
            "it has no column called `well` beside others, and no grid with numbers along the top and letters "
            "down the side. Add that header.",
            path,
        )
    if not any(places.values()):
        raise InputError("it has no values. Fill it in, or remove it.", path)
    _refuse_points_beside_commas({place: values["dose"] for place, values in places.items() if "dose" in values}, path)
    return places


def _refuse_points_beside_commas(doses: dict[str, str], path: Path) -> None:
    """Where 1,5 is one and a half, 1.000 is most likely a thousand."""
    if any(re.fullmatch(r"\d+,\d+", dose) for dose in doses.values()):
        for place, dose in doses.items():
            if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", dose):
                raise InputError(
                    f"{place}: `dose` {dose!r} could be a decimal or thousands. Leave out the point.", path
                )


def _heading(cell: str) -> str | None:
    return name_among(cell, _HEADINGS)


def _names_a_place(names: list[str | None]) -> bool:
    return "well" in names or "field" in names or ("row" in names and "column" in names)


def _rows(table: Table, path: Path) -> Iterator[tuple[str, str, dict[str, str]]]:
    columns = columns_of(table, _heading, path)
    keys = _keys(table, columns, path)
    fields = [cells[columns["field"]] for _, cells in table.rows] if "field" in columns else []
    # Beside a well, a field is most often only the number of a site in it.
    by_field = bool(fields) and (
        not _names_a_place([name for name in columns if name != "field"])
        or (len(set(fields)) == len(fields) and all(field and not field.isdigit() for field in fields))
    )
    for where, cells in table.rows:
        typed = {name: cells[index] for name, index in columns.items()}
        well = typed["well"] if "well" in typed else _row_letter(typed.get("row", "")) + typed.get("column", "")
        values: dict[str, str] = {"well": parse_well(well) or ""} if by_field else {}
        for index, key in keys.items():
            cell = cells[index]
            if key in Sheet.model_fields and (SPREADSHEET_ERROR.fullmatch(cell) or cell == "#N/A"):
                raise InputError(f"{where}: `{key}` is the spreadsheet error {cell}. Mend its formula.", path)
            if cell in _DITTO:
                raise InputError(f"{where}: `{key}` is a ditto mark. Write the value out.", path)
            if key in Sheet.model_fields and key not in _LABEL_KEYS and cell.lower() in NO_VALUE:
                continue
            if key == "dose":
                values |= split_dose(cell, table.header[index])
            elif cell:
                values[key] = "true" if key in ("control", "reference") and cell.lower() == "x" else cell
        values = {key: value for key, value in values.items() if value}
        if place := place_of(typed["field"] if by_field else well):
            yield where, place, values
        elif values:
            raise InputError(f"{where} has values but no well. Fill it in, or delete the row.", path)


def _row_letter(row: str) -> str:
    return chr(ord("A") + int(row) - 1) if row.isdecimal() and 1 <= int(row[:3]) <= 26 else row


def _joined(table: Table) -> Table:
    """`Group` beside `Treatment`, or `Strain` beside `Genotype`: the two together say which wells are alike."""
    for key in ("condition", "genotype"):
        indices = [index for index, cell in enumerate(table.header) if _heading(cell) == key]
        if len({words_of(table.header[index]) for index in indices}) == len(indices) > 1:
            header = [f"{cell} as typed" if index in indices else cell for index, cell in enumerate(table.header)]
            rows = [(at, [*cells, ", ".join(filter(None, (cells[i] for i in indices)))]) for at, cells in table.rows]
            table = table._replace(header=[*header, key], rows=rows)
    return table


def _keys(table: Table, columns: dict[str, int], path: Path) -> dict[int, str]:
    """The key of each column that holds values."""
    refuse_near_misses(table, _heading, Sheet.model_fields, path)
    known = {index: name for name, index in columns.items()}
    keys = {index: known.get(index, words_of(cell)) for index, cell in enumerate(table.header)}
    keys = {index: key for index, key in keys.items() if key and key not in _PLACES}
    if whole_run := set(keys.values()) & set(WHOLE_RUN_KEYS):
        raise InputError(f"`{whole_run.pop()}` cannot differ by well. Move it to experiment.yaml.", path)
    if table.is_grid and not set(keys.values()) & set(Sheet.model_fields):
        if len(keys) > 1:
            names = ", ".join(table.header[1:])
            raise InputError(f"none of its grids ({names}) is named for a key. Call the main one `condition`.", path)
        # A lone grid shows what was done to each well, whatever its title.
        return dict.fromkeys(keys, "condition")
    return keys
