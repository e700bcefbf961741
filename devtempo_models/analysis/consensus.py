"""The epochs of several embryos' mean self-similarity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from devtempo_models.analysis.batches import nearest_rows
from devtempo_models.analysis.epochs import AGREEMENT_SHARE, epochs_of_matrix
from devtempo_models.arrays import FloatArray, IntArray

# A matrix is centred on its own span, so those of much shorter recordings do not line up with the rest.
_MIN_SPAN_SHARE = 0.8


@dataclass(frozen=True)
class Consensus:
    # The embryos that count.
    used: list[int]
    time_h: FloatArray
    mean: FloatArray
    sd: FloatArray
    starts: IntArray
    # For each start, the share of those embryos that have a boundary of their own near it.
    agreement: FloatArray


def consensus(
    times_h: Sequence[FloatArray], matrices: Sequence[FloatArray], boundaries_h: Sequence[FloatArray]
) -> Consensus:
    """Takes each embryo's times, its self-similarity at those, and its own boundaries."""
    time_h = max(times_h, key=np.ptp)
    used = [row for row, own in enumerate(times_h) if np.ptp(own) >= _MIN_SPAN_SHARE * np.ptp(time_h)]
    rows = {row: nearest_rows(times_h[row], time_h, np.inf) for row in used}
    aligned = np.stack([matrices[row][np.ix_(own, own)] for row, own in rows.items()])
    starts = epochs_of_matrix(aligned.mean(axis=0, dtype=np.float64))
    tolerance_h = max(AGREEMENT_SHARE * float(np.ptp(time_h)), 1.01 * float(np.median(np.diff(time_h))))
    near = [(np.abs(time_h[starts, None] - boundaries_h[row]) <= tolerance_h).any(axis=1) for row in used]
    return Consensus(used, time_h, aligned.mean(axis=0), aligned.std(axis=0), starts, np.mean(near, axis=0))
