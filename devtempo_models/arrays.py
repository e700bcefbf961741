"""Names for the array types that signatures use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
# One grey plane of any bit depth, indexed [y, x].
Image = NDArray[Any]
# One frame's nuclei in µm, indexed [point, xyz].
Cloud = NDArray[np.floating[Any]]


def quantile(values: NDArray[Any], share: float) -> float:
    """As NumPy's, whose own overhead is most of the time for the pixels of one crop."""
    below, rest = divmod(share * (values.size - 1), 1)
    low, high = np.sort(values, axis=None)[[int(below), int(below) + (rest > 0)]].tolist()
    return float(low + rest * (high - low))
