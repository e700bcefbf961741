"""What the lab says about an experiment, and about each of its wells."""

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from devtempo_assets.assets.step import Result, Scope, Step, Task
from devtempo_assets.sheets.design import Design, read_design, restrict_reference
from devtempo_assets.sheets.plate_map import find_place
from devtempo_assets.sheets.sheet import SHEET_NAME, Sheet
from devtempo_assets.storage.experiments import Experiment, load_experiment
from devtempo_assets.storage.home import digest
from devtempo_assets.tables import PLATE_MAP, SHEETS
from devtempo_models.errors import InputError
from devtempo_models.formats.boxes import box_files
from devtempo_models.formats.files import require_folder

Values = Mapping[str, Any]


def plan(scope: Scope) -> list[Task]:
    experiment = load_experiment(scope.ledger.home, scope.partition)
    require_folder(experiment.folder)
    design = read_design(experiment.folder, experiment.defaults, experiment.overrides)
    if missing := awaited_file(experiment, design):
        if scope.output(sheets).facts:
            raise InputError(f"{missing} is no longer in this folder. Put it back.", experiment.folder)
        waiting = f"Waiting for {missing} in its folder."
        return [Task("", waiting, lambda advance: Result(waiting=waiting))]
    cells = [
        {"experiment": experiment.id, "place": place, "key": key, "value": value}
        for place, typed in design.typed.items()
        for key, value in typed.items()
    ]
    facts = design_facts(design)
    stamp = cache(partial(_boxes_stamp, experiment.folder))
    for values in (facts, *facts.get("places", {}).values()):
        if values.get("boxes"):
            values["boxes_stamp"] = stamp(values["boxes"])
    result = Result({SHEETS: [{"experiment": experiment.id, **_values(design.sheet)}], PLATE_MAP: cells}, facts)
    return [Task("", [facts, cells], lambda advance: result)]


def _boxes_stamp(folder: Path, typed: str) -> str:
    """Changes when a file of boxes does. There can be one for each frame, so they are not read."""
    return digest([(file.name, (stat := file.stat()).st_size, stat.st_mtime_ns) for file in box_files(folder / typed)])


def awaited_file(experiment: Experiment, design: Design) -> str | None:
    """What a run in a watched folder still lacks."""
    if experiment.wait_for == "plate_map" and not design.plate_map_file:
        return "plate_map.csv or plate_map.xlsx"
    if experiment.wait_for == "sheet" and not (design.sheet_file or design.plate_map_file or experiment.overrides):
        return f"{SHEET_NAME} or a plate map"
    return None


def design_facts(design: Design) -> dict[str, Any]:
    """The sheet's values, with what each place of the plate map changes in them."""
    values = _values(design.sheet)
    if design.plate_map_file is None:
        return values
    sheet, sheets_by_place = restrict_reference(design)
    values = _values(sheet)
    places = {
        place: {key: value for key, value in _values(place_sheet).items() if value != values[key]}
        for place, place_sheet in sheets_by_place.items()
    }
    filled = {place: typed for place, typed in design.typed.items() if typed}
    labels = {key for typed in filled.values() for key in typed} - {*Sheet.model_fields, "well"}
    designs = {repr(places[place]) for place in filled}
    return {
        **values,
        "plate_map": design.plate_map_file.name,
        "places": places,
        "overruled": design.overruled,
        "filled_places": list(filled),
        "wells": {place: typed["well"] for place, typed in filled.items() if "well" in typed},
        # The lab's own columns that tell apart wells which the sheet keys do not.
        "labels": sorted(
            label for label in labels if len({(repr(places[p]), filled[p].get(label)) for p in filled}) > len(designs)
        ),
    }


def _values(sheet: Sheet) -> dict[str, Any]:
    low_c, high_c = sheet.arrhenius_range_c or (None, None)
    return {
        **sheet.model_dump(include=set(SHEETS.schema.names)),
        "channel": sheet.channel if isinstance(sheet.channel, int) else None,
        "channel_name": sheet.channel if isinstance(sheet.channel, str) else None,
        "start_age_hpf": sheet.age_at_first_frame_hpf,
        "arrhenius_min_c": low_c,
        "arrhenius_max_c": high_c,
    }


def values_of(facts: Values, field: str, well: str | None) -> dict[str, Any]:
    """The values that hold for a field, with its `place` in the plate map and its `well`."""
    places = facts.get("places", {})
    place = find_place(places, field, well)
    return {**facts, **places.get(place, {}), "place": place, "well": facts.get("wells", {}).get(place, well)}


def all_values(facts: Values) -> list[Values]:
    """The sheet's, and those of each place. None before a sheet was read."""
    return [facts, *({**facts, **own} for own in facts.get("places", {}).values())] if facts else []


def mismatches(facts: Values, imaged: Mapping[str, str | None], occupied: Mapping[str, str]) -> list[str]:
    """What the plate map and the images do not share. Takes each field's place, and names of fields that need one."""
    if "places" not in facts:
        return []
    reasons = []
    if unmatched := [place for place in facts["filled_places"] if place not in set(imaged.values())]:
        reasons.append(
            f"no images match {abbreviate_names(unmatched)}. Correct or delete those entries, or add their images."
        )
    if unmapped := sorted({name for field, name in occupied.items() if imaged[field] is None}):
        reasons.append(
            f"it says nothing of {abbreviate_names(unmapped)}, for which the sheet's values hold. Add those wells."
        )
    else:
        mend = "Edit the plate map, and forget that value with `--set {0}=`."
        reasons += [
            f"it gives every well its own `{k}`, so `--set` changed nothing. {mend.format(k)}"
            for k in facts["overruled"]
        ]
    return reasons


def abbreviate_names(names: list[str], most: int = 24) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


sheets: Step = Step(SHEETS, code_version="2", plans=(plan,), side_tables=(PLATE_MAP,), reads_outside=True)
