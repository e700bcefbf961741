"""The reference's mean descriptors at evenly spaced ages, and how far a cloud of each age may lie from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from devtempo_models.arrays import Cloud, FloatArray, IntArray
from devtempo_models.clouds.changes import jittered, thinned
from devtempo_models.clouds.descriptors import COUNT, MIN_SHAPED, PAIR_BINS, PAIRS, SHAPE, describe
from devtempo_models.staging.interface import ReferenceEmbryo

# A recording is either close to the reference, as the same embryo tracked again is, or another individual.
CLOSE, OTHER = 0, 1
_MAX_ROWS = 400
_MIN_COPIES = 20
_STRETCH_SD = 0.04
_SIZE_SD = 0.05


@dataclass(frozen=True)
class Examples:
    """One reference embryo's descriptors, and those of changed copies of some of its frames."""

    age_hpf: FloatArray
    values: FloatArray
    copied: IntArray
    # Indexed [CLOSE or OTHER, copy, descriptor].
    copies: FloatArray


@dataclass(frozen=True)
class Template:
    age_hpf: FloatArray
    log_count: FloatArray
    # Indexed [CLOSE or OTHER, age, ...]. Whitening gives a residual unit variance.
    shape: FloatArray
    whitening: FloatArray
    # How the shape changes with the logarithm of the share of nuclei that is kept.
    loss_slope: FloatArray
    detail: FloatArray
    # A single value: the length that `detail` is measured in.
    radius_um: FloatArray

    @property
    def step_h(self) -> float:
        return float(self.age_hpf[1] - self.age_hpf[0])


def examples_of(embryo: ReferenceEmbryo, n_copies: int, seed: int) -> Examples:
    """Large clouds get fewer copies, which take longer to describe."""
    values, rng = embryo.pictures.features, np.random.default_rng(seed)
    n_copies = max(round(n_copies / (1 + np.exp(values[:, COUNT]).mean() / 4000)), _MIN_COPIES)
    copied = np.linspace(-0.49, len(values) - 0.51, n_copies).round().astype(int)
    copies = [copies_of(cloud, rng) for cloud in embryo.pictures.crops(copied.tolist())]
    return Examples(embryo.age_hpf, values, copied, np.stack(copies, axis=1))


def copies_of(cloud: Cloud, rng: np.random.Generator) -> FloatArray:
    """As it might be tracked again, and that copy in an embryo of other proportions, tracked less well."""
    close = jittered(thinned(cloud, rng.uniform(0.45, 1), rng), rng.uniform(0.003, 0.02), rng)
    strain = rng.normal(0, _STRETCH_SD, (3, 3))
    other = (
        jittered(close, rng.uniform(0, 0.06), rng) @ (np.eye(3) + (strain + strain.T) / 2) * rng.lognormal(0, _SIZE_SD)
    )
    return np.stack([describe(close), describe(other)])


def detail_of(values: FloatArray, radius_um: float) -> FloatArray:
    """Unit vectors of the ripples in each cloud's distances. They tell one arrangement of nuclei from the next."""
    scales = np.exp(values[:, SHAPE.start]) / radius_um
    pairs = np.array(
        [np.interp(PAIR_BINS / k, PAIR_BINS, own, right=0) for k, own in zip(scales, values[:, PAIRS], strict=True)]
    )
    fine, broad = (gaussian_filter1d(pairs, width, axis=1, mode="constant") for width in (1.2, 5))
    ripples = (fine - broad) / np.sqrt(broad + 1e-3)
    return np.asarray(ripples / (np.linalg.norm(ripples, axis=1, keepdims=True) + 1e-9))


