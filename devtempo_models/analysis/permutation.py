"""Tests that relabel whole embryos. Frames of one embryo are never treated as independent.

Labels come as masks indexed [labelling, embryo], of which the first is the observed one.
"""

from itertools import chain, combinations, product

import numpy as np
from scipy.stats import mannwhitneyu

from devtempo_models.analysis.batches import median_of_known, similarities
from devtempo_models.arrays import BoolArray, FloatArray, IntArray

PAPER_ALPHA, PAPER_SHARE = 0.01, 0.3
_MAX_VALUES_AT_ONCE = 4_000_000


def relabellings(is_treated: BoolArray, stratum: IntArray, count: int, rng: np.random.Generator) -> BoolArray:
    """The observed labels, and `count` shuffles of them within strata."""
    shuffled = np.tile(is_treated, (count + 1, 1))
    for own in np.unique(stratum):
        shuffled[1:, stratum == own] = rng.permuted(shuffled[1:, stratum == own], axis=1)
    return shuffled


def enumerate_labellings(is_treated: BoolArray, stratum: IntArray) -> BoolArray:
    """Return every arrangement of `is_treated` within each `stratum`, with the observed one first."""
    members = [np.flatnonzero(stratum == value) for value in np.unique(stratum)]
    choices = product(*(combinations(indices.tolist(), int(is_treated[indices].sum())) for indices in members))
    labels = np.array([np.isin(np.arange(len(stratum)), list(chain(*choice))) for choice in choices])
    return np.asarray(labels[np.argsort((labels != is_treated).any(axis=1), kind="stable")])


def excess_dissimilarity(units: FloatArray, treated: BoolArray, control: BoolArray) -> tuple[FloatArray, FloatArray]:
    """At each point of `units` [embryo, point, axis], how much less like the controls the treated are than those are
    like each other; and that likeness. Both are indexed [labelling, point], and NaN where a group is too small.
    """
    n_embryos, n_points, n_axes = units.shape
    if n_axes > n_embryos:
        # Embryos span no more axes than they are many.
        units = np.asarray(np.linalg.qr(units.transpose(1, 2, 0), mode="r")).transpose(2, 0, 1)
    flat, present = units.reshape(n_embryos, -1), (np.abs(units).sum(axis=2) > 0.5).astype(np.float32)
    excess, among = [], []
    step = max(_MAX_VALUES_AT_ONCE // flat.shape[1], 1)
    for start in range(0, len(treated), step):
        masks = [own[start : start + step].astype(np.float32) for own in (treated, control)]
        sum_t, sum_c = ((mask @ flat).reshape(len(mask), n_points, -1) for mask in masks)
        n_t, n_c = (np.where(mask @ present >= 2, mask @ present, np.nan) for mask in masks)
        among.append((np.einsum("lpa,lpa->lp", sum_c, sum_c) - n_c) / (n_c * (n_c - 1)))
        excess.append(among[-1] - np.einsum("lpa,lpa->lp", sum_t, sum_c) / (n_t * n_c))
    return np.concatenate(excess), np.concatenate(among)


def scan_p_value(effects: FloatArray, margin: float) -> float:
    """One p-value for a curve of effects [labelling, point], from its highest mean over any of some windows.

    The windows are the whole, its halves and its quarters, overlapping, so a defect of any stage can stand out.
    The observed effect counts only as far as it exceeds the margin.
    """
    n_points, known = effects.shape[1], np.isfinite(effects)
    values = np.where(known, effects, 0)
    scale = np.sqrt(np.mean(values**2, axis=0)) + 1e-9
    values[0] -= margin * known[0]
    values /= scale
    place = (np.arange(n_points) + 0.5) / n_points
    spans = [(start, start + width) for width in (1, 0.5, 0.25) for start in np.arange(0, 1.01 - width, width / 2)]
    sums = values @ np.array([(place >= low) & (place < high) for low, high in spans], dtype=values.dtype).T
    highest = ((sums - sums.mean(axis=0)) / (sums.std(axis=0) + 1e-6)).max(axis=1)
    # Equal labellings can differ by rounding, and must count as ties.
    return float(np.mean(highest >= highest[0] - 1e-4))


def scores_against_controls(units: FloatArray, control: BoolArray) -> FloatArray:
    """Each embryo's median similarity to the controls other than itself, indexed [embryo, point]."""
    return median_of_known(similarities(units, np.flatnonzero(control))).T


def paper_p_values(treated: FloatArray, control: FloatArray) -> FloatArray:
    """A one-sided Mann-Whitney test at each point of scores [embryo, point]; NaN where a group has none."""
    known: BoolArray = np.isfinite(np.concatenate([treated, control]))
    p_values = np.full(known.shape[1], np.nan)
    # SciPy would take the points one by one if any score were missing.
    patterns, of_point = np.unique(known.T, axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        own = of_point == number
        groups = treated[pattern[: len(treated)]][:, own], control[pattern[len(treated) :]][:, own]
        if min(map(len, groups)) > 0:
            p_values[own] = mannwhitneyu(*groups, alternative="less").pvalue
    return p_values


def share_significant(p_values: FloatArray) -> float:
    return float(np.sum(p_values < PAPER_ALPHA) / max(int(np.isfinite(p_values).sum()), 1))
