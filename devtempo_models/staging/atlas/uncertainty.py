"""Each frame's standard error. Its shape comes from the frame; its size from held-out embryos (`calibration.py`)."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from devtempo_models.arrays import BoolArray, FloatArray, IntArray
from devtempo_models.staging.atlas.atlas import POINTS_PER_KNOT, Atlas

STILL, SERIES = 0, 1
# Errors are far from normal, so stages that fit worse than the best keep more weight than a normal law gives them.
_TEMPER = 2.0


def still_sd_h(atlas: Atlas, distances: FloatArray, rows: IntArray) -> FloatArray:
    """How widely the stages that also fit a frame lie around the chosen one."""
    misfit = np.maximum(distances[np.arange(len(rows)), rows], 1)[:, None]
    belief = softmax(-atlas.path.shape[1] * distances / (2 * _TEMPER * misfit**2), axis=1)
    spread_h = np.sqrt((belief * (atlas.age_hpf - atlas.age_hpf[rows, None]) ** 2).sum(axis=1))
    return np.asarray(atlas.sd_factors[STILL] * np.hypot(spread_h, _blur_h(atlas)[rows]))


def series_sd_h(atlas: Atlas, points: FloatArray, stage_hpf: FloatArray, within: BoolArray) -> FloatArray:
    """Larger at stages that change slowly, in frames far from the path, and where the path is extrapolated."""
    rows = atlas.rows(stage_hpf)
    distance = ((points - atlas.path[rows]) ** 2).mean(axis=1)
    # The smoother shares a frame's error with its neighbours.
    sums = (np.bincount(rows[within], values, len(atlas.path)) for values in (distance[within], within[within]))
    total, count = (gaussian_filter1d(values, POINTS_PER_KNOT) for values in sums)
    local = (total + 1e-9 * np.median(distance[within])) / (count + 1e-9)
    beyond_h = np.abs(stage_hpf - np.clip(stage_hpf, *stage_hpf[within][[0, -1]]))
    return np.asarray(np.hypot(atlas.sd_factors[SERIES] * (_blur_h(atlas) * np.sqrt(local))[rows], beyond_h / 2))


def _blur_h(atlas: Atlas) -> FloatArray:
    """At each row, the time that development takes to move a point as far as its scatter does."""
    speed = gaussian_filter1d(np.linalg.norm(atlas.velocity, axis=1), 2 * POINTS_PER_KNOT, mode="nearest")
    return np.asarray(1 / (speed + 1e-9))
