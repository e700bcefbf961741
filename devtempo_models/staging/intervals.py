"""What a stage's interval can honestly say."""

import numpy as np

from devtempo_models.arrays import BoolArray, FloatArray
from devtempo_models.staging.interface import Staging

# Embryos older than the reference are mostly staged within this share of its ages from its end.
_OPEN_SHARE = 0.2
_CLOCK_SLACK = 0.05


def interval_hpf(staging: Staging, ages_hpf: tuple[float, float]) -> tuple[FloatArray, FloatArray]:
    """The 95% interval. For a still, an end is NaN where the embryo could lie any way beyond the reference."""
    first, last = ages_hpf
    low, high = np.maximum(staging.stage_hpf - 1.96 * staging.sd_h, 0), staging.stage_hpf + 1.96 * staging.sd_h
    if not staging.as_stills:
        return low, high
    # Little comes before a reference that starts near fertilisation.
    before_h, after_h = min(_OPEN_SHARE * (last - first), first / 2), _OPEN_SHARE * (last - first)
    return np.where(low < first + before_h, np.nan, low), np.where(high > last - after_h, np.nan, high)


def beyond_by_the_clock(staging: Staging, age_hpf: FloatArray, ages_hpf: tuple[float, float]) -> BoolArray:
    """Stills whose known age lies outside the reference's. They would get a stage inside it all the same."""
    first, last = ages_hpf
    slack_h = _CLOCK_SLACK * (last - first)
    return np.asarray(staging.as_stills & ((age_hpf < first - slack_h) | (age_hpf > last + slack_h)))
