"""Compare every usable frame with the reference of each age."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from devtempo_assets.assets.cohorts import Cohort, group_of
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.frames import each_embryo, frame_inputs, usable, vectors
from devtempo_assets.assets.model_embeddings import model_embeddings, staged_cohorts
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task
from devtempo_assets.assets.training_ids import find_training_ids
from devtempo_assets.reports.drawing import figure_row
from devtempo_assets.reports.likeness import profile_figure
from devtempo_assets.storage.registry import load_model
from devtempo_assets.tables import FIGURES, SIMILARITIES
from devtempo_assets.tables.likeness import N_PROFILE_AGES
from devtempo_models.analysis.profiles import Anchors, arrow_of_time, typical_stage_hpf


def plan(scope: Scope) -> list[Task]:
    return [
        Task(
            repr(group_of(cohort)),
            [
                *frame_inputs(scope, model_embeddings, cohort["fields"]),
                *sorted(find_training_ids(scope, champion).items()),
            ],
            partial(_compare, scope, cohort, champion),
        )
        for cohort, champion in staged_cohorts(scope)
    ]


def _compare(scope: Scope, cohort: Cohort, champion: dict[str, Any], advance: Advance) -> Result:
    anchors = load_model(scope.ledger.home, champion).anchors
    training_ids = find_training_ids(scope, champion)
    found = [
        _rows(anchors, training_ids.get(embryo_id, embryo_id), own).assign(embryo_id=embryo_id)
        for embryo_id, frames in each_embryo(scope, model_embeddings, cohort["fields"])
        if len(own := usable(frames))
    ]
    if not found:
        return Result()
    rows = pd.concat(found).assign(experiment=scope.partition, model_version=champion["version"])
    figure = profile_figure(max(found, key=len), np.linspace(anchors.age_hpf[0], anchors.age_hpf[-1], N_PROFILE_AGES))
    return Result(
        {SIMILARITIES: rows, FIGURES: [figure_row(scope.partition, f"profiles-model-{champion['version']}", figure)]}
    )


def _rows(anchors: Anchors, embryo_id: str, frames: pd.DataFrame) -> pd.DataFrame:
    best, mean = anchors.profiles(vectors(frames), embryo_id)
    elapsed_h, age_hpf = frames["elapsed_h"].to_numpy(), anchors.age_hpf
    before = np.searchsorted(elapsed_h, elapsed_h - 0.99 * anchors.unit_h, "right") - 1
    columns = {
        "frame": frames["frame"].to_numpy(),
        "elapsed_h": elapsed_h,
        "profile": list(
            mean[:, np.linspace(0, len(age_hpf) - 1, N_PROFILE_AGES).round().astype(int)].astype(np.float32)
        ),
        "best_similarity": best.max(axis=1),
        "best_match_hpf": age_hpf[best.argmax(axis=1)],
        "typical_match_hpf": typical_stage_hpf(best, age_hpf),
        "matched_stage_hpf": age_hpf[anchors.matched_rows(best, elapsed_h)],
        "arrow": np.where(before < 0, np.nan, arrow_of_time(mean[before], mean)),
    }
    return pd.DataFrame(columns)


def embedded_frames(scope: Scope, columns: list[str]) -> pd.DataFrame:
    """These columns of each usable frame, with its embryo_id, frame, elapsed_h and the champion's embedding."""
    rows = scope.read(similarities, ["embryo_id", "frame", "elapsed_h", *columns])
    own = scope.read(model_embeddings, ["embryo_id", "frame", "embedding"])
    return rows.merge(own, on=["embryo_id", "frame"])


similarities: Step = Step(
    SIMILARITIES,
    code_version="1",
    plans=(plan,),
    after=(embryos, model_embeddings),
    side_tables=(FIGURES,),
    sets_aside=False,
)
