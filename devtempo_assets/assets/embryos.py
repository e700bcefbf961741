"""One row per embryo: where it is, what was done to it, and when it died."""

from collections import defaultdict
from functools import partial
from typing import Any

import pandas as pd

from devtempo_assets.assets.cohorts import batches_of, cohorts_of
from devtempo_assets.assets.exclusions import curation_of, exclusions
from devtempo_assets.assets.finders import FINDERS, finder
from devtempo_assets.assets.raw_images import raw_images, temperature_c
from devtempo_assets.assets.segments import segments
from devtempo_assets.assets.sheets import Values, abbreviate_names, mismatches, sheets, values_of
from devtempo_assets.assets.signatures import SIGNATURES, read_frame_hashes
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task, Verdict
from devtempo_assets.assets.viability import assess_embryos
from devtempo_assets.storage.home import digest
from devtempo_assets.storage.ledger import Problem
from devtempo_assets.tables import EMBRYOS, FIELDS
from devtempo_assets.tables.columns import DESIGN
from devtempo_models.analysis.duplicates import build_signature
from devtempo_models.analysis.plausibility import check_reference_ages
from devtempo_models.analysis.temperature_log import (
    describe_temperature_change,
    find_temperature_change,
    select_temperature_c,
)

_NONE_FOUND = (
    "no embryo was found. devtempo looks for round chorions in brightfield; "
    "if each field is one embryo's crop, set `cropped: true`. For other shapes, set `detector` or `boxes`."
)
_KEYS = ("place", "well", *(column.name for column in DESIGN))


def plan(scope: Scope) -> list[Task]:
    found = scope.output(step := finder(scope))
    if not any(part.facts.get("n_frames_read") for part in found.parts):
        return []
    if not found.n_rows(step.table):
        return [Task("", "none", lambda advance: Result(problems=[Problem("", _NONE_FOUND)]))]
    sheet = scope.output(sheets).facts
    inputs = [found.version, scope.output(raw_images).version, sheet, curation_of(scope)]
    return [Task("", inputs, partial(_embryos, scope, sheet))]


def _embryos(scope: Scope, sheet: Values, advance: Advance) -> Result:
    times = scope.read(raw_images, ["field", "frame", "elapsed_h"])
    rows, frozen = assess_embryos(scope, times, curation := curation_of(scope))
    designs, problems = _designs(scope, sheet)
    rows = rows.join(pd.DataFrame.from_dict(designs, orient="index"), on="field")
    # Only embryos with frozen frames gain a key, so that no other fingerprint changes.
    edits = curation | {
        str(embryo_id): {**curation.get(str(embryo_id), {}), "frozen": digest(numbers.tolist())}
        for embryo_id, numbers in frozen.groupby("embryo_id")["frame"]
    }
    deaths = _courses(rows, edits, ["struck_h", "frozen"])
    eligible = rows[[may_teach(curation.get(i, {})) for i in rows.index]]
    teachers = _courses(eligible, edits, ["struck_h", "frozen", "abnormal"])
    occupied = {field: designs[field] for field in deaths}
    shared = {key: {design[key] for design in occupied.values()} for key in ("study", "species", "temperature_c")}
    facts = {
        "cohorts": cohorts_of(designs, times, deaths),
        "references": cohorts_of({field: d for field, d in designs.items() if d["reference"]}, times, teachers),
        "timing": {f: digest(own.tolist(), deaths.get(str(f))) for f, own in times.groupby("field")["elapsed_h"]},
        "batches": batches_of(occupied),
        "studies": sorted(shared["study"]),
        "shared": {key: next(iter(values)) for key, values in shared.items() if len(values) == 1},
        SIGNATURES: {embryo_id: build_signature(hashes) for embryo_id, hashes in read_frame_hashes(scope).items()},
    }
    places = {field: design["place"] for field, design in designs.items()}
    reasons = mismatches(sheet, places, {field: design["well"] or field for field, design in occupied.items()})
    rows = rows.assign(excluded=[curation.get(i, {}).get("excluded", False) for i in rows.index])
    rows = rows.assign(experiment=scope.partition).reset_index()
    problems += [*_describe_frozen_frames(frozen), *(Problem(sheet["plate_map"], reason) for reason in reasons)]
    return Result({EMBRYOS: rows}, facts, problems)


