"""Find where an embryo pauses or arrests. Its speeds are compared with its own, never with the clock's."""

import numpy as np
from scipy.ndimage import binary_dilation, label, uniform_filter1d

from devtempo_models.arrays import BoolArray, FloatArray

# A stall is slower than this share of the embryo's usual speed, and loses at least one unit of development.
STALL_SHARE = 0.45
# A motionless embryo varies little more than its noise does, and far less than usual, for this many units.
MOTIONLESS_SPAN = 2.0
_NOISE_FACTOR = 1.6
_USUAL_SHARE = 0.25
_MIN_STEPS = 7


def lost_in_stalls_h(
    elapsed_h: FloatArray, points: FloatArray, stage_hpf: FloatArray, within: BoolArray, unit_h: float
) -> FloatArray:
    """At each frame, the development that stalls have cost so far."""
    gained_h, step_h = np.diff(stage_hpf), np.diff(elapsed_h)
    speed, counted = np.maximum(gained_h, 0) / step_h, within[1:] & within[:-1]
    weights = speed * step_h * counted + 1e-12
    usual = max(_usual(speed, weights), 1e-3)
    stall = label(counted & (speed < STALL_SHARE * usual))[0]
    lost_h = (usual - speed) * step_h * (stall > 0)
    lost_h *= np.bincount(stall, lost_h)[stall] >= unit_h
    # Stages blur the ends of a stall by an hour or so. Where the picture itself stops, that places them better.
    still = counted & _motionless(points, weights, round(MOTIONLESS_SPAN * unit_h / usual / np.median(step_h)))
    is_placed = np.bincount(stall, still)[stall] > np.bincount(stall)[stall] / 2
    lost_h = np.where(still, usual * step_h, lost_h * ~is_placed)
    return np.asarray(np.r_[0, np.cumsum(lost_h)])


def _motionless(points: FloatArray, weights: FloatArray, n_steps: int) -> BoolArray:
    """For each step from one frame to the next, whether it lies in a stretch of `n_steps` with no change."""
    n_steps = max(n_steps, _MIN_STEPS) | 1
    if n_steps >= len(weights):
        return np.zeros(len(weights), dtype=bool)

    def around(values: FloatArray) -> FloatArray:
        return np.asarray(uniform_filter1d(values, n_steps, axis=0, mode="reflect"))

    middles = (points[1:] + points[:-1]) / 2
    noise = around((np.diff(points, axis=0) ** 2).mean(axis=1)) / 2
    variance = (around(middles**2) - around(middles) ** 2).mean(axis=1) + noise / 2
    is_centre = (variance <= _NOISE_FACTOR * noise + 1e-9) & (variance < _USUAL_SHARE * _usual(variance, weights))
    # A stretch that overhangs an end holds fewer frames, and so varies less.
    is_centre[: n_steps // 2] = is_centre[-(n_steps // 2) :] = False
    return np.asarray(binary_dilation(is_centre, np.ones(n_steps, dtype=bool)))


def _usual(values: FloatArray, weights: FloatArray) -> float:
    """The median by development gained, so that a long arrest cannot set it."""
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
