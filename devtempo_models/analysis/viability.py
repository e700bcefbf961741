"""When an embryo died. A dying embryo bursts and coagulates, so its chorion turns opaque and stays so."""

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from devtempo_models.arrays import FloatArray

# Pigment takes a day to darken an embryo this much; coagulation does it within the window.
RISE_FACTOR = 1.6
RISE_WINDOW_H = 3.0
LASTING_SHARE = 0.9
NEIGHBOUR_FACTOR = 2.0
# Lighting alone can double the opacity from one well to the next.
RUN_FACTOR = 2.5
_MIN_OPACITY = 0.05
_MIN_NEIGHBOURS = 3


def death_elapsed_h(*, elapsed_h: FloatArray, opacity: FloatArray) -> float | None:
    """The time of the first dead frame, or None. It is judged against the embryo's own past."""
    if len(opacity) < 4:
        return None
    # Mirroring keeps one dark frame, even the last, from counting as a death.
    level = np.maximum(median_filter(opacity, size=3, mode="mirror"), _MIN_OPACITY)
    window_start = np.searchsorted(elapsed_h, elapsed_h - RISE_WINDOW_H)
    # Only a frame that is far darker than the clearest so far can be one.
    for frame in np.flatnonzero((level >= RISE_FACTOR * np.minimum.accumulate(level))[:-1]).tolist():
        start = min(window_start[frame], frame - 1)
        alive = level[start:frame].min()
        if level[frame] < RISE_FACTOR * alive:
            continue
        # A spell of unusually clear frames, as when focus is lost, must not make the return look like death.
        alive = max(alive, np.median(level[:frame]))
        onset = np.sqrt(RISE_FACTOR) * alive
        if level[frame] >= RISE_FACTOR * alive and np.mean(level[frame:] > onset) >= LASTING_SHARE:
            last_alive = start + np.flatnonzero(level[start:frame] <= onset)[-1]
            return float(elapsed_h[last_alive + 1])
    return None


def dead_on_arrival(*, first_opacity: pd.Series[float], field: pd.Series[str]) -> pd.Series[bool]:
    """Embryos that start far more opaque than the rest of their run, and so have no living past to judge by.

    Both series are indexed by embryo.
    """
    opacity = first_opacity.clip(lower=_MIN_OPACITY)
    neighbours = opacity.groupby(field)
    # The lower quartile still lies among the living when half of a well is dead.
    in_field = opacity > NEIGHBOUR_FACTOR * neighbours.transform("quantile", 0.25)
    # Crops with nothing in them say nothing about how opaque a living embryo is.
    in_run = opacity > RUN_FACTOR * opacity[first_opacity > _MIN_OPACITY / 2].median()
    return in_field.where(neighbours.transform("size") >= _MIN_NEIGHBOURS, in_run)
