"""Stage every living frame with the champion model."""

import shlex
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from devtempo_assets.assets.cohorts import Cohort, group_of
from devtempo_assets.assets.embeddings import embeddings
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.frames import each_embryo, frame_inputs, parts_of, usable, vectors
from devtempo_assets.assets.model_embeddings import model_embeddings
from devtempo_assets.assets.models import champion_of, models
from devtempo_assets.assets.reuse import FIELD_INPUTS, unchanged_rows
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task, Verdict
from devtempo_assets.assets.training_ids import find_training_ids, select_field
from devtempo_assets.reports.previews import trajectory_plot
from devtempo_assets.storage.home import digest
from devtempo_assets.storage.registry import can_stage, load_model
from devtempo_assets.tables import EMBEDDINGS, TRAJECTORIES
from devtempo_models.analysis.frame_quality import DEAD, STRUCK
from devtempo_models.species import stage_names
from devtempo_models.staging.interface import Staging
from devtempo_models.staging.intervals import beyond_by_the_clock, interval_hpf
from devtempo_models.staging.limits import BEGINS_NO_CLIP

BEYOND = "Outside the reference's ages, or unlike any of them."
BEYOND_BY_CLOCK = (
    "By the clock it is outside the reference's ages, which a still cannot disprove. Extend the reference."
)


def plan(scope: Scope) -> list[Task]:
    if not scope.output(embeddings).n_rows(EMBEDDINGS) or scope.output(model_embeddings).failure:
        return []
    tasks = []
    for cohort in scope.output(embryos).facts.get("cohorts", ()):
        key, champion = repr(group_of(cohort)), champion_of(scope, *group_of(cohort))
        if waiting := _waiting(cohort, champion):
            tasks.append(Task(key, waiting, partial(_wait, waiting)))
        else:
            inputs = [frame_inputs(scope, model_embeddings, cohort["fields"]), cohort["lives"], champion]
            inputs += sorted(find_training_ids(scope, champion or {}).items())
            tasks.append(Task(key, inputs, partial(_stage, scope, cohort, champion or {}), cohort["n_embryos"]))
    return tasks


def _wait(reason: str, advance: Advance) -> Result:
    return Result(waiting=reason)


def _waiting(cohort: Cohort, champion: dict[str, Any] | None) -> str | None:
    if champion and not can_stage(champion):
        return f"Model {champion['version']} is from an earlier devtempo. Run its reference again, to make a new one."
    if champion:
        return None
    if cohort["has_reference"]:
        return "No model could be made from the reference yet. `devtempo status` shows its problems."
    species, reference_set, modality = group_of(cohort)
    option = "" if reference_set == "default" else f" --set {shlex.quote(f'reference_set={reference_set}')}"
    if modality == "points":
        species, option = f"{species} point-cloud", f"{option} --set modality=points"
    return (
        f"There is no {species} reference in reference set '{reference_set}' yet, so it has no stages; "
        "`epochs` need none. Run a recording "
        f"of normal embryos with: devtempo run FOLDER --set reference=true --set start_age_hpf=HOURS{option}"
    )


def _stage(scope: Scope, cohort: Cohort, champion: dict[str, Any], advance: Advance) -> Result:
    """Stages owe nothing to the start age or to other fields, so a field that is otherwise unchanged keeps its own."""
    timing, training_ids = scope.output(embryos).facts["timing"], find_training_ids(scope, champion)
    inputs = {
        part.key: digest(
            trajectories.code_version,
            part.files,
            timing[part.key],
            champion,
            *sorted(select_field(training_ids, scope.partition, part.key).items()),
        )
        for part in parts_of(scope, model_embeddings, cohort["fields"])
    }
    rows, changed = unchanged_rows(scope, trajectories, inputs)
    advance(rows["embryo_id"].nunique())
    if changed:
        rows = pd.concat([rows, _stage_anew(scope, changed, champion, advance)], ignore_index=True)
    start_age_hpf = scope.read(embryos, ["embryo_id", "start_age_hpf"]).set_index("embryo_id")["start_age_hpf"]
    rows = rows.assign(age_hpf=rows["embryo_id"].map(start_age_hpf) + rows["elapsed_h"])
    # Whether a still is staged does depend on its age.
    stills = scope.read(embryos, ["embryo_id", "field"]).merge(rows.loc[rows["as_still"].astype(bool), ["embryo_id"]])
    inputs = {field: inputs[field] for field in sorted(inputs.keys() - set(stills["field"]))}
    return Result({TRAJECTORIES: rows}, {FIELD_INPUTS: inputs})


