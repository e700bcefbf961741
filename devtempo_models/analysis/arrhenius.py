"""Activation energy from rates at several temperatures."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import stats

from devtempo_models.analysis.arrhenius_range import MIN_TEMPERATURES, select_linear_range
from devtempo_models.arrays import BoolArray, FloatArray, IntArray
from devtempo_models.errors import InputError, TooLittleDataError

GAS_CONSTANT_KJ_MOL_K = 8.314e-3
ZERO_C_IN_K = 273.15
MIN_SPREAD_C = 2.0
# Runs at one setting log slightly different temperatures, and must not pass for different ones.
SAME_TEMPERATURE_C = 0.3


@dataclass(frozen=True)
class ArrheniusFit:
    ea_kj_mol: float
    ea_low: float
    ea_high: float
    # Ea over all temperatures, and its extremes when each end of the range moves by up to one temperature.
    ea_all_kj_mol: float
    ea_range_low: float
    ea_range_high: float
    q10: float
    r_squared: float
    min_temperature_c: float
    max_temperature_c: float
    n_temperatures: int
    # For each rate given: whether the fit used it, and ln(rate / fitted rate).
    used: BoolArray
    residual_ln: FloatArray


def fit_arrhenius(
    *, temperature_c: FloatArray, rate: FloatArray, range_c: tuple[float, float] | None = None
) -> ArrheniusFit:
    """Least squares of ln rate on 1/T, with a 95% t-interval. Each temperature counts once.

    Without `range_c`, temperatures beyond a significant bend at either end are left out.
    """
    if not (np.isfinite(temperature_c).all() and np.isfinite(rate).all() and (rate > 0).all()):
        raise InputError("every temperature must be a number, and every rate a number above zero.")
    used = np.ones(len(rate), dtype=bool)
    if range_c is not None:
        used = (temperature_c >= range_c[0] - 1e-9) & (temperature_c <= range_c[1] + 1e-9)
    level, level_c, level_ln = _average_by_level(temperature_c[used], rate[used])
    kept = slice(0, len(level_c)) if range_c else select_linear_range(warmth(level_c), level_ln)
    _require_enough(level_c[kept], range_c, trimmed_c=np.delete(level_c, kept))
    used[used] = (level >= kept.start) & (level < kept.stop)
    level_c, level_ln, n = level_c[kept], level_ln[kept], len(level_c[kept])

    line = stats.linregress(warmth(level_c), level_ln)
    all_level, all_c, all_ln = _average_by_level(temperature_c, rate)
    nearby_kj_mol = [float(line.slope), *_fit_nearby_ranges(all_c, all_ln, all_level[used])]
    margin = stats.t.ppf(0.975, n - 2) * line.stderr if np.ptp(level_ln) else 0.0
    return ArrheniusFit(
        ea_kj_mol=float(line.slope),
        ea_low=float(line.slope - margin),
        ea_high=float(line.slope + margin),
        ea_all_kj_mol=float(stats.linregress(warmth(all_c), all_ln).slope),
        ea_range_low=min(nearby_kj_mol),
        ea_range_high=max(nearby_kj_mol),
        q10=float(np.exp(10 * stats.linregress(level_c, level_ln).slope)),
        r_squared=float(np.nan_to_num(line.rvalue**2)),
        min_temperature_c=float(temperature_c[used].min()),
        max_temperature_c=float(temperature_c[used].max()),
        n_temperatures=n,
        used=used,
        residual_ln=np.log(rate) - line.intercept - line.slope * warmth(temperature_c),
    )


def warmth(temperature_c: FloatArray) -> FloatArray:
    """-1/RT, against which the slope of ln rate is Ea in kJ/mol."""
    return np.asarray(-1 / (GAS_CONSTANT_KJ_MOL_K * (temperature_c + ZERO_C_IN_K)))


def temperature_levels(temperature_c: FloatArray, within_c: float = SAME_TEMPERATURE_C) -> IntArray:
    """Number the distinct temperatures from the coldest, counting near-equal ones as one."""
    starts: list[float] = []
    for value in np.unique(temperature_c).tolist():
        if not starts or value - starts[-1] > within_c + 1e-9:
            starts.append(value)
    return np.searchsorted(starts, temperature_c, side="right") - 1


def _average_by_level(temperature_c: FloatArray, rate: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return each rate's index in `temperature_levels`, and each level's mean temperature and mean ln rate."""
    level = temperature_levels(temperature_c)
    counts = np.bincount(level)
    return level, np.bincount(level, temperature_c) / counts, np.bincount(level, np.log(rate)) / counts


def _fit_nearby_ranges(level_c: FloatArray, level_ln: FloatArray, used_levels: IntArray) -> list[float]:
    """Return Ea in kJ/mol for each range whose ends are within one level of those of `used_levels`."""
    ranges = (
        slice(max(used_levels.min() + cold_shift, 0), used_levels.max() + 1 + warm_shift)
        for cold_shift, warm_shift in product((-1, 0, 1), repeat=2)
    )
    return [
        float(np.polyfit(warmth(level_c[levels]), level_ln[levels], 1)[0])
        for levels in ranges
        if len(level_c[levels]) >= MIN_TEMPERATURES
    ]


def _require_enough(level_c: FloatArray, range_c: tuple[float, float] | None, trimmed_c: FloatArray) -> None:
    if len(level_c) >= MIN_TEMPERATURES and np.ptp(level_c) >= MIN_SPREAD_C - 1e-9:
        return
    where = f" between {range_c[0]:g} and {range_c[1]:g} °C" if range_c else ""
    if (trimmed_c > level_c.max(initial=-np.inf)).any():
        where += " below the warm plateau"
    elif len(trimmed_c):
        where += " above the bend at the cold end"
    found = ", ".join(f"{value:.1f}" for value in level_c) + " °C" if len(level_c) else "none"
    mend = "Add runs on that side, or set the range." if len(trimmed_c) else "Add runs at other temperatures."
    raise TooLittleDataError(
        f"Too few temperatures{where} ({found}): a fit needs {MIN_TEMPERATURES} that span "
        f"{MIN_SPREAD_C:g} °C or more. {'Widen the range.' if range_c else mend}"
    )
