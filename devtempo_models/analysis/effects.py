"""The difference between a treated group and its controls, judged by the replicates that the design really has.

Embryos of one well, clutch or run are alike for other reasons than their treatment. So each level at which the design
repeats gives a t-interval of its own, and the widest holds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from devtempo_models.arrays import BoolArray, FloatArray, IntArray

ALPHA = 0.05
N_RESAMPLES = 5000
# With fewer degrees of freedom, wells are the unit only if they seem to differ, by an F-test at this level.
_ENOUGH_WELL_DF, _WELLS_DIFFER_P = 5, 0.25
# What a well's own light and focus are taken to do, where too few wells show it. Simulated changes of imaging move
# the tempo of a day's recording by up to about this much.
WELL_SD_TEMPO, WELL_SD_DELAY_H = 0.015, 0.2
TOO_FEW = "It needs two embryos with a value on each side, and some spread among them."
CONFOUNDED = {
    "run": "It shares no run with its controls, and one side is a single run, so the run itself could make the "
    "difference. Put controls on its plate, or repeat both sides.",
    "clutch": "It shares no clutch with its controls, and one side is a single clutch, so the clutch itself could make "
    "the difference. Split each clutch between the sides, or repeat both with other clutches. "
    "Wells with no `clutch` count as one.",
}


@dataclass(frozen=True)
class Design:
    """Each embryo's side, and numbers for where it comes from."""

    is_treated: BoolArray
    run: IntArray
    clutch: IntArray
    well: IntArray

    @classmethod
    def of(cls, embryos: pd.DataFrame) -> Design:
        """Fields with one well name form one cluster only on one side: `ctrl_A1` and `drug_A1` are two wells."""
        columns = embryos["experiment"], embryos["clutch"], embryos["field"], embryos["well"].fillna(embryos["field"])
        run, clutch, field, well = (column.factorize(use_na_sentinel=False)[0] for column in columns)
        design = cls(~embryos["control"].to_numpy(dtype=bool), run, clutch, crossed(run, well))
        is_mixed_well = np.isin(design.well, design.well[design.on_both_sides(crossed(run, field))])
        return replace(design, well=crossed(design.well, design.is_treated & ~is_mixed_well))

    def only(self, rows: BoolArray) -> Design:
        return Design(*(own[rows] for own in vars(self).values()))

    def on_both_sides(self, group: IntArray) -> BoolArray:
        return np.isin(group, np.intersect1d(group[self.is_treated], group[~self.is_treated]))

    def least_side(self, rows: BoolArray | slice = slice(None)) -> int:
        return int(np.bincount(self.is_treated[rows], minlength=2).min())


@dataclass(frozen=True)
class Effect:
    """Treated minus control, with a 95% interval."""

    # The embryos that count, and the block in which each is compared.
    used: BoolArray
    block: IntArray
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    # What stands as one replicate, and how many there are on the side with fewer.
    unit: str | None = None
    n_units: int | None = None
    # It holds for these very clutches and runs, not for the next.
    p_within: float | None = None
    withheld_reason: str | None = None
    # The SD between wells that was assumed, in the unit of `delta`; None if the interval assumes none.
    assumed_well_sd: float | None = None


@dataclass(frozen=True)
class _Level:
    unit: str
    n_units: int
    delta: float
    # Pairs of a standard error and its degrees of freedom.
    errors: Sequence[tuple[float, float]]
    assumed_well_sd: float | None = None


def crossed(*groups: IntArray | BoolArray) -> IntArray:
    """Numbers, from 0, for the combinations that occur."""
    combined = np.zeros(len(groups[0]), dtype=int)
    for group in groups:
        combined = np.unique(combined * (int(group.max(initial=0)) + 1) + group, return_inverse=True)[1]
    return combined


def means_by(group: IntArray, values: FloatArray) -> tuple[FloatArray, IntArray]:
    """Each group's mean, and its first row."""
    _, first, number = np.unique(group, return_index=True, return_inverse=True)
    return np.asarray(np.bincount(number, values) / np.bincount(number)), first


