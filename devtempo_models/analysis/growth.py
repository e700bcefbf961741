"""The growth rate of Toulany et al. (2023): one RANSAC line through the frames of all embryos of a group."""

from dataclasses import dataclass

import numpy as np

from devtempo_models.analysis.tempo import MIN_FRAMES, MIN_SPAN_H
from devtempo_models.arrays import FloatArray, IntArray
from devtempo_models.errors import TooLittleDataError

RESIDUAL_LIMIT_H = 2.0
SAMPLE_POINTS = 2000
N_RESAMPLES = 5000
MIN_RESAMPLED = 3
_N_TRIALS = 100


@dataclass(frozen=True)
class GrowthRate:
    growth_rate: float
    growth_low: float | None
    growth_high: float | None
    r_squared: float
    inlier_share: float


def pooled_growth_rate(*, since_h: FloatArray, gained_h: FloatArray, embryo: IntArray) -> GrowthRate:
    """Takes each frame's age and stage, both less the start age. The line has no intercept, so a delay leaks in."""
    if len(since_h) < MIN_FRAMES or np.ptp(since_h) < MIN_SPAN_H:
        raise TooLittleDataError("No normal embryo of this group has a tempo.")
    rng = np.random.default_rng(0)
    # A sample of all the points would be plain least squares, which the paper's far larger pools never were.
    samples = rng.integers(len(since_h), size=(_N_TRIALS, min(SAMPLE_POINTS, len(since_h) // 10 + 2)))
    slopes = (since_h[samples] * gained_h[samples]).sum(axis=1) / ((since_h[samples] ** 2).sum(axis=1) + 1e-12)
    inliers = max((np.abs(gained_h - slope * since_h) <= RESIDUAL_LIMIT_H for slope in slopes), key=np.count_nonzero)
    if inliers.mean() < 0.5:
        raise TooLittleDataError(
            f"Most frames lie over {RESIDUAL_LIMIT_H:g} h from any line through the start age. Check that age."
        )
    x, y, owner = since_h[inliers], gained_h[inliers], np.unique(embryo[inliers], return_inverse=True)[1]
    sums = np.stack([np.bincount(owner, x * y), np.bincount(owner, x * x)], axis=1)
    slope = float(np.divide(*sums.sum(axis=0)))
    low = high = None
    if len(sums) >= MIN_RESAMPLED:
        resampled = sums[rng.integers(len(sums), size=(N_RESAMPLES, len(sums)))].sum(axis=1)
        low, high = np.quantile(resampled[:, 0] / resampled[:, 1], [0.025, 0.975]).tolist()
    return GrowthRate(slope, low, high, float(1 - np.mean((y - slope * x) ** 2) / y.var()), float(inliers.mean()))
