"""List an experiment's fields and frames. Images are decoded only to choose a channel or slice, once."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from devtempo_assets.assets.listing import Listed, format_of, list_experiment, names_digest, read_options
from devtempo_assets.assets.sheets import Values, all_values, sheets, values_of
from devtempo_assets.assets.step import Result, Scope, Step, Task, Verdict
from devtempo_assets.storage.experiments import Experiment, load_experiment
from devtempo_assets.storage.home import digest
from devtempo_assets.storage.ledger import Ledger, Problem
from devtempo_assets.storage.pixels import raw_frames
from devtempo_assets.tables import FIELDS, RAW_IMAGES
from devtempo_models.errors import InputError, UnreachableError, unreadable
from devtempo_models.formats.files import pixel_fingerprint
from devtempo_models.formats.points import POINTS
from devtempo_models.formats.recording import Frame, Position
from devtempo_models.formats.selection import elapsed_origins_s
from devtempo_models.formats.views import Samples, View, choose_view


def plan(scope: Scope) -> list[Task]:
    if not (sheet := scope.output(sheets).facts):
        return []
    last = scope.output(raw_images)
    look = partial(_look, scope, load_experiment(scope.ledger.home, scope.partition).folder, sheet)
    stands = last.complete and all(map(scope.ledger.has_files, last.parts)) and last.facts.get("asked") == _asked(sheet)
    if stands and not scope.look:
        return [Task("", last.facts["listing"], lambda advance: look())]
    result = look()
    return [Task("", result.facts["listing"], lambda advance: result)]


def _asked(sheet: Values) -> str:
    """All that a listing depends on, other than the files."""

    def how(values: Values) -> str:
        return repr([read_options(values), values["cropped"], format_of(values), values.get("file_pattern")])

    places = {
        place: own
        for place, changes in sheet.get("places", {}).items()
        if (own := how({**sheet, **changes})) != how(sheet)
    }
    # Whether tables of points may begin at different times depends on their start ages.
    ages = [(own["start_age_hpf"], own["reference"]) for own in all_values(sheet) if format_of(own) == POINTS.name]
    return digest(raw_images.code_version, how(sheet), places, sheet.get("wells", {}), *ages)


def _look(scope: Scope, folder: Path, sheet: Values) -> Result:
    views: dict[str, View] = {}
    names = names_digest(folder, sheet) if folder.is_dir() else None
    listed = list_experiment(folder, sheet, partial(_choose, scope.output(raw_images).facts.get("views", {}), views))
    field_rows, frame_rows = _rows(scope.partition, folder, sheet, listed)
    offline = next((problem for problem in listed.problems if isinstance(problem, UnreachableError)), None)
    if offline and set(scope.read(raw_images, table=FIELDS)["field"]) - {row["field"] for row in field_rows}:
        raise offline
    problems = [Problem.of(error, folder) for error in listed.problems]
    measured = pd.Series(frame_rows["measured_temperature_c"], dtype=float).dropna()
    facts = {
        "measured_temperature_c": round(float(measured.median()), 2) if len(measured) else None,
        "n_passed_over": len(listed.passed_over),
        "asked": _asked(sheet),
        "names": names,
        "views": views,
    }
    facts["listing"] = digest(facts, field_rows, frame_rows, [vars(problem) for problem in problems])
    return Result({RAW_IMAGES: pd.DataFrame(frame_rows), FIELDS: field_rows}, facts, problems)


def _choose(earlier: dict[str, View], views: dict[str, View], position: Position, samples: Samples) -> View:
    key = digest([(view, pixel_fingerprint(position.format, frames)) for view, frames in samples.items()])
    channel, z_slice = views[key] = earlier.get(key) or choose_view(position, samples)
    return channel, z_slice


def _rows(
    experiment: str, folder: Path, sheet: Values, listed: Listed
) -> tuple[list[dict[str, Any]], dict[str, list[Any]]]:
    origins_s = elapsed_origins_s(listed.recordings)
    field_rows: list[dict[str, Any]] = []
    frame_rows: dict[str, list[Any]] = {name: [] for name in RAW_IMAGES.schema.names}
    for recording in listed.recordings:
        position, frames = recording.position, recording.frames
        try:
            fingerprint = pixel_fingerprint(position.format, frames)
        except OSError as error:
            listed.problems.append(unreadable(error))
            continue
        values = values_of(sheet, position.field, position.well)
        place = {"experiment": experiment, "field": position.field, "well": values["well"]}
        field_rows.append(
            {
                **place,
                "format": position.format.name,
                "n_frames": len(frames),
                "clock_source": recording.clock_source,
                "channel": recording.channel,
                "z_slice": recording.z_slice,
                "pixel_size_um": position.pixel_size_um,
                "cropped": position.cropped or values["cropped"],
                "pixel_fingerprint": fingerprint,
            }
        )
        columns = {
            **{name: [value] * len(frames) for name, value in place.items()},
            "frame": range(len(frames)),
            "elapsed_h": [(frame.clock_s - origins_s[position.field]) / 3600 for frame in frames],
            "measured_temperature_c": [frame.temperature_c for frame in frames],
            "file": ["/".join(frame.path.parts[len(folder.parts) :]) for frame in frames],
            "plane": [frame.plane for frame in frames],
        }
        for name, column in columns.items():
            frame_rows[name] += column
    return field_rows, frame_rows


def frames_of(scope: Scope, folder: Path, field: dict[Any, Any]) -> list[Frame]:
    """Takes a row of `fields`."""
    listed = scope.ledger.read(RAW_IMAGES, scope.output(raw_images).parts, where=[("field", "=", field["field"])])
    return raw_frames(folder, listed)


def listed_fields(scope: Scope, *, points: bool) -> list[tuple[dict[Any, Any], Values]]:
    """The rows of `fields` of one modality, each with its sheet values."""
    sheet = scope.output(sheets).facts
    return [
        (field, values_of(sheet, field["field"], None if pd.isna(field["well"]) else field["well"]))
        for field in scope.read(raw_images, table=FIELDS).to_dict("records")
        if (field["format"] == POINTS.name) == points
    ]


def temperature_c(scope: Scope, values: Values) -> float | None:
    typed: float | None = values.get("temperature_c")
    return scope.output(raw_images).facts.get("measured_temperature_c") if typed is None else typed


def names_changed(ledger: Ledger, experiment: Experiment) -> bool:
    """A glance, which sees frames and fields that were added to the folder itself, but not replaced ones."""
    sheet = ledger.output(sheets.name, experiment.id).facts
    try:
        return names_digest(experiment.folder, sheet) != ledger.output(raw_images.name, experiment.id).facts.get(
            "names"
        )
    except OSError:
        return False


def has_moved(ledger: Ledger, experiment: Experiment, folder: Path) -> bool:
    """Whether a folder holds the images of an experiment whose own folder is gone."""
    scope = Scope(ledger, experiment.id)
    # Every experiment of an offline share is gone, and this spares listing the folder for each of them.
    if not any(
        (folder / file).exists() for file in scope.read(raw_images, ["field", "file"]).groupby("field")["file"].first()
    ):
        return False
    known = set(scope.read(raw_images, table=FIELDS)["pixel_fingerprint"])
    try:
        found: Any = _look(scope, folder, scope.output(sheets).facts).rows[FIELDS]
    except InputError:
        return False
    return bool(known & set(pd.DataFrame(found, columns=FIELDS.schema.names)["pixel_fingerprint"]))


def frames_are_evenly_spaced(scope: Scope) -> Verdict:
    """No gap between frames is over three times the usual interval."""
    gaps_min = 60 * scope.read(raw_images, ["field", "elapsed_h"]).groupby("field")["elapsed_h"].diff().dropna()
    if gaps_min.empty:
        return Verdict(False, "No field has two frames.")
    detail = f"Usually {gaps_min.median():.1f} min, at most {gaps_min.max():.1f} min."
    return Verdict(bool(gaps_min.max() <= 3.01 * gaps_min.median()), detail)


def metadata(scope: Scope) -> dict[str, str | float]:
    frames = scope.read(raw_images, ["field", "elapsed_h"])
    return {"fields": frames["field"].nunique(), "span_h": round(float(frames["elapsed_h"].max()), 2)}


raw_images: Step = Step(
    RAW_IMAGES,
    code_version="2",
    plans=(plan,),
    after=(sheets,),
    side_tables=(FIELDS,),
    checks=(frames_are_evenly_spaced,),
    metadata=metadata,
    reads_outside=True,
)