def may_teach(curated: Values) -> bool:
    """Whether a model may learn from a reference embryo."""
    return not (curated.get("excluded") or curated.get("abnormal"))


def _courses(rows: pd.DataFrame, curation: Values, keys: list[str]) -> dict[str, dict[str, Any]]:
    """By field and embryo: its time of death, together with whichever of `keys` it has in `curation`."""
    courses: dict[str, dict[str, Any]] = {}
    for embryo_id, field, death_h in zip(rows.index, rows["field"], rows["death_elapsed_h"], strict=True):
        death_h = None if pd.isna(death_h) else death_h
        curated = {key: value for key, value in curation.get(embryo_id, {}).items() if key in keys}
        courses.setdefault(field, {})[embryo_id] = [death_h, curated] if curated else death_h
    return courses


def _designs(scope: Scope, sheet: Values) -> tuple[dict[str, dict[str, Any]], list[Problem]]:
    """Return each field's design, and a problem for each value that its frames' log or times contradict."""
    run_c, modality = temperature_c(scope, {}), "images" if finder(scope) is segments else "points"
    frames = scope.read(raw_images, ["field", "elapsed_h", "measured_temperature_c"])
    indices = frames.groupby("field").indices
    elapsed_h, logged_c = (frames[name].to_numpy(dtype=float) for name in ("elapsed_h", "measured_temperature_c"))
    designs, varying_c, fields_by_reason = {}, {}, defaultdict[str, list[str]](list)
    for field, well in scope.read(raw_images, ["field", "well"], table=FIELDS).itertuples(index=False):
        values = values_of(sheet, field, None if pd.isna(well) else well)
        # What was read holds, even if the sheet has changed since.
        design = designs[field] = {**{key: values[key] for key in _KEYS}, "modality": modality}
        design["temperature_c"] = values["temperature_c"]
        if range_c := find_temperature_change(logged_c[indices[field]]):
            varying_c[field] = range_c
            design |= {"temperature_c": None, "reference": False}
        elif values["temperature_c"] is None:
            design["temperature_c"] = select_temperature_c(logged_c[indices[field]], run_c)
        if design["reference"] and (
            reason := check_reference_ages(
                species=design["species"],
                start_age_hpf=design["start_age_hpf"],
                span_h=float(elapsed_h[indices[field]].max()),
                temperature_c=design["temperature_c"],
                has_chorion=modality == "images" and not (values.get("boxes") or values.get("detector")),
            )
        ):
            design["reference"] = False
            fields_by_reason[reason].append(field)
    if varying_c:
        lows_c, highs_c = zip(*varying_c.values(), strict=True)
        fields_by_reason[describe_temperature_change(min(lows_c), max(highs_c))] = list(varying_c)
    return designs, [
        Problem("", f"{abbreviate_names(fields)}: {reason}") for reason, fields in fields_by_reason.items()
    ]


def _describe_frozen_frames(frozen: pd.DataFrame) -> list[Problem]:
    if frozen.empty:
        return []
    reason = (
        f"{abbreviate_names(sorted(frozen['field'].unique()))}: {frozen['frame'].nunique()} time points between "
        f"{frozen['elapsed_h'].min():.2f} and {frozen['elapsed_h'].max():.2f} h repeat another frame exactly, so the "
        "camera or the export was frozen. They are not used. Export the run again, or exclude those times."
    )
    return [Problem("", reason)]


def most_embryos_survive(scope: Scope) -> Verdict:
    """At most half of the embryos die. Beyond that, the survivors may not be typical."""
    died = scope.read(embryos).query("not excluded")["death_elapsed_h"].notna()
    return Verdict(bool(died.sum() <= len(died) / 2), f"{died.sum()} of {len(died)} died.")


embryos: Step = Step(
    EMBRYOS,
    code_version="5",
    plans=(plan,),
    after=(sheets, raw_images, *FINDERS, exclusions),
    checks=(most_embryos_survive,),
    metadata=lambda scope: {"dead": int(scope.read(embryos)["death_elapsed_h"].count())},
)
