"""Wide tables that paste into GraphPad Prism, each named after the kind of table to choose there."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from devtempo_assets import tables as t
from devtempo_assets.reports.rows import Row, records
from devtempo_assets.reports.study import Study
from devtempo_assets.reports.wording import dose_label, series_label
from devtempo_models.analysis.arrhenius import ZERO_C_IN_K
from devtempo_models.analysis.survival import last_sighting_h

SOURCES = (t.EMBRYOS, t.TEMPO_SLOPES, t.TRAJECTORIES, t.ARRHENIUS_POINTS, t.DOSE_POINTS)
_MAX_TIMES = 100


def prism_tables(study: Study) -> Iterator[tuple[str, pd.DataFrame]]:
    """Excluded embryos are in none. Some may be empty."""
    counted = study.embryos.query("counted")
    yield "column-tempo", _side_by_side(counted, "tempo")
    yield "column-delay_h", _side_by_side(counted.dropna(subset="delay_h"), "delay_h")
    for unit in ("clutch", "experiment"):
        if counted[unit].nunique() > 1:
            means = counted.pivot_table("tempo", unit, "group", sort=False)
            yield f"column-paired-mean-tempo-by-{unit}", means.reset_index(allow_duplicates=True)
    frames = study.rows(t.TRAJECTORIES, columns=["embryo_id", "elapsed_h", "stage_hpf", "in_range", "unstaged_reason"])
    yield "xy-stage", _stages(counted, frames[frames["in_range"]])
    yield (
        "survival",
        _survival(study.embryos.query("not excluded and duplicate_of.isna() and modality != 'points'"), frames),
    )
    points = study.rows(t.ARRHENIUS_POINTS).query("used")
    x = (1000 / (points["temperature_c"] + ZERO_C_IN_K)).rename("1000 / T (1/K)")
    yield "xy-arrhenius-ln-tempo", _staggered(x, np.log(points["rate"]), _labels(points, series_label))
    for endpoint, rows in study.rows(t.DOSE_POINTS).groupby("endpoint"):
        yield f"xy-dose-{endpoint}", _staggered(rows["dose"], rows["mean"], _labels(rows.assign(dose=None), dose_label))


def _labels(rows: pd.DataFrame, label: Callable[[Row], str]) -> pd.Series[str]:
    return pd.Series(list(map(label, records(rows))), rows.index, dtype=str)


def _side_by_side(embryos: pd.DataFrame, column: str) -> pd.DataFrame:
    return pd.DataFrame(
        {name: own[column].reset_index(drop=True) for name, own in embryos.groupby("group", sort=False)}
    )


def _staggered(x: pd.Series[float], y: pd.Series[Any], series: pd.Series[str]) -> pd.DataFrame:
    """One row for each value, in its series' column."""
    return pd.DataFrame(pd.concat([x, *(y[series == name].rename(name) for name in series.unique())], axis=1))


def _stages(embryos: pd.DataFrame, frames: pd.DataFrame) -> pd.DataFrame:
    """Mean, SD and N of each group, at times between which each embryo's stage is interpolated."""
    frames = frames.merge(embryos[["embryo_id", "group"]])
    if frames.empty:
        return pd.DataFrame()
    time_h, stage_hpf = frames["elapsed_h"].to_numpy(), frames["stage_hpf"].to_numpy()
    step_h = next(own for own in (0.05, 0.1, 0.25, 0.5, 1, 2, 24) if np.ptp(time_h) / own <= _MAX_TIMES)
    grid_h = (np.arange(np.ceil(time_h.min() / step_h), time_h.max() // step_h + 1) * step_h).round(2)
    rows_of = frames.groupby("embryo_id").indices
    columns: dict[str, Any] = {"Time since the first frame (h)": grid_h}
    for name, own in embryos[embryos["embryo_id"].isin(rows_of)].groupby("group", sort=False):
        rows = [rows_of[embryo_id] for embryo_id in own["embryo_id"]]
        courses = pd.DataFrame([np.interp(grid_h, time_h[r], stage_hpf[r], np.nan, np.nan) for r in rows])
        # Once the faster half has left the reference's ages, the rest would bend the curve.
        courses.loc[:, courses.count() <= len(rows) / 2] = np.nan
        columns |= {f"{name}: mean (hpf)": courses.mean(), f"{name}: SD": courses.std(), f"{name}: N": courses.count()}
    return pd.DataFrame(columns)


def _survival(embryos: pd.DataFrame, frames: pd.DataFrame) -> pd.DataFrame:
    """1 is a death, and 0 the last sighting of a living embryo."""
    last_h = embryos["embryo_id"].map(last_sighting_h(frames))
    embryos = embryos[last_h.notna()]
    time_h = embryos["death_elapsed_h"].fillna(last_h).rename("Time since the first frame (h)")
    died = embryos["death_elapsed_h"].notna().astype("Int64")
    return _staggered(time_h, died, embryos["group"]) if died.any() else pd.DataFrame()
