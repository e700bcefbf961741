"""The epochs that the normal embryos of a batch share."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from devtempo_assets.assets.abnormalities import abnormalities, assessed_embryos
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.epochs import epochs
from devtempo_assets.assets.exclusions import curation_of
from devtempo_assets.assets.frames import vectors
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task
from devtempo_assets.reports.drawing import figure_row
from devtempo_assets.reports.epochs import consensus_figure
from devtempo_assets.tables import CONSENSUS_SIMILARITIES, EPOCH_CONSENSUS, FIGURES, SELF_SIMILARITIES
from devtempo_models.analysis.consensus import consensus

_MAX_FIGURES = 4


def plan(scope: Scope) -> list[Task]:
    if not scope.output(epochs).n_rows(SELF_SIMILARITIES):
        return []
    batches = scope.output(embryos).facts["batches"]
    inputs = [batches, scope.output(epochs).version, scope.output(abnormalities).version, curation_of(scope)]
    return [Task("", inputs, partial(_agree, scope, batches))]


def _agree(scope: Scope, batches: dict[str, list[str]], advance: Advance) -> Result:
    normal = assessed_embryos(scope).query("not abnormal and not excluded")
    matrices = dict(list(scope.read(epochs, table=SELF_SIMILARITIES).groupby("embryo_id")))
    starts_h = (
        scope.read(epochs).query("epoch > 1 and not after_death").groupby("embryo_id")["start_elapsed_h"].agg(list)
    )
    spans, means = [], []
    figures: list[dict[str, Any]] = []
    for batch, fields in sorted(batches.items(), key=lambda pair: -len(pair[1])):
        ids = [i for i in normal.loc[normal["field"].isin(fields), "embryo_id"] if i in matrices]
        if not ids:
            continue
        own = [matrices[i] for i in ids]
        found = consensus(
            [rows["elapsed_h"].to_numpy() for rows in own],
            [vectors(rows, "similarity_mean") for rows in own],
            [np.array(starts_h.get(i, [])) for i in ids],
        )
        named = {"experiment": scope.partition, "batch": batch, "model_version": own[0]["model_version"].iloc[0]}
        edges_h = found.time_h[[0, *found.starts, -1]]
        columns = {
            "start_elapsed_h": edges_h[:-1],
            "end_elapsed_h": edges_h[1:],
            "agreement": np.r_[np.nan, found.agreement],
        }
        spans.append(pd.DataFrame(columns).assign(epoch=np.arange(1, len(edges_h)), n_embryos=len(found.used), **named))
        rows = {"elapsed_h": found.time_h, "similarity_mean": list(found.mean), "similarity_sd": list(found.sd)}
        means.append(pd.DataFrame(rows).assign(**named))
        if len(figures) < _MAX_FIGURES:
            figure = consensus_figure(found, vectors(own[found.used[0]], "similarity_sd"), ids[found.used[0]])
            figures.append(figure_row(scope.partition, f"consensus-{batch}", figure))
    if not spans:
        return Result()
    return Result({EPOCH_CONSENSUS: pd.concat(spans), CONSENSUS_SIMILARITIES: pd.concat(means), FIGURES: figures})


epoch_consensus = Step(
    EPOCH_CONSENSUS,
    code_version="1",
    plans=(plan,),
    after=(embryos, abnormalities, epochs),
    side_tables=(CONSENSUS_SIMILARITIES, FIGURES),
    sets_aside=False,
)
