"""Order the pictures whose times say nothing: stills, and the frames of a shuffled recording."""

from functools import partial
from typing import Any

import pandas as pd

from devtempo_assets.assets.cohorts import Cohort, group_of
from devtempo_assets.assets.embeddings import embeddings
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.frames import each_embryo, frame_inputs, usable, vectors
from devtempo_assets.assets.model_embeddings import model_embeddings, staged_cohorts
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task
from devtempo_assets.reports.drawing import figure_row
from devtempo_assets.reports.likeness import ordering_figure
from devtempo_assets.storage.registry import load_model
from devtempo_assets.tables import FIGURES, ORDERINGS
from devtempo_models.analysis import ordering
from devtempo_models.analysis.frame_quality import FAULTS, STRUCK
from devtempo_models.analysis.profiles import Anchors, standardised
from devtempo_models.arrays import FloatArray, IntArray
from devtempo_models.staging.limits import is_disordered

_STILLS = "stills"


def plan(scope: Scope) -> list[Task]:
    champions = {group_of(cohort): champion for cohort, champion in staged_cohorts(scope)}
    tasks = []
    for cohort in scope.output(embryos).facts.get("cohorts", ()):
        champion = champions.get(group_of(cohort))
        inputs = frame_inputs(scope, model_embeddings if champion else embeddings, cohort["fields"])
        tasks.append(Task(repr(group_of(cohort)), inputs, partial(_order, scope, cohort, champion)))
    return tasks


def _order(scope: Scope, cohort: Cohort, champion: dict[str, Any] | None, advance: Advance) -> Result:
    series, stills = {}, []
    for embryo_id, frames in each_embryo(scope, model_embeddings if champion else embeddings, cohort["fields"]):
        if len(frames) == 1:
            stills.append(usable(frames))
        # A shuffled recording can seem to die, since any frame may come first.
        elif len(frames) >= ordering.MIN_PICTURES and is_disordered(vectors(frames)):
            series[embryo_id] = frames[~frames["unstaged_reason"].isin([*FAULTS, STRUCK])]
    if stills:
        series[f"{_STILLS} of {cohort['species']}, {cohort['reference_set']}"] = pd.concat(stills)
    series = {name: own for name, own in series.items() if ordering.MIN_PICTURES <= len(own) <= ordering.MAX_PICTURES}
    if not series:
        return Result()
    anchors = load_model(scope.ledger.home, champion).anchors if champion else None
    found = [
        own[["embryo_id", "frame"]].assign(series=name, **_positions(vectors(own), anchors))
        for name, own in series.items()
    ]
    rows = pd.concat(found).assign(
        experiment=scope.partition,
        youngest_first=bool(champion),
        model_version=champion["version"] if champion else None,
    )
    figure = ordering_figure(vectors(next(iter(series.values()))), found[0])
    return Result(
        {ORDERINGS: rows, FIGURES: [figure_row(scope.partition, f"ordering-{found[0]['series'].iloc[0]}", figure)]}
    )


def _positions(found: FloatArray, anchors: Anchors | None) -> dict[str, IntArray]:
    position = ordering.by_reference(found, anchors) if anchors else ordering.by_likeness(found := standardised(found))
    return {"position": position, "paper_position": ordering.by_greedy_chain(found)}


orderings = Step(
    ORDERINGS,
    code_version="1",
    plans=(plan,),
    after=(embeddings, embryos, model_embeddings),
    side_tables=(FIGURES,),
    sets_aside=False,
)
