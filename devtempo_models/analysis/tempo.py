"""One embryo's tempo: stage hours gained per clock hour."""

from dataclasses import dataclass

import numpy as np

from devtempo_models.arrays import FloatArray
from devtempo_models.errors import TooLittleDataError

MIN_FRAMES = 8
MIN_SPAN_H = 2.0
MAX_RELATIVE_MARGIN = 0.75
# In units of a model's resolution (1 h for zebrafish). On 8 real embryos, windows of 2 to 4 h gave delays with an SD
# of 0.15 to 0.2 h, as the whole recording does.
START_WINDOW = 2.5
_MIN_START_FRAMES = 5
_Z_95 = 1.96
_HUBER_K = 1.345
_MAX_BLOCKS = 24
# Errors lose their correlation over this share of the span.
_FADE_SHARE = 0.25


@dataclass(frozen=True)
class TempoFit:
    tempo: float
    tempo_low: float
    tempo_high: float
    residual_rmse_h: float


def fit_tempo(
    *,
    elapsed_h: FloatArray,
    stage_hpf: FloatArray,
    weight: FloatArray,
    sd_h: FloatArray,
    least_span_h: float = MIN_SPAN_H,
) -> TempoFit:
    """Huber regression of stage on time, with a free intercept. Tempo 1.0 matches the reference.

    Takes stages that have not been smoothed over time, and the standard errors of the smoothed ones.
    """
    usable = np.isfinite(elapsed_h) & np.isfinite(stage_hpf) & (weight > 0)
    order = np.argsort(elapsed_h[usable])
    time, stage, weight, sd_h = (values[usable][order] for values in (elapsed_h, stage_hpf, weight, sd_h))
    n_times, span_h = np.unique(time).size, float(np.ptp(time)) if time.size else 0.0
    if n_times < MIN_FRAMES or span_h < least_span_h:
        raise TooLittleDataError(
            f"Only {n_times} usable frames over {span_h:.2f} h lie within the reference's ages; tempo needs "
            f"{MIN_FRAMES} frames over {least_span_h:g} h. Record for longer, or extend the reference."
        )
    slope, intercept = huber_line(time, stage, weight)
    residuals = stage - intercept - slope * time
    margin = _margin(time, residuals, weight, sd_h)
    if margin > MAX_RELATIVE_MARGIN * slope:
        raise TooLittleDataError(
            f"Its tempo would be uncertain by more than {MAX_RELATIVE_MARGIN:.0%}: these stages change too little, or "
            "too unevenly, over this span. Record for longer, or add reference embryos of these ages."
        )
    return TempoFit(slope, slope - margin, slope + margin, float(np.sqrt(np.mean(residuals**2))))


def fit_start_stage_hpf(
    *, elapsed_h: FloatArray, stage_hpf: FloatArray, unsmoothed_hpf: FloatArray, weight: FloatArray, unit_h: float
) -> float:
    """Return the stage at `elapsed_h` 0, from a line through the first START_WINDOW of development.

    The intercept of a line through all frames would turn a later change of tempo into a delay. Frames must be in
    time order. Raises TooLittleDataError if the line would be extrapolated over more than that window's duration.
    """
    is_valid = np.isfinite(unsmoothed_hpf) & (weight > 0)
    elapsed_h, stage_hpf, unsmoothed_hpf, weight = (v[is_valid] for v in (elapsed_h, stage_hpf, unsmoothed_hpf, weight))
    end_index = np.searchsorted(np.maximum.accumulate(stage_hpf), stage_hpf[0] + START_WINDOW * unit_h, "right")
    window_count = max(int(end_index), _MIN_START_FRAMES)
    if elapsed_h[0] > np.ptp(elapsed_h[:window_count]):
        raise TooLittleDataError(
            "Its first frames are unusable or outside the reference's ages, so its stage at the first frame is unknown."
        )
    # A line that spans three times the gap before it does not magnify the error of the stages.
    window = slice(max(window_count, int(np.searchsorted(elapsed_h, 4 * elapsed_h[0]))))
    return huber_line(elapsed_h[window], unsmoothed_hpf[window], weight[window])[1]


def huber_line(time: FloatArray, stage: FloatArray, weight: FloatArray) -> tuple[float, float]:
    """Slope and intercept."""
    robust, middles = weight, [(len(time) - 1) // 2, len(time) // 2]
    for _ in range(20):
        middle, mean = robust @ time / robust.sum(), robust @ stage / robust.sum()
        leverage = robust * (time - middle)
        slope = leverage @ stage / (leverage @ (time - middle))
        residuals = stage - mean - slope * (time - middle)
        size = np.abs(residuals) * np.sqrt(weight)
        # np.median spends most of its time on checks, and this runs for every embryo at each refit.
        limit = _HUBER_K * 1.4826 * (np.sort(size)[middles].sum() / 2) + 1e-9
        robust = weight * limit / np.maximum(size, limit)
    return float(slope), float(mean - slope * middle)


def _margin(time: FloatArray, residuals: FloatArray, weight: FloatArray, sd_h: FloatArray) -> float:
    """Half the slope's interval. A stage's error comes mostly from the embryo's pose, and so lasts for hours.

    One series cannot tell such an error from a real slope, so its size is taken from `sd_h`, unless the series
    strays farther from its line than that allows.
    """
    block = np.arange(len(time)) * min(_MAX_BLOCKS, len(time)) // len(time)
    total = np.bincount(block, weight)
    at, stray_h, error_h = (np.bincount(block, weight * values) / total for values in (time, residuals, sd_h))
    leverage = total * (at - np.average(at, weights=total))
    pull = error_h * leverage / (leverage @ at)
    correlation = np.exp(-np.abs(at[:, None] - at) / (_FADE_SHARE * np.ptp(time)))
    # Three quarters of normal errors lie within 1.15 standard errors. The wildest are left to the robust line.
    excess = max(float(np.quantile(np.abs(stray_h) / error_h, 0.75)) / 1.15, 1)
    return float(_Z_95 * excess * np.sqrt(pull @ correlation @ pull))


def anchored_slope(*, age_hpf: FloatArray, stage_hpf: FloatArray, start_age_hpf: float) -> float:
    """The slope of a line forced through (start age, start age), as Deng et al. define tempo.

    A delay that is already there at the first frame leaks into it.
    """
    since_h = age_hpf - start_age_hpf
    return float(since_h @ (stage_hpf - start_age_hpf) / (since_h @ since_h))