def _stage_anew(scope: Scope, fields: set[str], champion: dict[str, Any], advance: Advance) -> pd.DataFrame:
    model = load_model(scope.ledger.home, champion)
    staged, training_ids = [], find_training_ids(scope, champion)
    for embryo_id, frames in each_embryo(scope, model_embeddings, fields):
        own, training_id = usable(frames), training_ids.get(embryo_id, embryo_id)
        staging = (
            model.stage(training_id, own["elapsed_h"].to_numpy(), vectors(own)) if len(own) else Staging.none(0, None)
        )
        rows = _rows(
            frames[["frame", "elapsed_h", "age_hpf", "unstaged_reason"]],
            staging,
            (champion["first_age_hpf"], champion["last_age_hpf"]),
        )
        staged.append(rows.assign(embryo_id=embryo_id, in_sample=model.in_sample(training_id)))
        advance(1)
    rows = pd.concat(staged, ignore_index=True).assign(experiment=scope.partition, model_version=champion["version"])
    reference_c = champion["reference_temperature_c"]
    rows["stage_name"] = stage_names(
        champion["species"], rows["stage_hpf"].to_numpy(), reference_temperature_c=reference_c
    )
    return rows


def _rows(frames: pd.DataFrame, staging: Staging, ages_hpf: tuple[float, float]) -> pd.DataFrame:
    living, skipped = usable(frames), frames.dropna(subset="unstaged_reason")
    low_hpf, high_hpf = interval_hpf(staging, ages_hpf)
    stages = {
        "stage_hpf": staging.stage_hpf,
        "stage_sd_h": staging.sd_h,
        "stage_low_hpf": low_hpf,
        "stage_high_hpf": high_hpf,
        "stage_unsmoothed_hpf": staging.unsmoothed_hpf,
    }
    unproven = beyond_by_the_clock(staging, living["age_hpf"].to_numpy(), ages_hpf)
    why = staging.misfit or np.where(staging.begins_no_clip, BEGINS_NO_CLIP, BEYOND)
    reasons = np.where(np.isnan(staging.stage_hpf), why, np.array(None))
    living = living.assign(
        **{name: np.where(unproven, np.nan, values) for name, values in stages.items()},
        weight=staging.weight,
        in_range=staging.in_range,
        unstaged_reason=np.where(unproven, BEYOND_BY_CLOCK, reasons),
    )
    return pd.concat([living, skipped.assign(weight=0.0, in_range=False)]).assign(as_still=staging.as_stills)


def most_living_frames_are_staged(scope: Scope) -> Verdict:
    """At least half of the living frames get a stage. Otherwise the reference may not suit this run."""
    rows = scope.read(trajectories, ["stage_hpf", "unstaged_reason"])
    n_living, n_staged = int((~rows["unstaged_reason"].isin([DEAD, STRUCK])).sum()), int(rows["stage_hpf"].count())
    return Verdict(n_staged >= n_living / 2, f"{n_staged} of {n_living} living frames are staged.")


def metadata(scope: Scope) -> dict[str, str | float]:
    rows = scope.read(trajectories)
    return {"model_version": int(rows["model_version"].iloc[0]), "trajectory_plot": trajectory_plot(rows)}


trajectories: Step = Step(
    TRAJECTORIES,
    code_version="3",
    plans=(plan,),
    after=(embryos, models, model_embeddings),
    checks=(most_living_frames_are_staged,),
    metadata=metadata,
)
