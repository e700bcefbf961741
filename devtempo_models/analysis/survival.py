"""Survival with censoring. Rows need death_elapsed_h, and last_elapsed_h, when each was last tracked."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from devtempo_models.analysis.contrasts import groups, named
from devtempo_models.analysis.effects import ALPHA, CONFOUNDED, Design, difference
from devtempo_models.analysis.frame_quality import FROZEN, STRUCK
from devtempo_models.arrays import BoolArray, FloatArray


def _lives(embryos: pd.DataFrame) -> tuple[FloatArray, BoolArray]:
    death_h = embryos["death_elapsed_h"]
    return death_h.fillna(embryos["last_elapsed_h"]).to_numpy(dtype=float), death_h.notna().to_numpy()


def survival_curves(embryos: pd.DataFrame) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    """Each group's key and curve. Controls come first."""
    rows = named(embryos[~embryos["excluded"]])
    return [
        (key | {"control": is_control}, survival_curve(group))
        for is_control in (True, False)
        for key, group in groups(rows[rows["control"] == is_control])
    ]


def survival_curve(embryos: pd.DataFrame) -> pd.DataFrame:
    """Kaplan and Meier's, at the first frame and wherever an embryo dies or is last seen."""
    time_h, died = _lives(embryos)
    times_h = np.unique(np.r_[0, time_h])
    deaths, censored = (np.bincount(np.searchsorted(times_h, time_h), own, len(times_h)) for own in (died, ~died))
    at_risk = np.cumsum((deaths + censored)[::-1])[::-1]
    alive = np.cumprod(1 - deaths / at_risk)
    # Greenwood's variance vanishes where none or all have died. So the interval is Clopper and Pearson's, for as many
    # embryos as would give that variance with no censoring.
    with np.errstate(divide="ignore", invalid="ignore"):
        size = (1 - alive) / alive / np.cumsum(deaths / (at_risk * (at_risk - deaths)))
    size = np.where(np.isfinite(size), size, at_risk + np.cumsum(deaths) - deaths)
    low = special.betaincinv(size * alive, size * (1 - alive) + 1, ALPHA / 2)
    high = special.betaincinv(size * alive + 1, size * (1 - alive), 1 - ALPHA / 2)
    counts = {"n_at_risk": at_risk, "n_died": deaths, "n_censored": censored}
    interval = {"survival_low": np.where(alive > 0, low, 0), "survival_high": np.where(alive < 1, high, 1)}
    return pd.DataFrame(counts, dtype=int).assign(elapsed_h=times_h, survival=alive, **interval)


def chance_of_death(embryos: pd.DataFrame, by_h: float) -> FloatArray:
    """1 or 0. One that was lost from view before then gets the chance that those who stayed had."""
    (time_h, died), curve = _lives(embryos), survival_curve(embryos)
    alive = curve["survival"].to_numpy()[np.searchsorted(curve["elapsed_h"], np.r_[by_h, time_h], "right") - 1]
    return np.asarray(np.where(time_h > by_h, 0, np.where(died, 1, 1 - alive[0] / np.maximum(alive[1:], 1e-12))))


def log_rank_p(embryos: pd.DataFrame) -> float | None:
    """Treated against controls. None if nobody died, or a run or clutch confounds it.

    Deaths cluster in wells and clutches, so each embryo's log-rank score is also tested as a tempo would be, and the
    greater p-value holds.
    """
    design, (time_h, died) = Design.of(embryos), _lives(embryos)
    if not died.any():
        return None
    curve = survival_curve(embryos)
    hazard = (curve["n_died"] / curve["n_at_risk"]).cumsum().to_numpy()
    scored = difference(design, died - hazard[np.searchsorted(curve["elapsed_h"], time_h)], well_sd=0)
    if scored.delta is None or scored.withheld_reason in CONFOUNDED.values() or not died[scored.used].any():
        return None
    from statsmodels.duration.survfunc import survdiff

    try:
        p_value = survdiff(*(own[scored.used] for own in (time_h, died, design.is_treated)), strata=scored.block)[1]
    except np.linalg.LinAlgError:  # At no death were both sides at risk, with anyone left over.
        return None
    return max(float(p_value), scored.p_value or 0)


def last_sighting_h(frames: pd.DataFrame) -> pd.Series[float]:
    """By embryo_id. Nothing is known of an embryo in frames that were excluded or frozen."""
    seen_h = frames["elapsed_h"].mask(frames["unstaged_reason"].isin([STRUCK, FROZEN]), 0)
    return seen_h.groupby(frames["embryo_id"]).max().rename("last_elapsed_h")
