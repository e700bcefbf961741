"""Find the temperatures over which ln rate follows one line, by segmented regression on -1/RT.

A bend at either end, in either direction, counts only if it is significant against the series' own scatter. Noise that
raises Ea is then trimmed about as often as noise that lowers it.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy import special

from devtempo_models.arrays import FloatArray
from devtempo_models.errors import TooLittleDataError

MIN_TEMPERATURES = 3
# Levels of the F-test for a first and a second bend. They and the next two values were chosen on the simulations in
# benchmarks/statistics.py.
_BEND_ALPHA, _SECOND_BEND_ALPHA = 0.025, 0.005
# A range that changes Ea by over this fraction must pass this level, since a false one would dominate the error.
_LARGE_CHANGE_FRACTION, _LARGE_CHANGE_ALPHA = 0.4, 0.001
# It must also span this much of -1/RT, in mol/kJ: 4 °C at 28 °C. Noise makes steep segments that are shorter.
_MIN_LARGE_CHANGE_SPAN = 5.2e-3
# A short series leaves almost no degrees of freedom, so its scatter is pooled with one at this SD of ln rate: that of
# the zebrafish rates of Toulany et al. (2023).
_PRIOR_SD_LN, _PRIOR_DF = 0.03, 1
# A plateau has under this fraction of the steepest segment's Ea, and under this Ea (a Q10 of 1.7). Development has a
# Q10 of 2 to 3.
_PLATEAU_SLOPE_FRACTION, _MAX_PLATEAU_EA_KJ_MOL = 0.45, 40.0
# Near a knot, a temperature stays if it is within this many SDs of the line, and within this difference of ln rate.
# With these, the rule gives the ranges that Toulany et al. chose by eye.
_TOLERANCE_SD, _MAX_TOLERANCE_LN = 3.0, 0.10
# Knots whose sum of squares exceeds the best by fewer variances than this lie in its 95% confidence set.
_KNOT_CHI_SQUARED = 3.84
# Candidate knots in each gap between temperatures, and in all. The second bounds the time for two knots.
_KNOTS_PER_GAP, _MAX_KNOT_COUNT = 4, 41


@dataclass(frozen=True)
class _SegmentedFits:
    """Least-squares fits with one number of knots, indexed by candidate. Segments are ordered from cold to warm."""

    edges: FloatArray
    slopes_kj_mol: FloatArray
    squared_error: FloatArray
    df: int

    @property
    def best(self) -> int:
        return int(self.squared_error.argmin())

    @property
    def variance(self) -> float:
        return float((self.squared_error.min() + _PRIOR_DF * _PRIOR_SD_LN**2) / (self.df + _PRIOR_DF))


def select_linear_range(inverse_rt: FloatArray, ln_rate: FloatArray) -> slice:
    """Return the indices to fit. `inverse_rt` is -1/RT in mol/kJ, strictly increasing, with one `ln_rate` for each.

    Raises TooLittleDataError if a bend is too uncertain for the change in Ea that it would make.
    """
    count = len(ln_rate)
    if count <= MIN_TEMPERATURES:
        return _select_from_three(inverse_rt, ln_rate) if count == MIN_TEMPERATURES else slice(0, count)
    inverse_rt = inverse_rt - inverse_rt.mean()
    line, fits = _fit_segments(inverse_rt, ln_rate, 0), _fit_segments(inverse_rt, ln_rate, 1)
    if count > MIN_TEMPERATURES + 1:
        two_knots = _fit_segments(inverse_rt, ln_rate, 2)
        if _test_bend(fits, two_knots) <= _SECOND_BEND_ALPHA:
            fits = two_knots
    slopes, widths = fits.slopes_kj_mol[fits.best], np.diff(fits.edges[fits.best])
    is_plateau = slopes < min(_PLATEAU_SLOPE_FRACTION * slopes.max(), _MAX_PLATEAU_EA_KJ_MOL)
    if is_plateau.all() or (p_value := _test_bend(line, fits)) > _BEND_ALPHA:
        return slice(0, count)
    kept = _trim_to_segment(inverse_rt, ln_rate, fits, int(np.argmax(widths * ~is_plateau)))
    kept_slope, overall_slope = np.polyfit(inverse_rt[kept], ln_rate[kept], 1)[0], line.slopes_kj_mol.item()
    is_large_change = abs(kept_slope - overall_slope) > _LARGE_CHANGE_FRACTION * abs(overall_slope)
    is_uncertain = p_value > _LARGE_CHANGE_ALPHA or np.ptp(inverse_rt[kept]) < _MIN_LARGE_CHANGE_SPAN
    if is_large_change and is_uncertain and len(ln_rate[kept]) >= MIN_TEMPERATURES:
        raise TooLittleDataError(
            f"The rates may bend (p = {p_value:.2g}), and Ea depends on it: {overall_slope:.0f} kJ/mol over all "
            f"temperatures, {kept_slope:.0f} without the bend. Add temperatures, or set the range."
        )
    return kept


@lru_cache(maxsize=12)
def _build_designs(inverse_rt: tuple[float, ...], knot_count: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each candidate's segment edges, design matrix and pseudoinverse."""
    count = len(inverse_rt)
    indices = np.linspace(1, count - 2, min(_KNOTS_PER_GAP * (count - 3) + 1, _MAX_KNOT_COUNT))
    # A middle segment must span two gaps, or it would model a single outlier as a step.
    knots = [pair for pair in combinations(indices, knot_count) if (np.diff(pair) >= 2 - 1e-9).all()]
    edges = np.interp([(0, *pair, count - 1) for pair in knots], np.arange(count), inverse_rt)
    ramps = np.clip(np.array(inverse_rt)[:, None], edges[:, None, :-1], edges[:, None, 1:])
    designs = np.concatenate([np.ones_like(ramps[..., :1]), ramps], axis=2)
    return edges, designs, np.linalg.pinv(designs)