def difference(design: Design, values: FloatArray, well_sd: float = WELL_SD_TEMPO) -> Effect:
    """Embryos with a NaN do not count, nor do those of a block that holds one side only."""
    used = np.isfinite(values)
    if not design.least_side(used):
        return Effect(used, np.zeros(used.sum(), dtype=int), withheld_reason=TOO_FEW)
    block = _blocks(design.only(used))
    used[used] = block >= 0
    design, values, block = design.only(used), values[used], crossed(block[block >= 0])
    embryos = _contrast("embryo", values, design.is_treated, block)
    levels = [embryos, *_wells(design, values, block, embryos, well_sd)]
    p_within = _p_value(levels[-1].delta, levels)
    for unit, group in (("clutch", design.clutch), ("run", design.run)):
        if not (shared := design.on_both_sides(group)).all() and design.least_side(shared) < 2:
            levels.append(_whole_groups(unit, crossed(group, design.is_treated), design, values, block))
    if confounded := [level.unit for level in levels if level.unit in CONFOUNDED and level.n_units < 2]:
        return _effect(used, block, [embryos], None, CONFOUNDED[confounded[-1]])
    return _effect(used, block, levels + _paired(design, values, block), p_within, None)


def _blocks(design: Design) -> IntArray:
    """The finest split into blocks that hold both sides; -1 for embryos in none."""
    both = crossed(design.run, design.clutch)
    for block in (both, design.run):
        if design.least_side(shared := design.on_both_sides(block)) >= 2:
            return np.where(shared & _is_big_enough(crossed(block), design.is_treated), block, -1)
    # Each clutch was split between runs of its own, as between two incubators.
    shared = design.on_both_sides(design.clutch)
    if len(np.unique(design.clutch[shared])) > 1 and len(np.unique(both)) == len(np.unique(design.run)):
        return np.where(shared, design.clutch, -1)
    return np.zeros(len(both), dtype=int)


def _is_big_enough(block: IntArray, is_treated: BoolArray) -> BoolArray:
    """Blocks count alike, so a stray pair of embryos must not stand beside a whole clutch."""
    least = np.bincount(2 * block + is_treated, minlength=2 * block.max() + 2).reshape(-1, 2).min(axis=1)
    return np.asarray((least >= min(3, least.max() / 4))[block])


def _contrast(unit: str, values: FloatArray, is_treated: BoolArray, block: IntArray) -> _Level:
    """The mean of the blocks' differences. Within one block this is Welch's test."""
    cell = 2 * block + is_treated
    means, counts = means_by(cell, values)[0], np.bincount(cell)
    n_blocks, sizes = len(means) // 2, np.bincount(is_treated)
    squares, df = np.bincount(is_treated, (values - means[cell]) ** 2), sizes - n_blocks
    errors, weights = [], (1 / counts).reshape(-1, 2).sum(axis=0) / n_blocks**2
    if squares.sum() > 1e-18 and df.min() > 0:
        parts = weights * squares / df
        errors.append((np.sqrt(parts.sum()), parts.sum() ** 2 / np.sum(parts**2 / df)))
    # Welch's test is too ready when a side of two or three happens to agree, and the other side is large. And a
    # screen's one treated well can be judged by the scatter of its control wells.
    if squares.sum() > 1e-18 and (df.min() > 0 or unit == "well"):
        errors.append((np.sqrt(weights.sum() * squares.sum() / df.sum()), np.float64(df.sum())))
    return _Level(unit, int(sizes.min()), float(np.diff(means.reshape(-1, 2)).mean()), errors)


