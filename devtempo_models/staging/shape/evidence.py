"""How well each frame fits each age of a template, as logarithms of likelihoods."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from devtempo_models.arrays import FloatArray
from devtempo_models.clouds.descriptors import COUNT, MIN_SHAPED, SHAPE
from devtempo_models.staging.shape.template import CLOSE, OTHER, Template, detail_of

# The shares of the reference's count that a frame may have. Embryos with thousands of nuclei differ by a third.
LOG_KEPT = np.arange(-24, 7) * 0.06
# Another individual differs in the same way for many frames, so each frame's shape counts for only this much.
_OTHER_WEIGHT = 0.3
# Siblings can be as alike in shape as two trackings of one embryo, so those must gain this much more a frame.
_CLOSE_COST = 1.0
# Beyond this share of the span from the reference, any shape fits this well.
_FAR, _FAR_LOOKS = 0.1, -1.0
_DETAIL_WEIGHT = 15.0
_SHAPE_FREEDOM = 8
_COUNT_FREEDOM = 4


@dataclass(frozen=True)
class Evidence:
    template: Template
    log_count: FloatArray
    # Indexed [CLOSE or OTHER, frame, age].
    looks: FloatArray
    # Indexed [frame, age]: the mean square from another individual's shape, which is about 1 where it fits.
    distance: FloatArray

    @cached_property
    def own_hpf(self) -> FloatArray:
        """What each frame says alone, if it may have lost some nuclei."""
        excess = self.log_count[:, None] - self.template.log_count + 0.2
        return np.asarray(self.template.age_hpf[(self.looks[OTHER] - excess**2 / (2 * 0.25**2)).argmax(axis=1)])

    def of_looks(self, likeness: int, rows: FloatArray) -> FloatArray:
        """Takes rows of the template for each frame, which may be fractions or lie beyond its ends."""
        inside = rows.clip(0, self.looks.shape[2] - 1.001)
        before, after = (np.take_along_axis(self.looks[likeness], inside.astype(int) + n, axis=1) for n in (0, 1))
        looks = before + (inside % 1) * (after - before)
        is_far = np.abs(rows - inside) > _FAR * self.looks.shape[2]
        return np.asarray(np.where(is_far, np.maximum(looks, _FAR_LOOKS), looks))

    def of_count(self, rows: FloatArray) -> FloatArray:
        """Not a logarithm. Its last axis is LOG_KEPT."""
        known = self.template.log_count
        every, inside = np.arange(len(known)), rows.clip(0, len(known) - 1)
        beyond = (rows - inside) * np.ptp(known) / len(known)
        expected = np.interp(inside, every, known) + beyond / 2
        # Divisions come a frame early or late, and nothing is known of those beyond the reference.
        timing = np.interp(inside, every, np.abs(np.gradient(known)))
        variance = 0.03**2 + (0.7 * timing) ** 2 + (0.3 * np.exp(-expected)) ** 2 + beyond**2 / 2
        lost = np.expm1(-LOG_KEPT).clip(0).astype(np.float32)
        variance = variance.astype(np.float32)[..., None] + np.exp(-expected, dtype=np.float32)[..., None] * lost
        excess = (self.log_count[:, None] - expected).astype(np.float32)[..., None] - LOG_KEPT.astype(np.float32)
        # Far before the reference any lower count will do, and far after it any higher one.
        side = np.sign(rows - inside) * (np.abs(rows - inside) > _FAR * len(known))
        excess[(side[..., None] * excess > 0) & (LOG_KEPT == 0)] = 0
        tail = 1 + excess**2 / (_COUNT_FREEDOM * variance)
        return np.asarray(1 / (tail * tail * np.sqrt(tail * variance)))


def weigh(template: Template, values: FloatArray) -> Evidence:
    log_kept = (values[:, COUNT, None] - template.log_count).clip(LOG_KEPT[0], 0)
    is_shaped = (values[:, COUNT] > np.log(MIN_SHAPED - 0.5))[:, None]
    n_axes = template.loss_slope.shape[1]
    looks, squares = np.zeros((2, 2, *log_kept.shape))
    for likeness in (CLOSE, OTHER):
        shape = values[:, SHAPE].copy()
        for row, whitening in enumerate(template.whitening[likeness]):
            residuals = shape - template.shape[likeness, row] - log_kept[:, row, None] * template.loss_slope[row]
            if likeness == OTHER:
                # Its size says little, and may even be in other units.
                residuals[:, 0] = 0
            squares[likeness, :, row] = ((residuals @ whitening.T) ** 2).sum(axis=1)
        log_size = np.log(np.diagonal(template.whitening[likeness], axis1=1, axis2=2)).sum(axis=1)
        looks[likeness] = log_size - (_SHAPE_FREEDOM + n_axes) / 2 * np.log1p(squares[likeness] / _SHAPE_FREEDOM)
    best = looks.max(axis=2, keepdims=True)
    looks = (looks - best) * np.array([1, _OTHER_WEIGHT])[:, None, None]
    looks[CLOSE] += _OTHER_WEIGHT * (best[CLOSE] - best[OTHER])
    looks = is_shaped * looks
    looks[CLOSE] -= _CLOSE_COST
    detail = _DETAIL_WEIGHT * detail_of(values, template.radius_um[0]) @ template.detail.T
    looks[CLOSE] += detail - logsumexp(detail, axis=1, keepdims=True) + np.log(detail.shape[1])
    return Evidence(template, values[:, COUNT], looks, np.where(is_shaped, squares[OTHER] / n_axes, np.nan))
