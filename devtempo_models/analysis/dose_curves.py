"""Log-logistic curves, with profile-likelihood intervals for their midpoints.

Unlike Wald's, such an interval stays honest when one dose kills none and the next kills all.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special, stats

from devtempo_models.analysis.effects import ALPHA
from devtempo_models.arrays import FloatArray

N_TEMPO_PARAMETERS, N_SHARE_PARAMETERS = 4, 3
# The midpoint is looked for up to this factor beyond the doses.
_REACH = 1000
_LN_HILL = (float(np.log(0.3)), float(np.log(30)))
_N_STEPS = (81, 21, 11)
_N_ZOOMS = 4
# Finney's rule: groups that scatter more than chance at this level widen the interval.
_HETEROGENEITY_P = 0.15
# With no controls, the baseline share is taken to be at most what a valid test allows.
_UNSEEN_BASELINE = 0.1
Loss = Callable[..., FloatArray]


@dataclass(frozen=True)
class Curve:
    ec50: float
    # 0 or infinity where the data sets no limit.
    low: float
    high: float
    hill: float
    # With no dose, and with an endless one.
    baseline: float
    plateau: float
    # Of any dependence on dose.
    p_value: float

    def at(self, dose: FloatArray) -> FloatArray:
        return self.baseline + (self.plateau - self.baseline) * _rise(dose, np.log(self.ec50), np.log(self.hill))


def _rise(dose: FloatArray, ln_ec50: FloatArray | float, ln_hill: FloatArray | float) -> FloatArray:
    return np.where(dose > 0, special.expit(np.exp(ln_hill) * (np.log(np.where(dose > 0, dose, 1)) - ln_ec50)), 0)


def fit_tempos(dose: FloatArray, tempo: FloatArray, added_variance: float = 0.0) -> Curve:
    """Least squares, over more values than parameters. The plateau lies between 0 and twice the baseline."""
    doses, number, n = np.unique(dose, return_inverse=True, return_counts=True)
    mean, weight, df = np.bincount(number, tempo) / n, n / n.sum(), len(tempo) - N_TEMPO_PARAMETERS
    scatter = np.sum((tempo - mean[number]) ** 2) + df * added_variance + 1e-12

    def fitted(ln_ec50: FloatArray, ln_hill: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        rise = _rise(doses, ln_ec50[..., None], ln_hill[..., None])
        centred = rise - (rise @ weight)[..., None]
        slope = centred * mean @ weight / (centred**2 @ weight + 1e-30)
        change = np.clip(slope / np.maximum(mean @ weight - slope * (rise @ weight), 1e-9), -1, 1)
        shape = 1 + change[..., None] * rise
        baseline = shape * mean @ weight / (shape**2 @ weight + 1e-30)
        return baseline, baseline * (1 + change), scatter + (mean - baseline[..., None] * shape) ** 2 @ n

    def loss(*parameters: FloatArray) -> FloatArray:
        return np.asarray(df * np.log(fitted(*parameters)[2]))

    bounds = np.array([_ln_reach(doses), _LN_HILL])
    best, curve = _profile(loss, bounds, df * np.log1p(stats.f.isf(ALPHA, 1, df) / df))
    baseline, plateau, squares = map(float, fitted(*best))
    gain = (scatter + (mean - tempo.mean()) ** 2 @ n - squares) / (N_TEMPO_PARAMETERS - 1)
    p_value = float(stats.f.sf(gain / (squares / df), N_TEMPO_PARAMETERS - 1, df))
    return replace(curve, baseline=baseline, plateau=plateau, p_value=p_value)


def fit_shares(dose: FloatArray, n_affected: FloatArray, n: FloatArray) -> Curve:
    """Binomial, for groups of embryos. The midpoint is of those that would have been spared with no dose."""
    doses, number = np.unique(dose, return_inverse=True)
    hit, total = np.bincount(number, n_affected), np.bincount(number, n)

    def deviance(share: FloatArray) -> FloatArray:
        share = np.clip(share, 1e-12, 1 - 1e-12)
        return np.asarray(-2 * (np.log(share) @ hit + np.log1p(-share) @ (total - hit)))

    def loss(ln_ec50: FloatArray, ln_hill: FloatArray, root: FloatArray) -> FloatArray:
        # By its root, so that the search steps finely through small baselines.
        baseline = root[..., None] ** 2
        return deviance(baseline + (1 - baseline) * _rise(doses, ln_ec50[..., None], ln_hill[..., None]))

    bounds, df = (
        np.array([_ln_reach(doses), _LN_HILL, (0, 0.99 if doses[0] == 0 else _UNSEEN_BASELINE**0.5)]),
        len(dose) - N_SHARE_PARAMETERS,
    )
    best, curve = _profile(loss, bounds, stats.chi2.isf(ALPHA, 1))
    gain = float(deviance(np.full(len(doses), hit.sum() / total.sum())) - loss(*best))
    p_value = stats.chi2.sf(gain, 2)
    expected = replace(curve, baseline=best[2] ** 2, plateau=1).at(dose)
    # A lone death where almost none was expected is no sign that groups differ.
    pearson = np.sum((n_affected - n * expected) ** 2 / (n * np.maximum(expected * (1 - expected), 0.02)))
    # The chi-squared limit covers too seldom when few embryos are at doses that affect only some.
    allowed = stats.f.isf(ALPHA, 1, 10 + 2 * np.sum(n * expected * (1 - expected)))
    if df > 0 and stats.chi2.sf(pearson, df) < _HETEROGENEITY_P:
        allowed = max(allowed, pearson / df * stats.f.isf(ALPHA, 1, df))
        p_value = stats.f.sf(gain / 2 / (pearson / df), 2, df)
    best, curve = _profile(loss, bounds, allowed)
    return replace(curve, baseline=float(best[2] ** 2), plateau=1.0, p_value=float(p_value))


def _ln_reach(doses: FloatArray) -> tuple[float, float]:
    return float(np.log(doses[doses > 0].min() / _REACH)), float(np.log(doses.max() * _REACH))


def _profile(loss: Loss, bounds: FloatArray, allowed: float) -> tuple[FloatArray, Curve]:
    """The best parameters, and the midpoints at which the loss can be within `allowed` of theirs.

    The loss has flat stretches and several dips, which a descent would get lost in. So grids close in on them.
    """
    box = bounds
    for _ in range(_N_ZOOMS):
        axes = [np.linspace(low, high, n) for (low, high), n in zip(box, _N_STEPS, strict=False)]
        losses = loss(*np.meshgrid(*axes, indexing="ij", sparse=True))
        near = np.argwhere(losses <= losses.min() + 3 * allowed)
        box = np.array(
            [own[np.clip([i.min() - 2, i.max() + 2], 0, len(own) - 1)] for own, i in zip(axes, near.T, strict=True)]
        )
    # Where none is affected at one dose and all at the next, any midpoint between them fits. Take the middle one.
    tied = np.flatnonzero((profile := losses.reshape(len(axes[0]), -1).min(axis=1)) <= losses.min() + 1e-3)
    place = (middle := tied[len(tied) // 2]), *np.unravel_index(losses[middle].argmin(), losses.shape[1:])
    start = [own[i] for own, i in zip(axes, place, strict=True)]
    limits = optimize.Bounds(bounds[:, 0].astype(float), bounds[:, 1].astype(float))
    best = optimize.minimize(lambda own, *_: float(loss(*own)), np.array(start), method="L-BFGS-B", bounds=limits)
    ln_ec50, excess = axes[0], profile - best.fun - allowed
    inside = np.flatnonzero(excess <= max(float(excess.min()), 0))
    ends: list[float] = []
    for last, step, bound in ((inside[0], -1, bounds[0, 0]), (inside[-1], 1, bounds[0, 1])):
        if 0 <= last + step < len(ln_ec50):
            ends.append(np.interp(0, excess[[last, last + step]], ln_ec50[[last, last + step]]))
        else:
            ends.append(step * np.inf if ln_ec50[last] == bound else ln_ec50[last])
    ec50, low, high, hill = np.exp([best.x[0], min(ends[0], best.x[0]), max(ends[1], best.x[0]), best.x[1]]).tolist()
    return best.x, Curve(ec50, low, high, hill, np.nan, np.nan, np.nan)