def _wells(design: Design, values: FloatArray, block: IntArray, embryos: _Level, well_sd: float) -> list[_Level]:
    well, cell = crossed(design.well, block, design.is_treated), 2 * block + design.is_treated
    means, first = means_by(well, values)
    # A well that holds both sides treats them alike.
    if len(means) == len(values) or design.on_both_sides(design.well).all():
        return []
    level = _contrast("well", means, design.is_treated[first], block[first])
    df = len(means) - len(np.unique(cell)), len(values) - len(means)
    if df[0] >= _ENOUGH_WELL_DF:
        return [level]
    # So few wells say little about how wells differ.
    assumed = well_sd * np.sqrt(np.sum(1 / np.bincount(cell[first]))) / (block.max() + 1)
    errors = [(float(np.hypot(error, assumed)), error_df) for error, error_df in embryos.errors]
    widened = replace(embryos, errors=errors, assumed_well_sd=well_sd)
    between, within = np.sum((means[well] - means_by(cell, values)[0][cell]) ** 2), np.sum((values - means[well]) ** 2)
    seem_to_differ = df[0] and special.fdtrc(*df, float(between / df[0] / (within / df[1] + 1e-18))) < _WELLS_DIFFER_P
    return [widened, level] if seem_to_differ else [widened]


def _whole_groups(unit: str, group: IntArray, design: Design, values: FloatArray, block: IntArray) -> _Level:
    """For runs or clutches that each lie on one side."""
    middles = means_by(2 * block + design.is_treated, values)[0].reshape(-1, 2).mean(axis=1)
    means, first = means_by(group, values - middles[block])
    return _contrast(unit, means, design.is_treated[first], np.zeros(len(means), dtype=int))


def _paired(design: Design, values: FloatArray, block: IntArray) -> list[_Level]:
    """Each block's difference is one observation, since a treatment may act more on one clutch or day than another."""
    means, first = means_by(2 * block + design.is_treated, values)
    deltas, clutch, run = np.diff(means.reshape(-1, 2))[:, 0], design.clutch[first[::2]], design.run[first[::2]]
    by_clutch = len(np.unique(clutch)) > 1 and design.on_both_sides(design.clutch).all()
    groups = {"clutch": clutch} if by_clutch else {}
    # Two runs of several clutches each say too little about runs to overrule the clutches.
    if not by_clutch or 2 < len(np.unique(run)) < len(run):
        groups["run"] = run
    levels = []
    for unit, group in groups.items():
        if (n := len(own := means_by(group, deltas)[0])) > 1:
            errors = [(own.std(ddof=1) / np.sqrt(n), n - 1)] if np.ptp(own) > 1e-9 else []
            levels.append(_Level(unit, n, float(own.mean()), errors))
    return levels


def _p_value(delta: float, levels: Sequence[_Level]) -> float | None:
    p_values = (2 * special.stdtr(df, -abs(delta) / error) for level in levels for error, df in level.errors)
    return max(map(float, p_values), default=None)


def _effect(
    used: BoolArray, block: IntArray, levels: Sequence[_Level], p_within: float | None, confounded: str | None
) -> Effect:
    top = min(reversed(levels), key=lambda level: level.n_units)
    margins = [float(special.stdtrit(df, 1 - ALPHA / 2) * error) for level in levels for error, df in level.errors]
    if not margins:
        return Effect(used, block, top.delta, withheld_reason=confounded or TOO_FEW)
    p_value, low, high = _p_value(top.delta, levels), top.delta - max(margins), top.delta + max(margins)
    p_value = None if confounded else p_value
    well_sd = next((level.assumed_well_sd for level in levels if level.assumed_well_sd), None)
    return Effect(used, block, top.delta, low, high, p_value, top.unit, top.n_units, p_within, confounded, well_sd)


def resampled_means(values: FloatArray, n_resamples: int, rng: np.random.Generator) -> FloatArray:
    """Takes [..., embryo], and gives [..., resample]."""
    n = values.shape[-1]
    return np.asarray(values @ rng.multinomial(n, np.full(n, 1 / n), n_resamples).T / n)


def paper_interval(treated: FloatArray, control: FloatArray, *, n_resamples: int = N_RESAMPLES) -> FloatArray:
    """The ends, along the first axis, of Deng et al.'s percentile bootstrap of embryos. It ignores the design."""
    rng = np.random.default_rng(0)
    deltas = resampled_means(treated, n_resamples, rng) - resampled_means(control, n_resamples, rng)
    return np.asarray(np.quantile(deltas, [ALPHA / 2, 1 - ALPHA / 2], axis=-1))
