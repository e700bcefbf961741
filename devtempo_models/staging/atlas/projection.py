"""From reference embryos to a projection of their features, and their mean path through it.

A ridge regression takes features to one score for each stretch of age. With few embryos it also learns their
quirks, and an unseen embryo then seems to change less than they did, which reads as slowness. Scores from
regressions that left their embryo out err the other way, having learned from fewer. So the path lies between the
two, and the scatter about it comes from left-out embryos alone.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import cho_factor, cho_solve

from devtempo_models.arrays import BoolArray, FloatArray
from devtempo_models.staging.atlas.atlas import POINTS_PER_KNOT, Atlas
from devtempo_models.staging.limits import covered_ages_hpf

RIDGE = 0.005
BEND_COST = 0.05
UNSEEN_SHARE = 0.5
# Unseen embryos scatter this much more than new pictures of seen ones.
_UNSEEN_SCATTER = 2.0


@dataclass(frozen=True)
class Examples:
    """One reference embryo by age: its frames in time order, and re-imaged copies of some."""

    # Embryos of one group are left out together.
    group: int
    interval_h: float
    age_hpf: FloatArray
    values: FloatArray
    copy_age_hpf: FloatArray
    copy_values: FloatArray

    def times(self, matrix: FloatArray, centre: FloatArray) -> Examples:
        values, copy_values = ((own - centre) @ matrix for own in (self.values, self.copy_values))
        return replace(self, values=values, copy_values=copy_values)


class Regressions:
    """The regression on any set of the reference's groups, from sums that are taken once."""

    def __init__(self, reference: Sequence[Examples]) -> None:
        self.reference = reference
        self.knots = _knots(reference)
        groups = {embryo.group for embryo in reference}
        ages, features = _pooled(reference, self.knots)
        self.centre, self._scale = features.mean(axis=0), features.std(axis=0)
        self._scale += 1e-3 * self._scale.mean() + 1e-9
        mean_basis = _basis(ages, self.knots).mean(axis=0)
        self._ridge = RIDGE * len(ages)
        self._sums = {}
        for group in groups:
            ages, features = _pooled([embryo for embryo in reference if embryo.group == group], self.knots)
            features = ((features - self.centre) / self._scale).astype(np.float32)
            # The basis sums to 1, so its first column says nothing more.
            targets = (_basis(ages, self.knots) - mean_basis)[:, 1:].astype(np.float32)
            self._sums[group] = features.T @ features, features.T @ targets
        self._solved: dict[frozenset[int], FloatArray] = {}

    def on(self, groups: frozenset[int]) -> FloatArray:
        if groups not in self._solved:
            gram, moments = (np.add.reduce([self._sums[group][part] for group in sorted(groups)]) for part in (0, 1))
            gram = gram.astype(np.float64) + self._ridge * np.eye(len(gram))
            solved = cho_solve(cho_factor(gram.T, overwrite_a=True, check_finite=False), moments, check_finite=False)
            self._solved[groups] = (solved / self._scale[:, None]).astype(np.float32)
        return self._solved[groups]

    def optimism(self, groups: frozenset[int], n_examples: int) -> float:
        """How much larger its errors are on new pictures than on its own, by generalised cross-validation."""
        strengths = np.linalg.eigvalsh(np.add.reduce([self._sums[group][0] for group in sorted(groups)])).clip(0)
        return float(1 / max(1 - np.sum(strengths / (strengths + self._ridge)) / n_examples, 0.02))


def fit_atlas(regressions: Regressions, groups: Collection[int]) -> tuple[Atlas, list[Examples]]:
    """An atlas of these groups that is not yet calibrated, and their points in it as unseen embryos.

    There are no such points if some ages are shown by one group alone.
    """
    used = frozenset(groups)
    reference = [embryo for embryo in regressions.reference if embryo.group in used]
    # A fit that leaves an embryo out must stage it, so it keeps the whole reference's ages if it has seen them at all.
    knots = regressions.knots if _share_seen(reference, regressions.knots, 1) == 1 else _knots(reference)
    regression, centre = regressions.on(used), regressions.centre
    seen = [embryo.times(regression, centre) for embryo in reference]
    can_hold_out = _share_seen(reference, knots, 2) > 0.9
    unseen = [embryo.times(regressions.on(used - {embryo.group}), centre) for embryo in reference if can_hold_out]
    (ages, seen_scores), (_, scores) = _pooled(seen, knots), _pooled(unseen or seen, knots)
    basis = _basis(ages, knots)
    # The penalty on bending also carries the path across stretches with few frames.
    bend = np.diff(np.eye(basis.shape[1]), 2, axis=0)
    spline_of = np.linalg.solve(basis.T @ basis + BEND_COST * len(basis) / basis.shape[1] * bend.T @ bend, basis.T)
    # A regression on one or two groups is too poor to say where the path lies.
    share = np.clip((len(used) - 2) / 4, 0, UNSEEN_SHARE)
    coefficients = spline_of @ (share * scores + (1 - share) * seen_scores)
    variances, axes = np.linalg.eigh(np.cov(scores - basis @ (spline_of @ scores), rowvar=False))
    whitening = axes / np.sqrt(variances + 1e-4 * variances.mean() + 1e-12)
    scatter = np.sqrt(np.mean(((scores - basis @ coefficients) @ whitening) ** 2)) + 1e-12
    whitening /= scatter * (1 if can_hold_out else _UNSEEN_SCATTER * regressions.optimism(used, len(ages)))

    grid = np.linspace(knots[0], knots[-1], (len(knots) - 7) * POINTS_PER_KNOT + 1)
    path = BSpline(knots, coefficients @ whitening, 3)(grid)
    atlas = Atlas(centre, (regression @ whitening).astype(np.float32), grid, path, np.ones(2))
    return atlas, [embryo.times(whitening, np.zeros(1)) for embryo in unseen]


def _share_seen(reference: Sequence[Examples], knots: FloatArray, n_groups: int) -> float:
    ages_hpf, seen = np.linspace(knots[0], knots[-1], 100), defaultdict[int, BoolArray](lambda: np.zeros(100, bool))
    for embryo in reference:
        seen[embryo.group] |= (ages_hpf >= embryo.age_hpf[0]) & (ages_hpf <= embryo.age_hpf[-1])
    return float(np.mean(np.sum(list(seen.values()), axis=0) >= n_groups))


def _knots(reference: Sequence[Examples]) -> FloatArray:
    first, last = covered_ages_hpf([embryo.age_hpf for embryo in reference])
    interval_h = np.median([embryo.interval_h for embryo in reference])
    span_h = last - first
    n_spans = max(round(span_h / max(min(1.0, span_h / 8), span_h / 48, 2 * interval_h)), 2)
    return np.asarray(np.r_[[first] * 3, np.linspace(first, last, n_spans + 1), [last] * 3])


def _basis(ages_hpf: FloatArray, knots: FloatArray) -> FloatArray:
    return BSpline.design_matrix(ages_hpf, knots, 3).toarray() if len(ages_hpf) else np.empty((0, len(knots) - 4))


def _pooled(embryos: Sequence[Examples], knots: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The ages and values of frames and copies that lie within the knots."""
    ages = np.concatenate([own for embryo in embryos for own in (embryo.age_hpf, embryo.copy_age_hpf)])
    values = np.concatenate([own for embryo in embryos for own in (embryo.values, embryo.copy_values)])
    covered = (ages >= knots[0]) & (ages <= knots[-1])
    return ages[covered], values[covered]
