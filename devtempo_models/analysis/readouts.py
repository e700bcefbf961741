"""What Deng et al. read from trajectories besides tempo. Frames are rows of `trajectories` that are in range."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.stats import trim_mean

ANCHOR_SHIFT_H = 0.5
_TRIMMED_SHARE = 0.2
# A period's tempo needs this many frames, and this share of the period's ages within the reference.
_MIN_FRAMES, _MIN_SHARE = 4, 0.5
# Stages by name, each with its first and last age.
Periods = Mapping[str, tuple[float, float]]


def against_the_clock(frames: pd.DataFrame, embryos: pd.DataFrame) -> pd.DataFrame:
    """The rows of `embryos`, which is indexed by id, that have an `m_anchor`, with further columns."""
    m_anchor = embryos["m_anchor"].to_dict()
    columns = [frames[name].to_numpy() for name in ("elapsed_h", "age_hpf", "stage_hpf", "stage_unsmoothed_hpf")]
    rows = []
    for embryo_id, own in frames.groupby("embryo_id").indices.items():
        if np.isnan(slope := m_anchor[str(embryo_id)]):
            continue
        since_h, age_hpf, stage_hpf, own_hpf = (column[own] for column in columns)
        residual_h, error_h = own_hpf - (age_hpf - since_h) - slope * since_h, stage_hpf - age_hpf
        shift = ANCHOR_SHIFT_H * since_h.sum() / (since_h @ since_h)
        origin_slope = age_hpf @ own_hpf / (age_hpf @ age_hpf)
        rows.append(
            {
                "embryo_id": embryo_id,
                "m_anchor_earlier": slope + shift,
                "m_anchor_later": slope - shift,
                "anchored_rmse_h": np.sqrt(np.mean(residual_h**2)),
                "anchored_max_h": np.abs(residual_h).max(),
                "start_offset_hpf": trim_mean(own_hpf - since_h, _TRIMMED_SHARE),
                "origin_slope": origin_slope,
                "origin_residual_mean_h": np.mean(own_hpf - origin_slope * age_hpf),
                "origin_residual_sd_h": np.std(own_hpf - origin_slope * age_hpf, ddof=1),
                "mae_h": np.abs(error_h).mean(),
                "rmse_h": np.sqrt(np.mean(error_h**2)),
                "r_squared": 1 - np.mean(error_h**2) / age_hpf.var(),
            }
        )
    return pd.DataFrame(rows).join(embryos, on="embryo_id") if rows else pd.DataFrame()


def _in_periods(frames: pd.DataFrame, column: str, periods: Periods) -> pd.DataFrame:
    table = pd.DataFrame([(name, *own) for name, own in periods.items()], columns=["period", "start_hpf", "end_hpf"])
    number = pd.IntervalIndex.from_tuples(list(periods.values()), closed="left").get_indexer(pd.Index(frames[column]))
    return frames.assign(number=number).merge(table, left_on="number", right_index=True)


def errors_by_period(frames: pd.DataFrame, periods: Periods) -> pd.DataFrame:
    """For each `batch` and period of age by the clock."""
    frames = _in_periods(frames, "age_hpf", periods)
    error_h = frames["stage_hpf"] - frames["age_hpf"]
    rows = (
        frames.assign(error_h=error_h, size_h=error_h.abs(), square=error_h**2)
        .groupby(["batch", "period", "start_hpf"])
        .agg(
            n_embryos=("embryo_id", "nunique"),
            n_frames=("error_h", "size"),
            mae_h=("size_h", "mean"),
            rmse_h=("square", "mean"),
            mean_error_h=("error_h", "mean"),
        )
    )
    return rows.assign(rmse_h=np.sqrt(rows["rmse_h"])).reset_index()


def tempos_by_period(frames: pd.DataFrame, periods: Periods) -> pd.DataFrame:
    """Frames fall into periods by stage, not by age, so that a slow embryo is timed over the same stages."""
    frames = _in_periods(frames, "stage_hpf", periods)
    key = ["embryo_id", "period", "start_hpf", "end_hpf"]
    since_h = frames["elapsed_h"] - frames.groupby(key)["elapsed_h"].transform("mean")
    rows = (
        frames.assign(product=since_h * frames["stage_hpf"], square=since_h**2)
        .groupby(key)
        .agg(
            product=("product", "sum"),
            square=("square", "sum"),
            n_frames=("square", "size"),
            first_stage_hpf=("stage_hpf", "min"),
            last_stage_hpf=("stage_hpf", "max"),
        )
        .reset_index()
    )
    rows["tempo"] = rows.pop("product") / rows.pop("square")
    share = (rows["last_stage_hpf"] - rows["first_stage_hpf"]) / (rows.pop("end_hpf") - rows["start_hpf"])
    return rows[(rows["n_frames"] >= _MIN_FRAMES) & (share >= _MIN_SHARE)]


def times_to_stages(frames: pd.DataFrame, onsets_hpf: Mapping[str, float]) -> pd.DataFrame:
    """When each embryo first looks as old as each stage. Frames must be in time order."""
    wanted_hpf = np.array(list(onsets_hpf.values()), dtype=float)
    time_h, stage_hpf, found = frames["elapsed_h"].to_numpy(), frames["stage_hpf"].to_numpy(), []
    by_embryo = frames.groupby("embryo_id").indices
    for own in by_embryo.values():
        highest_hpf, own_h = np.maximum.accumulate(stage_hpf[own]), time_h[own]
        after = np.searchsorted(highest_hpf, wanted_hpf)
        ends = np.clip([after - 1, after], 0, len(own) - 1)
        share = (wanted_hpf - highest_hpf[ends[0]]) / np.maximum(np.diff(highest_hpf[ends], axis=0)[0], 1e-12)
        at_h = own_h[ends[0]] + share * np.diff(own_h[ends], axis=0)[0]
        found.append([at_h, np.where(after == 0, -1, after == len(own))])
    at_h, side = np.reshape(found, (len(found), 2, len(wanted_hpf))).transpose(1, 0, 2).reshape(2, -1)
    return pd.DataFrame(
        {
            "embryo_id": np.repeat(list(map(str, by_embryo)), len(wanted_hpf)),
            "stage_name": np.tile(list(onsets_hpf), len(found)),
            "stage_hpf": np.tile(wanted_hpf, len(found)),
            "elapsed_h": np.where(side == 0, at_h, np.nan),
            "before_elapsed_h": np.where(side < 0, at_h, np.nan),
            "after_elapsed_h": np.where(side > 0, at_h, np.nan),
        }
    )
