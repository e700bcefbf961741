"""`inspect`: what `run` would make of a folder, from names and headers alone."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from devtempo_assets.assets.cohorts import group_of
from devtempo_assets.assets.listing import Listed, list_experiment, read_options
from devtempo_assets.assets.sheets import Values, awaited_file, design_facts, mismatches, values_of
from devtempo_assets.cli.output import print_rows, print_section, say
from devtempo_assets.settings import Home
from devtempo_assets.sheets.design import Design, read_design, read_sheet_alone
from devtempo_assets.sheets.facility import read_settings
from devtempo_assets.sheets.sheet import Sheet
from devtempo_assets.storage.experiments import Experiment, experiment_ids, load_experiment, slug
from devtempo_assets.storage.ledger import WHOLE_HOME, Ledger
from devtempo_assets.tables import MODELS
from devtempo_models.analysis.temperature_log import describe_temperature_change, find_temperature_change
from devtempo_models.errors import InputError
from devtempo_models.formats.files import require_folder
from devtempo_models.formats.recording import Position, Recording
from devtempo_models.formats.selection import candidate_views, elapsed_origins_s

_SHOWN = {
    "field": "field",
    "well": "well",
    "format": "format",
    "frames": "n_frames",
    "interval (min)": "interval_min",
    "span (h)": "span_h",
    "clock": "clock_source",
    "µm/pixel": "pixel_size_um",
    "channel": "channel",
    "slice": "z_slice",
    "°C": "temperature_c",
    "condition": "condition",
}


def inspect_folder(home: Home, folder: Path, overrides: Mapping[str, str], output: str) -> int:
    report = _report(home, folder.resolve(), overrides)
    if output == "json":
        print(json.dumps(report))
    else:
        rows = [[field[key] for key in _SHOWN.values()] for field in report["fields"]]
        print_rows(list(_SHOWN) if output == "table" else list(_SHOWN.values()), rows, output)
    if output == "table":
        keys = [
            key if key in (*Sheet.model_fields, "well") else f"{key} (a label only)" for key in report["plate_map_keys"]
        ]
        plate_map = f"{report['plate_map']}, with {', '.join(keys)}" if keys else "none read"
        say(f"\nSheet: {report['sheet'] or 'none read'}. Plate map: {plate_map}.\n")
        print_section("Ignored", report["ignored"], "--format json lists")
        print_section("Problems", [f"{p['path']}: {p['reason']}" for p in report["problems"]], "--format json lists")
        print_section("Still missing", report["missing"], "--format json lists")
    return int(bool(report["problems"]))


def _report(home: Home, folder: Path, overrides: Mapping[str, str]) -> dict[str, Any]:
    require_folder(folder)
    experiment = _as_registered(home, folder, overrides)
    problems = []
    try:
        design = read_design(folder, experiment.defaults, experiment.overrides)
    except InputError as error:
        design = read_sheet_alone(folder, experiment.defaults, experiment.overrides)
        problems.append(error)
    sheet = design_facts(design)
    listed = list_experiment(folder, sheet, None)
    fields = _fields(listed, sheet)
    places = {field["field"]: field["place"] for field in fields}
    reasons = mismatches(sheet, places, {field["field"]: field["well"] or field["field"] for field in fields})
    problems += [*listed.problems, *(InputError(reason, design.plate_map_file) for reason in reasons)]
    problems += [
        InputError(describe_temperature_change(*range_c), folder)
        for range_c in sorted(set(filter(None, map(_find_logged_change, listed.recordings))))
    ]
    read = (design.sheet_file, design.plate_map_file)
    return {
        "folder": str(folder),
        "sheet": design.sheet_file and design.sheet_file.name,
        "plate_map": design.plate_map_file and design.plate_map_file.name,
        "plate_map_keys": sorted({key for values in design.typed.values() for key in values}),
        "fields": fields,
        "ignored": [
            str(p.relative_to(folder)) for p in (*listed.listing.ignored, *listed.listing.junk) if p not in read
        ],
        "problems": [{"path": error.path, "reason": error.reason} for error in problems],
        "missing": _missing(home, experiment, design, fields),
    }


def _as_registered(home: Home, folder: Path, overrides: Mapping[str, str]) -> Experiment:
    """The home is only read, and need not exist."""
    known = (load_experiment(home, name) for name in experiment_ids(home))
    new = Experiment(slug(folder.name), str(folder), folder).under(read_settings(home).watch_of(folder))
    found = next((experiment for experiment in known if experiment.folder == folder), new)
    return replace(found, overrides={key: value for key, value in {**found.overrides, **overrides}.items() if value})


def _fields(listed: Listed, sheet: Values) -> list[dict[str, Any]]:
    recordings = {recording.position.field: recording for recording in listed.recordings}
    origins_s = elapsed_origins_s(listed.recordings)
    return [_field(p, recordings.get(p.field), origins_s.get(p.field, 0), sheet) for p in listed.listing.positions]


def _field(position: Position, recording: Recording | None, origin_s: float, sheet: Values) -> dict[str, Any]:
    values = values_of(sheet, position.field, position.well)
    views = candidate_views(position, read_options(values)) if recording else {key[1:]: {} for key in position.planes}
    channels, slices = (sorted(set(axis)) for axis in zip(*views, strict=True))
    elapsed_h = [(frame.clock_s - origin_s) / 3600 for frame in recording.frames] if recording else []
    measured_c = [frame.temperature_c for frame in position.planes.values() if frame.temperature_c]
    if _find_logged_change(recording):
        values["temperature_c"] = None
    elif values["temperature_c"] is None and measured_c:
        values["temperature_c"] = median(measured_c)
    name = position.channel_names.get(channels[0])
    return {
        "field": position.field,
        "format": position.format.name,
        "n_frames": len(elapsed_h) or len({time for time, _, _ in position.planes}),
        "interval_min": 60 * float(np.median(np.diff(elapsed_h))) if len(elapsed_h) > 1 else None,
        "span_h": elapsed_h[-1] - elapsed_h[0] if elapsed_h else None,
        "clock_source": recording and recording.clock_source,
        "pixel_size_um": position.pixel_size_um,
        "channel": f"best of {len(channels)}" if len(channels) > 1 else f"{channels[0]} {name or ''}".strip(),
        "z_slice": f"sharpest of {len(slices)}" if len(slices) > 1 else str(slices[0]),
        **{key: values[key] for key in ("well", "place", "temperature_c", "start_age_hpf", "condition")},
        **{key: values[key] for key in ("species", "reference", "reference_set", "study", "control", "clutch")},
        **{key: values[key] for key in ("genotype", "compound", "dose", "dose_unit", "modality")},
        "elapsed_h": elapsed_h,
    }


def _find_logged_change(recording: Recording | None) -> tuple[float, float] | None:
    frames = recording.frames if recording else ()
    return find_temperature_change(np.array([frame.temperature_c for frame in frames], dtype=float))


def _missing(home: Home, experiment: Experiment, design: Design, fields: list[dict[str, Any]]) -> list[str]:
    missing = [f"{name}: its watched folder waits for it."] if (name := awaited_file(experiment, design)) else []
    if any(field["temperature_c"] is None for field in fields):
        missing.append("`temperature_c`: without it, the run is in no Arrhenius fit.")
    if any(field["start_age_hpf"] is None for field in fields):
        missing.append("`start_age_hpf`: without it, embryos have a tempo but no delay.")
    parts = Ledger(home).output(MODELS.name, WHOLE_HOME).parts
    covered = [
        *(row for part in parts for row in part.facts.get("champions", ())),
        *(f for f in fields if f["reference"]),
    ]
    for species, reference_set, _ in sorted(set(map(group_of, fields)) - set(map(group_of, covered))):
        missing.append(f"a {species} reference in reference set '{reference_set}': without one, nothing is staged.")
    return missing
