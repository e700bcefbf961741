"""The Twin Network's pooled growth rate of each batch."""

from functools import partial
from typing import Any

import pandas as pd

from devtempo_assets.assets.abnormalities import abnormalities, assessed_embryos
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.similarities import similarities
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task
from devtempo_assets.assets.tempo_slopes import tempo_slopes
from devtempo_assets.assets.trajectories import trajectories
from devtempo_assets.reports.drawing import figure_row
from devtempo_assets.reports.groups import growth_figure
from devtempo_assets.tables import FIGURES, GROWTH_RATES, TEMPO_SLOPES
from devtempo_assets.tables.columns import DESIGN
from devtempo_models.analysis.growth import pooled_growth_rate
from devtempo_models.analysis.losses import counts
from devtempo_models.errors import TooLittleDataError


def plan(scope: Scope) -> list[Task]:
    if not scope.output(tempo_slopes).n_rows(TEMPO_SLOPES):
        return []
    return [Task("", [scope.output(step).version for step in growth_rates.after], partial(_pool, scope))]


def _pool(scope: Scope, advance: Advance) -> Result:
    slopes = scope.read(tempo_slopes).query("duplicate_of.isna()")
    found = assessed_embryos(scope).merge(
        slopes[["embryo_id", "tempo", "m_anchor", "delay_withheld_reason", "model_version"]]
    )
    pooled = found[found["tempo"].notna() & ~found["abnormal"] & ~found["excluded"]]
    frames = scope.read(trajectories, ["embryo_id", "frame", "in_range"]).query("in_range")
    frames = frames.merge(scope.read(similarities, ["embryo_id", "frame", "elapsed_h", "best_match_hpf"]))
    frames = frames.merge(pooled[["embryo_id", "batch", "start_age_hpf", "m_anchor", "delay_withheld_reason"]])
    frames["gained_h"] = frames["best_match_hpf"] - frames["start_age_hpf"]
    by_batch, rows = frames.groupby("batch").indices, []
    for batch, own in found.groupby("batch"):
        row: dict[Any, Any] = own.iloc[0][
            ["experiment", "batch", *(column.name for column in DESIGN), "temperature_c", "model_version"]
        ].to_dict()
        tempos = pooled.loc[pooled["batch"] == batch, "tempo"]
        row |= {**counts(own), "n_pooled": len(tempos), "mean_tempo": tempos.mean()}
        rows.append(row | _rate(frames.iloc[by_batch.get(batch, [])]))
    figures = []
    if fitted := [row for row in rows if "growth_rate" in row]:
        figures = [figure_row(scope.partition, "growth", growth_figure(frames, fitted))]
    return Result({GROWTH_RATES: rows, FIGURES: figures})


def _rate(frames: pd.DataFrame) -> dict[str, Any]:
    if len(unanchored := frames[frames["m_anchor"].isna()]):
        cause = next(iter(unanchored["delay_withheld_reason"].dropna()), "Set `start_age_hpf`.")
        return {"withheld_reason": f"Its line goes through the start age. {cause}"}
    since_h, gained_h = frames["elapsed_h"].to_numpy(), frames["gained_h"].to_numpy()
    try:
        return vars(pooled_growth_rate(since_h=since_h, gained_h=gained_h, embryo=frames["embryo_id"].factorize()[0]))
    except TooLittleDataError as error:
        return {"withheld_reason": error.reason}


growth_rates: Step = Step(
    GROWTH_RATES,
    code_version="2",
    plans=(plan,),
    after=(embryos, trajectories, tempo_slopes, similarities, abnormalities),
    side_tables=(FIGURES,),
    sets_aside=False,
)
