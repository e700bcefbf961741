"""Align each run of points, frame by frame, to the embryos of its reference."""

from functools import partial
from typing import Any

import pandas as pd

from devtempo_assets.assets.cohorts import Cohort, group_of
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.finders import found_by_field
from devtempo_assets.assets.frames import vectors
from devtempo_assets.assets.model_embeddings import model_embeddings, staged_cohorts
from devtempo_assets.assets.reference import Reference, references
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task
from devtempo_assets.assets.trajectories import trajectories
from devtempo_assets.reports.clouds import alignment_figure, code_figure, reconstruction_figure
from devtempo_assets.reports.drawing import figure_row
from devtempo_assets.storage.experiments import experiment_ids
from devtempo_assets.storage.pixels import clouds_of
from devtempo_assets.storage.registry import load_model
from devtempo_assets.tables import ALIGNMENTS, FIGURES
from devtempo_models.analysis.correspondence import corresponding
from devtempo_models.staging.point_interface import Reconstructs

MAX_REFERENCE_EMBRYOS = 24
_COLUMNS = ["experiment", "embryo_id", "frame", "elapsed_h", "stage_hpf", "model_version"]


def plan(scope: Scope) -> list[Task]:
    members = [Scope(scope.ledger, experiment) for experiment in experiment_ids(scope.ledger.home)]
    staged = [(m, *own) for m in members for own in staged_cohorts(m) if own[0].get("modality") == "points"]
    known = {(own.species, own.reference_set, own.modality): own for own in references(scope.ledger)} if staged else {}
    tasks = []
    for member, cohort, champion in staged:
        reference = known.get(group_of(cohort))
        shares = [(member, cohort), *(reference.shares if reference else ())]
        inputs = [(own.output(trajectories).version, c["fields"], c["lives"]) for own, c in shares]
        compute = partial(_align, member, cohort, champion, reference)
        tasks.append(Task(repr((member.partition, *group_of(cohort))), inputs, compute))
    return tasks


def _staged(member: Scope, cohort: Cohort, version: int) -> pd.DataFrame:
    owners, rows = member.read(embryos, ["embryo_id", "field"]), member.read(trajectories, _COLUMNS).dropna()
    is_own = rows["embryo_id"].isin(owners.loc[owners["field"].isin(cohort["fields"]), "embryo_id"])
    return rows[is_own & (rows["model_version"] == version)]


def _align(
    member: Scope, cohort: Cohort, champion: dict[str, Any], reference: Reference | None, advance: Advance
) -> Result:
    if (frames := _staged(member, cohort, version := champion["version"])).empty:
        return Result()
    figures = _model_figures(member, champion, frames)
    shares = reference.shares if reference else []
    ids = set(reference.embryo_ids() if reference else ())
    targets = [pair for share in shares for pair in _staged(*share, version).groupby("embryo_id") if pair[0] in ids]
    found = [
        corresponding(frames, own).assign(reference_embryo_id=str(i)) for i, own in targets[:MAX_REFERENCE_EMBRYOS]
    ]
    if found and len(widest := max(found, key=len)):
        figures["alignment"] = alignment_figure(widest)
    rows = [figure_row(member.partition, f"{name}-model-{version}", figure) for name, figure in figures.items()]
    return Result({ALIGNMENTS: pd.concat(found) if found else [], FIGURES: rows})


def _model_figures(member: Scope, champion: dict[str, Any], frames: pd.DataFrame) -> dict[str, Any]:
    codes = frames.merge(member.read(model_embeddings, ["embryo_id", "frame", "embedding"]))
    figures = {"codes": code_figure(vectors(codes), codes)} if len(codes) > 9 else {}
    model = load_model(member.ledger.home, champion).fits[0]
    if isinstance(model, Reconstructs):
        first = frames[["embryo_id"]][:1].merge(member.read(embryos, ["embryo_id", "field"])).iloc[0]
        clouds = clouds_of(member.ledger, found_by_field(member)[first["field"]])
        shown = sorted({len(clouds) // 8, len(clouds) // 2, len(clouds) - 1})
        pairs = {frame: model.reconstruction(clouds[frame]) for frame in shown}
        figures["reconstructions"] = reconstruction_figure(first["embryo_id"], pairs)
    return figures


alignments = Step(
    ALIGNMENTS,
    code_version="1",
    plans=(plan,),
    after=(trajectories,),
    per_experiment=False,
    side_tables=(FIGURES,),
    sets_aside=False,
)