def fit_template(reference: Sequence[Examples], span_hpf: tuple[float, float]) -> Template:
    interval_h = np.median([np.median(np.diff(embryo.age_hpf)) for embryo in reference])
    age_hpf = np.linspace(*span_hpf, min(round(np.ptp(span_hpf) / interval_h) + 1, _MAX_ROWS))
    radius_um = np.exp(np.median(np.concatenate([embryo.values[:, SHAPE.start] for embryo in reference])))
    mean = mean_course(age_hpf, [(embryo.age_hpf, embryo.values[:, : SHAPE.stop]) for embryo in reference])
    smooth = gaussian_filter1d(mean[:, SHAPE], 1.5, axis=0, mode="nearest")

    def rows(ages_hpf: FloatArray) -> IntArray:
        return np.interp(ages_hpf, age_hpf, np.arange(len(age_hpf))).round().astype(int)

    of_frames = rows(np.concatenate([embryo.age_hpf for embryo in reference]))
    of_copies = rows(np.concatenate([embryo.age_hpf[embryo.copied] for embryo in reference]))
    frames = np.concatenate([embryo.values[:, SHAPE] for embryo in reference])
    close, other = np.concatenate([embryo.copies - embryo.values[embryo.copied] for embryo in reference], axis=1)
    log_kept = close[:, COUNT, None]
    is_shaped = np.concatenate([e.copies[CLOSE, :, COUNT] for e in reference]) > np.log(MIN_SHAPED - 0.5)

    def local(at: IntArray, values: FloatArray) -> FloatArray:
        return _local_mean(at, values, len(age_hpf))

    def covariance(at: IntArray, residuals: FloatArray) -> FloatArray:
        return local(at, residuals[:, :, None] * residuals[:, None])

    kept = of_copies[is_shaped] if is_shaped.any() else of_copies
    close, other, log_kept = (own[is_shaped] if is_shaped.any() else own for own in (close, other, log_kept))
    slope = local(kept, close[:, SHAPE] * log_kept) / (local(kept, log_kept**2) + 1e-9)
    noise = covariance(kept, close[:, SHAPE] - slope[kept] * log_kept)
    between = covariance(of_frames, frames - smooth[of_frames]) + covariance(kept, (other - close)[:, SHAPE])
    # Each array is shrunk toward its diagonal, since few copies show it.
    covariances = np.stack([noise, noise + between]) * (1 + 0.02 * np.eye(slope.shape[1]))
    whitening = np.linalg.inv(np.linalg.cholesky(covariances + 1e-8 * np.eye(slope.shape[1])))
    detail = mean_course(age_hpf, [(embryo.age_hpf, detail_of(embryo.values, radius_um)) for embryo in reference])
    detail /= np.linalg.norm(detail, axis=1, keepdims=True) + 1e-9
    shapes = np.stack([mean[:, SHAPE], smooth])
    return Template(age_hpf, mean[:, COUNT], shapes, whitening, slope, detail, np.array([radius_um]))


def mean_course(age_hpf: FloatArray, courses: Sequence[tuple[FloatArray, FloatArray]]) -> FloatArray:
    """At each age, the mean over the embryos that reach it. Each course is an embryo's ages and values."""
    total, weight = np.zeros((len(age_hpf), courses[0][1].shape[1])), np.zeros((len(age_hpf), 1))
    for own_hpf, values in courses:
        at = np.interp(age_hpf, own_hpf, np.arange(len(own_hpf)))
        before, share = at.astype(int), (at % 1)[:, None]
        # An age that no embryo reaches takes the nearest frames.
        reaches = ((age_hpf >= own_hpf[0] - 1e-6) & (age_hpf <= own_hpf[-1] + 1e-6))[:, None] + 1e-6
        total += reaches * ((1 - share) * values[before] + share * values[np.minimum(before + 1, len(values) - 1)])
        weight += reaches
    return total / weight


def _local_mean(rows: IntArray, values: FloatArray, n_rows: int) -> FloatArray:
    """Around each row, over enough rows to hold some 150 values."""
    width = n_rows * max(1 / 32, 60 / len(rows))
    weights = np.exp(-0.5 * ((np.arange(n_rows)[:, None] - np.arange(n_rows)) / width) ** 2) + 1e-12
    sums = np.zeros((n_rows, values[0].size))
    np.add.at(sums, rows, values.reshape(len(rows), -1))
    means = weights @ sums / (weights @ np.bincount(rows, minlength=n_rows))[:, None]
    return np.asarray(means.reshape(n_rows, *values.shape[1:]))
