"""How many embryos it takes to find a difference in tempo with the test of `effects.py`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from devtempo_models.analysis.effects import ALPHA, WELL_SD_TEMPO, paper_interval
from devtempo_models.arrays import FloatArray
from devtempo_models.errors import TooLittleDataError

POWERS = (0.8, 0.9, 0.95)
EFFECTS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3)
REPLICATES = (1, 3, 5)
MAX_PER_REPLICATE = 4096
MIN_DF = 4
PAPER_SIZES = (2, 3, 4, *range(6, 23, 2))
# The cautious plan takes the SD that the true one is under, with this confidence.
_CONFIDENCE = 0.8
_NODES = (np.arange(8) + 0.5) / 8


@dataclass(frozen=True)
class Variance:
    """Of tempo."""

    # Among the means of wells of one condition, run and clutch.
    sd: float
    df: float = np.inf
    # Of a treatment's effect, from one clutch or run to the next. None if no treatment was repeated.
    effect_sd: float | None = None
    # Each embryo's, from the mean of its like.
    residuals: FloatArray | None = None
    per_well: int = 1


def variance_of(embryos: pd.DataFrame, compared: Sequence[pd.DataFrame] = ()) -> Variance:
    """Takes a study's embryos with their `batch`, and each comparison's with their `block`."""
    counted = embryos[~embryos["in_sample"] & ~embryos["excluded"]].dropna(subset="tempo")
    counted = counted.assign(well=counted["well"].fillna(counted["field"]))
    wells = counted.groupby(["experiment", "batch", "well"], as_index=False).agg(tempo=("tempo", "mean"))
    (residuals, df), (of_wells, well_df) = _residuals(counted), _residuals(wells)
    if df < MIN_DF or not residuals.any():
        raise TooLittleDataError(f"planning needs {MIN_DF + 1} like embryos with a tempo, which the model held out.")
    if well_df >= MIN_DF:
        sd, df, per_well = float(np.sqrt(of_wells @ of_wells / well_df)), well_df, round(len(counted) / len(wells))
    else:
        sd, per_well = float(np.sqrt(residuals @ residuals / df + WELL_SD_TEMPO**2)), 1
    excess, weights = [], []
    for rows in compared:
        if rows["block"].nunique() > 1:
            by_side = rows.groupby(["block", "control"])["tempo"]
            deltas, counts = by_side.mean().unstack().diff(axis=1)[True], by_side.size().unstack()
            excess.append(deltas.var() - per_well * sd**2 * (1 / counts).sum(axis=1).mean())
            weights.append(len(deltas) - 1)
    effect_sd = float(np.sqrt(max(np.average(excess, weights=weights), 0))) if excess else None
    return Variance(sd, df, effect_sd, residuals, per_well)


def _residuals(rows: pd.DataFrame) -> tuple[FloatArray, int]:
    """From the means of their batches, and the degrees of freedom."""
    rows = rows[rows.duplicated(["experiment", "batch"], keep=False)]
    tempos = rows.groupby(["experiment", "batch"])["tempo"]
    residuals = (rows["tempo"] - tempos.transform("mean")).to_numpy()
    return residuals, len(residuals) - tempos.ngroups


def power(effect: FloatArray, n: FloatArray, sd: float, replicates: int, effect_sd: float, alpha: float) -> FloatArray:
    """With `n` wells a side in each replicate."""
    if replicates > 1:
        df, error = np.full((*n.shape, 1), replicates - 1.0), np.sqrt((effect_sd**2 + 2 * sd**2 / n) / replicates)
    else:
        # Welch's degrees of freedom depend on how chance shares the variance between the sides.
        share = stats.beta.ppf(_NODES / 2, (n[..., None] - 1) / 2, (n[..., None] - 1) / 2)
        df, error = (n[..., None] - 1) / (share**2 + (1 - share) ** 2), sd * np.sqrt(2 / n)
    true_df = replicates - 1 if replicates > 1 else 2 * n[..., None] - 2
    shift = np.minimum(effect / error, 300)[..., None]
    return np.asarray(np.mean(stats.nct.sf(stats.t.isf(alpha / 2, df), true_df, shift), axis=-1))


def plan_sizes(
    variance: Variance,
    effects: Sequence[float] = EFFECTS,
    replicates: Sequence[int] = REPLICATES,
    n_conditions: int = 1,
) -> pd.DataFrame:
    """Embryos with a tempo in each group, over all replicates. NaN where no number of them is enough."""
    effect, wanted = (own.ravel() for own in np.meshgrid(sorted(set(effects)), POWERS, indexing="ij"))
    df, plans = variance.df, []
    high_sd = variance.sd * (np.sqrt(df / stats.chi2.ppf(1 - _CONFIDENCE, df)) if np.isfinite(df) else 1)
    for count in sorted(set(replicates)):
        how = count, variance.effect_sd or 0.0, ALPHA / n_conditions
        sizes = [count * variance.per_well * _least(effect, wanted, sd, *how) for sd in (variance.sd, high_sd)]
        rows = {"n_replicates": count, "delta_tempo": effect, "power": wanted, "n_per_group": sizes[0]}
        reached = power(effect, sizes[0] / count / variance.per_well, variance.sd, *how)
        plans.append(pd.DataFrame(rows | {"planned_power": reached, "n_cautious": sizes[1]}))
    return pd.concat(plans, ignore_index=True).astype({"n_per_group": "Int64", "n_cautious": "Int64"})


def _least(
    effect: FloatArray, wanted: FloatArray, sd: float, replicates: int, effect_sd: float, alpha: float
) -> FloatArray:
    too_few, enough = np.full(len(effect), 1.0), np.full(len(effect), MAX_PER_REPLICATE + 1.0)
    while (is_open := enough - too_few > 1).any():
        middle = np.where(is_open, (too_few + enough) // 2, enough)
        reaches = power(effect, middle, sd, replicates, effect_sd, alpha) >= wanted
        too_few, enough = np.where(reaches | ~is_open, too_few, middle), np.where(reaches, middle, enough)
    return np.where(enough > MAX_PER_REPLICATE, np.nan, enough)


def paper_sizes(residuals: FloatArray, plans: pd.DataFrame) -> pd.DataFrame:
    """For each plan, Deng et al.'s count, and how often their rule fires at that count with no effect at all."""
    rng, effect = np.random.default_rng(0), np.r_[0, plans["delta_tempo"]][:, None]
    ends = [paper_interval(*rng.choice(residuals, (2, 1200, n)), n_resamples=800) for n in PAPER_SIZES]
    found = np.array([((low + effect > 0) | (high + effect < 0)).mean(axis=1) for low, high in ends])
    reaches = np.maximum.accumulate(found[:, 1:]) >= plans["power"].to_numpy()
    first = reaches.argmax(axis=0)
    rows = pd.DataFrame({"paper_n_per_group": np.array(PAPER_SIZES)[first], "paper_false_positives": found[first, 0]})
    applies = pd.Series(reaches.any(axis=0) & (plans["n_replicates"] == 1).to_numpy())
    return rows.where(applies, axis=0).astype({"paper_n_per_group": "Int64"})
