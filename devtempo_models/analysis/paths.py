"""Never-retreating paths of an embryo's frames through a reference's evenly spaced ages."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from devtempo_models.arrays import FloatArray, IntArray

MAX_TEMPO = 4.0


def reach_rows(age_hpf: FloatArray, elapsed_h: FloatArray) -> IntArray:
    """How many rows the path may advance from each frame to the next."""
    return np.asarray(np.ceil(MAX_TEMPO * np.diff(elapsed_h) / (age_hpf[1] - age_hpf[0])), dtype=int)


def cheapest_path(cost: FloatArray, reach: IntArray) -> IntArray:
    """The first and last rows hold frames that match nothing, so the path may leap out of one and into the other.

    Otherwise it would have to race there through real stages, which would read as a burst of speed.
    """
    total = cost.copy()
    for frame, steps in enumerate(np.minimum(reach, cost.shape[1]).tolist()):
        before = minimum_filter1d(total[frame], steps + 1, mode="nearest", origin=steps // 2)
        before[-1] = total[frame].min()
        total[frame + 1] += np.minimum(before, total[frame, 0])
    rows = np.empty(len(cost), dtype=int)
    rows[-1] = total[-1].argmin()
    for frame in range(len(cost) - 2, -1, -1):
        following = rows[frame + 1]
        lowest = 0 if following == cost.shape[1] - 1 else max(following - reach[frame], 0)
        nearest = lowest + total[frame, lowest : following + 1].argmin()
        rows[frame] = nearest if total[frame, nearest] <= total[frame, 0] else 0
    return rows
