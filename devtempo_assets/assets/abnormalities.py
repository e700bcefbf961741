"""Compare each embryo with its batch: who strays and when, and how much the rest differ."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from devtempo_assets.assets.cohorts import batches_in, group_of
from devtempo_assets.assets.duplicates import duplicates, get_duplicates
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.exclusions import curation_of
from devtempo_assets.assets.frames import frame_inputs, vectors
from devtempo_assets.assets.model_embeddings import model_embeddings, staged_cohorts
from devtempo_assets.assets.similarities import embedded_frames, similarities
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task, Verdict
from devtempo_assets.assets.trajectories import trajectories
from devtempo_assets.reports.drawing import figure_row
from devtempo_assets.reports.likeness import batch_figure
from devtempo_assets.storage.registry import load_model
from devtempo_assets.tables import ABNORMALITIES, DEVIATIONS, FIGURES, VARIABILITY
from devtempo_models.analysis.batches import Course
from devtempo_models.analysis.deviation import MIN_BATCH, ROUTES, Deviations, deviations, frame_scores, variability
from devtempo_models.analysis.frame_quality import STRUCK
from devtempo_models.staging.trained import TrainedModel

_MAX_FIGURES = 4
_POINTS = "Point clouds are not assessed: their recordings seldom begin at one stage."
_DUPLICATE = "It is a copy of another recording of its study."
_TOO_FEW = (
    f"It needs {MIN_BATCH - 1} other embryos of its run, age and treatment, alive beside it for a sixteenth of the "
    "reference's span."
)


def plan(scope: Scope) -> list[Task]:
    tasks = []
    for cohort, champion in staged_cohorts(scope):
        batches = batches_in(scope.output(embryos).facts, cohort)
        inputs = [frame_inputs(scope, model_embeddings, cohort["fields"]), batches, trajectories.code_version]
        inputs += [curation_of(scope), *sorted(_find_redundant_ids(scope))]
        tasks.append(Task(repr(group_of(cohort)), inputs, partial(_assess, scope, champion, batches)))
    return tasks


def _find_redundant_ids(scope: Scope) -> set[str]:
    """Return the embryos that their study does not count. A copy in a batch would shrink its spread."""
    return set(get_duplicates(scope, "study"))


def _assess(scope: Scope, champion: dict[str, Any], batches: dict[str, list[str]], advance: Advance) -> Result:
    model = load_model(scope.ledger.home, champion)
    courses, owners = _courses(scope, model, champion["version"]), scope.read(embryos)
    redundant_ids = _find_redundant_ids(scope)
    courses = {
        i: courses[i] for i in owners.query("not excluded")["embryo_id"] if i in courses and i not in redundant_ids
    }
    overruled = {i: own["abnormal"] for i, own in curation_of(scope).items() if "abnormal" in own}
    unit_h, is_points = model.anchors.unit_h, champion.get("modality") == "points"
    calls, scores, spreads = [], [], []
    figures: list[dict[str, Any]] = []
    for batch, fields in sorted(batches.items(), key=lambda pair: -len(pair[1])):
        ids = owners.loc[owners["field"].isin(fields), "embryo_id"]
        rows, own = pd.DataFrame({"embryo_id": ids, "batch": batch}), [courses[i] for i in ids if i in courses]
        if len(own) > 1 and not is_points:
            rows = rows.merge(_calls(found := deviations(own, unit_h), model), how="left")
            flagged = set(rows.dropna(subset="first_deviation_elapsed_h")["embryo_id"])
            flagged = {i for i in ids if overruled.get(i, i in flagged)}
            normal = [course for course in own if course.embryo_id not in flagged] or own
            scores.append(frame_scores(found))
            spreads.append(variability(deviations(normal, unit_h) if flagged else found).assign(batch=batch))
            if len(figures) < _MAX_FIGURES and rows["abnormal"].notna().any():
                figure = batch_figure(scores[-1], spreads[-1], flagged, model.limits)
                figures.append(figure_row(scope.partition, f"batch-{batch}", figure))
        calls.append(rows)
    rows = pd.concat(calls).reindex(columns=ABNORMALITIES.schema.names)
    rows["abnormal"] = [overruled.get(i, call) for i, call in zip(rows["embryo_id"], rows["abnormal"], strict=True)]
    rows["first_deviation_elapsed_h"] = rows["first_deviation_elapsed_h"].where(rows["abnormal"].eq(True))
    is_excluded = rows["embryo_id"].isin(owners.query("excluded")["embryo_id"])
    reasons = np.where(is_excluded, STRUCK, _POINTS if is_points else _TOO_FEW)
    reasons = np.where(rows["embryo_id"].isin(redundant_ids), _DUPLICATE, reasons)
    rows["unassessed_reason"] = np.where(rows["abnormal"].isna(), reasons, np.array(None))
    rows = rows.assign(**{f"{route}_limit": limit for route, limit in zip(ROUTES, model.limits, strict=True)})
    tables = {ABNORMALITIES: [rows], DEVIATIONS: scores, VARIABILITY: spreads}
    named = {"experiment": scope.partition, "model_version": champion["version"]}
    return Result({**{t: pd.concat(own).assign(**named) for t, own in tables.items() if own}, FIGURES: figures})


def _courses(scope: Scope, model: TrainedModel, version: int) -> dict[str, Course]:
    stages = scope.read(trajectories, ["embryo_id", "frame", "stage_hpf", "in_range"])
    stages["stage_hpf"] = stages["stage_hpf"].where(stages["in_range"])
    frames = embedded_frames(scope, ["model_version"]).merge(stages, on=["embryo_id", "frame"])
    return {
        str(i): model.course(str(i), own["elapsed_h"].to_numpy(), vectors(own), own["stage_hpf"].to_numpy())
        for i, own in frames[frames["model_version"] == version].groupby("embryo_id")
    }


def _calls(found: Deviations, model: TrainedModel) -> pd.DataFrame:
    first_h, rows = found.first_beyond_h(model.limits), pd.DataFrame({"embryo_id": found.embryo_ids})
    for route, peaks, times_h in zip(ROUTES, found.peaks, first_h, strict=True):
        rows[f"{route}_peak"], rows[f"{route}_elapsed_h"] = peaks, times_h
    abnormal = pd.Series(np.isfinite(first_h).any(axis=0), dtype=object).where(np.isfinite(found.peaks).sum(axis=0) > 0)
    return rows.assign(abnormal=abnormal, first_deviation_elapsed_h=np.fmin.reduce(first_h))


def assessed_embryos(scope: Scope) -> pd.DataFrame:
    """The rows of `embryos`, with their batch and call. Those that were not assessed count as not abnormal."""
    calls = scope.read(abnormalities, ["embryo_id", "batch", "abnormal"])
    rows = scope.read(embryos).drop(columns="abnormal").merge(calls, on="embryo_id", how="left")
    return rows.assign(abnormal=rows["abnormal"].eq(True))


def few_embryos_are_abnormal(scope: Scope) -> Verdict:
    """At most a quarter are. Beyond that, a batch may mix treatments that the plate map does not tell apart."""
    calls = scope.read(abnormalities, ["abnormal"])["abnormal"].dropna().astype(bool)
    return Verdict(bool(calls.sum() <= len(calls) / 4), f"{calls.sum()} of {len(calls)} assessed embryos are abnormal.")


abnormalities: Step = Step(
    ABNORMALITIES,
    code_version="1",
    plans=(plan,),
    after=(embryos, duplicates, trajectories, similarities),
    side_tables=(DEVIATIONS, VARIABILITY, FIGURES),
    checks=(few_embryos_are_abnormal,),
    sets_aside=False,
)
