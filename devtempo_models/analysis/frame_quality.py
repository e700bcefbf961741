"""Which of an embryo's frames are too poor to stage. Each is judged against the embryo's other frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from devtempo_models.arrays import BoolArray, FloatArray
from devtempo_models.segmentation.light import MAX_FOCUS

BLANK = "It shows only noise. Check that the lamp was on and that the field holds an embryo."
BADLY_EXPOSED = "It is much darker or brighter than the frames around it."
BLURRED = "It is out of focus."
FROZEN = "It repeats another frame exactly: the camera or the export was frozen."
DEAD, STRUCK = "Dead.", "Excluded by a person."
FAULTS = (BLANK, BADLY_EXPOSED, BLURRED, FROZEN)
MEASURES = ("focus", "brightness", "clipped_share")

MIN_FOCUS_SHARE = 0.7
EXPOSURE_FACTOR = 2.5
MAX_EXTRA_CLIPPED = 0.3
_WINDOW_H = 8.0
# Moving a real crop's edge by one pixel changed its `focus` by 0.008.
_RECUT_FOCUS_TOLERANCE = 0.02
_MAX_RECUT_FRAMES, _MIN_PRECEDING_REPEATS = 2, 3
# People read and type times to a hundredth of an hour.
TYPED_WITHIN_H = 0.005


def within(elapsed_h: FloatArray, ranges_h: Sequence[Sequence[float | None]]) -> BoolArray:
    """Ranges include both ends, and None leaves one open."""
    inside = np.zeros(len(elapsed_h), dtype=bool)
    for from_h, to_h in ranges_h:
        is_before_end = to_h is None or elapsed_h <= to_h + TYPED_WITHIN_H
        inside |= (elapsed_h >= (from_h or 0) - TYPED_WITHIN_H) & is_before_end
    return inside


def find_frozen_frames(*, focus: FloatArray, brightness: FloatArray, clipped_share: FloatArray) -> BoolArray:
    """Return which frames repeat another one. Sensor noise keeps those of an arrested or dead embryo distinct.

    The first occurrence is valid, unless it is the recording's first frame, whose time of exposure is then unknown.
    """
    is_frozen = np.zeros(len(focus), dtype=bool)
    if len(focus) < 2 or np.isnan(focus).any():
        return is_frozen
    first_indices = np.unique(np.column_stack([focus, brightness, clipped_share]), axis=0, return_index=True)[1]
    is_frozen[:] = True
    is_frozen[first_indices] = False
    # Saturated crops are identical too, and are badly exposed instead.
    is_frozen &= clipped_share < 1
    # The tracker's radius is a running median, so during a freeze the same image can be cut in a second way.
    indices = np.flatnonzero(is_frozen)
    for gap in np.flatnonzero((np.diff(indices) > 1) & (np.diff(indices) <= _MAX_RECUT_FRAMES + 1)).tolist():
        last, resumed = indices[gap : gap + 2].tolist()
        follows_freeze = is_frozen[max(last + 1 - _MIN_PRECEDING_REPEATS, 0) : last + 1].all()
        if follows_freeze and np.ptp(focus[last : resumed + 1]) < _RECUT_FOCUS_TOLERANCE:
            is_frozen[last:resumed] = True
    is_frozen[0] = is_frozen[1]
    return is_frozen


def frame_faults(
    *, elapsed_h: FloatArray, focus: FloatArray, brightness: FloatArray, clipped_share: FloatArray
) -> NDArray[Any]:
    """For each frame, BLANK, BADLY_EXPOSED, BLURRED or None. Frames that were not measured (NaN) pass."""
    if len(elapsed_h) == 0 or np.isnan(focus).any():
        return np.full(len(elapsed_h), None)
    n_near = max(int(np.searchsorted(elapsed_h, elapsed_h[0] + _WINDOW_H)), 5) | 1

    def usual(values: FloatArray) -> FloatArray:
        # Slow drift is no fault: the model is made to ignore it.
        return np.asarray(median_filter(values, min(n_near, len(values)), mode="mirror"))

    is_blank = focus > MAX_FOCUS
    exposure = (brightness + 1e-9) / (usual(brightness) + 1e-9)
    is_badly_exposed = np.abs(np.log(exposure)) > np.log(EXPOSURE_FACTOR)
    is_badly_exposed |= clipped_share > usual(clipped_share) + MAX_EXTRA_CLIPPED
    # Focus that is lost for good would become the usual one, were it not for the sharp frames before.
    seen = np.where(is_blank, np.median(focus), focus)
    is_blurred = focus < MIN_FOCUS_SHARE * np.maximum(usual(seen), 0.85 * np.quantile(seen, 0.75))
    faults = np.array([BLANK, BADLY_EXPOSED, BLURRED], dtype=object)
    return np.select([is_blank, is_badly_exposed, is_blurred], faults, np.array(None))
