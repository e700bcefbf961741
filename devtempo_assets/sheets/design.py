"""All that the lab says about a run: a share's defaults, then the sheet, `--set`, and the plate map."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from devtempo_assets.sheets.plate_map import PLATE_MAP_FILE, read_plate_map
from devtempo_assets.sheets.sheet import SHEET_FILE, SHEET_NAME, Sheet, make_sheet, read_typed
from devtempo_models.errors import InputError

# Labs add a date or a number to the name, and passing over that file would pool wells that were treated differently.
_NEARLY_A_MAP = re.compile(
    r"(?![.~]|.*(template|example|blank|backup|_old\.)).*plate[ _-]?(map|layout).*\.(csv|tsv|xlsx?)", re.IGNORECASE
)


@dataclass(frozen=True)
class Design:
    sheet: Sheet
    sheet_file: Path | None = None
    plate_map_file: Path | None = None
    # For each well or field of the plate map: its values as typed, and the sheet that results.
    typed: dict[str, dict[str, str]] = field(default_factory=dict)
    by_place: dict[str, Sheet] = field(default_factory=dict)
    # `--set` keys for which every place has another value.
    overruled: list[str] = field(default_factory=list)


def is_typed_file(name: str) -> bool:
    # A folder can hold 70,000 images, which the first test is quick to pass over.
    patterns = (SHEET_FILE, PLATE_MAP_FILE, _NEARLY_A_MAP)
    return not name.endswith((".tif", ".jpg", ".png")) and any(pattern.fullmatch(name) for pattern in patterns)


def read_design(folder: Path, defaults: Mapping[str, str], overrides: Mapping[str, str]) -> Design:
    names = list(filter(is_typed_file, os.listdir(folder)))
    sheet_file = _only(folder, names, SHEET_FILE, "sheet")
    plate_map_file = _only(folder, names, PLATE_MAP_FILE, "plate map") or _only(
        folder, names, _NEARLY_A_MAP, "plate map"
    )
    source = sheet_file or folder / SHEET_NAME
    layers = [defaults, read_typed(sheet_file) if sheet_file else {}, overrides]
    if plate_map_file is None:
        return Design(make_sheet(*layers, source=source), sheet_file)
    typed = read_plate_map(plate_map_file)
    keys = {key for values in typed.values() for key in values}
    try:
        sheet = make_sheet(*layers, source=source)
    except InputError:
        # A reference may leave its start ages to the plate map. Wells that are not in it are then no reference.
        if not keys & {"start_age_hpf", "fertilised_at"}:
            raise
        sheet = make_sheet(*layers, {"reference": "false"}, source=source)
    by_place = {
        place: make_sheet(*layers, values, source=plate_map_file, where=f"{place}: ") for place, values in typed.items()
    }
    overruled = [
        key
        for key in sorted(overrides.keys() & keys)
        if all(getattr(own, key) != getattr(sheet, key) for own in by_place.values())
    ]
    return Design(sheet, sheet_file, plate_map_file, typed, by_place, overruled)


def restrict_reference(design: Design) -> tuple[Sheet, dict[str, Sheet]]:
    """Return `design.sheet` and `design.by_place` with a run-level `reference` restricted to the untreated wells.

    Those are the wells marked `control`; if there are none, those with dose 0; otherwise those with no compound.
    A `reference` cell in the plate map always takes precedence.
    """
    criteria: tuple[Callable[[Sheet], bool], ...] = (
        lambda sheet: sheet.control,
        lambda sheet: sheet.dose == 0,
        lambda sheet: sheet.compound is None and sheet.dose is None,
    )
    mapped = [sheet for place, sheet in design.by_place.items() if design.typed[place]]
    # A plate map may list only the treated wells, and leave the controls to the sheet.
    candidates = [*mapped, design.sheet] if design.sheet.control else mapped
    is_untreated = next((criterion for criterion in criteria if any(map(criterion, candidates))), None)
    if is_untreated is None:
        return design.sheet, design.by_place

    def restrict(sheet: Sheet) -> Sheet:
        return sheet.model_copy(update={"reference": sheet.reference and is_untreated(sheet)})

    return restrict(design.sheet), {
        place: sheet if "reference" in design.typed[place] else restrict(sheet)
        for place, sheet in design.by_place.items()
    }


def read_sheet_alone(folder: Path, defaults: Mapping[str, str], overrides: Mapping[str, str]) -> Design:
    """As much as can be used of a design that has a fault, so that its images can still be listed."""
    sheet_file = next((folder / name for name in os.listdir(folder) if SHEET_FILE.fullmatch(name)), None)
    for file in (sheet_file, None):
        with suppress(InputError, OSError):
            layers = [defaults, read_typed(file) if file else {}, overrides, {"reference": "false"}]
            return Design(make_sheet(*layers, source=folder), file)
    return Design(Sheet())


def _only(folder: Path, names: list[str], pattern: re.Pattern[str], kind: str) -> Path | None:
    found = sorted(filter(pattern.fullmatch, names))
    if len(found) > 1:
        raise InputError(f"there is also {found[1]}. Keep one {kind}.", folder / found[0])
    return folder / found[0] if found else None
