"""Whether the temperatures logged with a field's frames can be summarized as one value."""

import numpy as np
from scipy.ndimage import median_filter

from devtempo_models.arrays import FloatArray

# Between the 5th and 95th percentiles. Four real ACQUIFER logs span at most 0.5 °C, and 1.5 °C changes tempo by 14%.
MAX_RANGE_C = 1.5
# Between mean and median. It catches a heat shock that is too brief for the percentiles, and is 2% of tempo.
MAX_SKEW_C = 0.25


def find_temperature_change(logged_c: FloatArray) -> tuple[float, float] | None:
    """Return the lowest and highest temperature if `logged_c` is not constant. NaN and single outliers are ignored."""
    logged_c = logged_c[np.isfinite(logged_c)]
    if len(logged_c) < 3:
        return None
    smoothed_c = median_filter(logged_c, size=3, mode="mirror")
    low_c, median_c, high_c = np.quantile(smoothed_c, [0.05, 0.5, 0.95])
    if high_c - low_c <= MAX_RANGE_C + 1e-9 and abs(smoothed_c.mean() - median_c) <= MAX_SKEW_C:
        return None
    return float(smoothed_c.min()), float(smoothed_c.max())


def describe_temperature_change(low_c: float, high_c: float) -> str:
    return (
        f"the logged temperature changes during the run, between {low_c:.1f} and {high_c:.1f} °C. `temperature_c` is "
        "withheld, so these embryos enter no Arrhenius fit and no reference. To use only a constant first part, set "
        "`max_frames`."
    )


def select_temperature_c(logged_c: FloatArray, run_median_c: float | None) -> float | None:
    """Return `run_median_c`, unless the median of this field's `logged_c` differs from it by over MAX_RANGE_C / 2."""
    if run_median_c is None or np.isnan(logged_c).all():
        return run_median_c
    median_c = round(float(np.nanmedian(logged_c)), 2)
    return median_c if abs(median_c - run_median_c) > MAX_RANGE_C / 2 else run_median_c
