"""The baseline for every alignment of clouds: count the nuclei."""

import numpy as np
from scipy.optimize import isotonic_regression

from devtempo_models.arrays import FloatArray, IntArray

_LOG_SCALES = np.linspace(-0.7, 0.3, 101)


def counting_error(log_count: FloatArray, reference_log_count: FloatArray, rows: IntArray, true: FloatArray) -> float:
    """The mean error, in frames, with which the counts place these rows among the reference's frames.

    A constant share of nuclei may be lost. That share is fitted to the truth, so no real count could do better.
    """
    own, reference = (_rising(isotonic_regression(values).x) for values in (log_count, reference_log_count))
    found = np.interp(own[rows] - _LOG_SCALES[:, None], reference, np.arange(len(reference)))
    return float(np.abs(found - true).mean(axis=1).min())


def _rising(steps: FloatArray) -> FloatArray:
    """A ramp from the first frame of each count to that of the next."""
    levels, starts = np.unique(steps, return_index=True)
    return np.asarray(np.interp(np.arange(len(steps)), np.r_[starts, len(steps)], np.r_[levels, levels[-1] + 1e-3]))