def _fit_segments(inverse_rt: FloatArray, ln_rate: FloatArray, knot_count: int) -> _SegmentedFits:
    edges, designs, pseudoinverses = _build_designs(tuple(inverse_rt), knot_count)
    coefficients = pseudoinverses @ ln_rate
    residuals = np.einsum("cnp,cp->cn", designs, coefficients) - ln_rate
    return _SegmentedFits(edges, coefficients[:, 1:], (residuals**2).sum(axis=1), len(ln_rate) - 2 - knot_count)


def _test_bend(simpler: _SegmentedFits, fuller: _SegmentedFits) -> float:
    """Return the p-value of the additional knots of `fuller`, corrected for the search over their positions."""
    gain, added_df = max(float(simpler.squared_error.min() - fuller.squared_error.min()), 0), simpler.df - fuller.df
    p_value = special.fdtrc(added_df, fuller.df + _PRIOR_DF, gain / added_df / fuller.variance)
    # Fits with neighbouring knots are correlated, so the factor is smaller than Bonferroni's.
    return float(p_value * simpler.df ** (added_df / 2))


def _trim_to_segment(inverse_rt: FloatArray, ln_rate: FloatArray, fits: _SegmentedFits, segment: int) -> slice:
    """Start from the outermost plausible knots, and drop end temperatures that are off the line through the rest."""
    variance = fits.squared_error.min() / fits.df
    plausible = fits.edges[fits.squared_error <= fits.squared_error.min() + _KNOT_CHI_SQUARED * variance + 1e-12]

    def find_indices(edges: FloatArray) -> tuple[int, int]:
        low, high = edges[:, segment].min() - 1e-12, edges[:, segment + 1].max() + 1e-12
        return int(np.searchsorted(inverse_rt, low)), int(np.searchsorted(inverse_rt, high, "right"))

    def is_off_line(index: int, start: int, stop: int) -> bool:
        line = np.polyfit(inverse_rt[start:stop], ln_rate[start:stop], 1)
        tolerance_ln = min(_TOLERANCE_SD * np.sqrt(variance) + 1e-9, _MAX_TOLERANCE_LN)
        return bool(abs(ln_rate[index] - np.polyval(line, inverse_rt[index])) > tolerance_ln)

    (start, stop), (inner_start, inner_stop) = find_indices(plausible), find_indices(fits.edges[[fits.best]])
    while stop > inner_stop and is_off_line(stop - 1, inner_start, stop - 1):
        stop -= 1
    while start < inner_start and is_off_line(start, start + 1, stop):
        start += 1
    return slice(start, stop)


def _select_from_three(inverse_rt: FloatArray, ln_rate: FloatArray) -> slice:
    """Three rates give no estimate of scatter, so an end goes only if the rate all but stops changing there."""
    slopes, gaps = np.diff(ln_rate) / np.diff(inverse_rt), np.diff(inverse_rt)
    flat = int(slopes.argmin())
    is_plateau = slopes[flat] < min(_PLATEAU_SLOPE_FRACTION / 2 * slopes.max(), _MAX_PLATEAU_EA_KJ_MOL)
    if slopes.max() > 0 and is_plateau and np.ptp(slopes) * gaps[flat] > _MAX_TOLERANCE_LN:
        return slice(1 - flat, 3 - flat)
    return slice(0, 3)
