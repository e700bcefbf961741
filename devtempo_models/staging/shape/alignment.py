"""Align a recording to a template, with a hidden Markov model of its stage and of the share of nuclei that it kept.

The count of nuclei is the sharpest clock, but only as far as their loss is known. So the recording itself chooses,
by likelihood, how steady its loss and its speed are, and whether it is close to the reference.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression

from devtempo_models.arrays import FloatArray
from devtempo_models.staging.shape.evidence import LOG_KEPT, Evidence
from devtempo_models.staging.shape.template import CLOSE, OTHER

_COARSE_ROWS = 96
# Paths may run this share of the reference's span beyond either end.
_OVERHANG = 0.15
# The fine search covers this share of the span on either side of the path so far, in this many steps.
_BAND, _BAND_STEPS = 0.07, 40
# How far a path may wander from its smooth course over the whole span, as shares of it.
_WANDERS = (0.008, 0.03, 0.15)
# A looser path also follows an embryo's own quirks, so each must gain this much log likelihood a frame.
_UNSTEADY_COST = 0.15
_N_REFINEMENTS = 3


@dataclass(frozen=True)
class Path:
    stage_hpf: FloatArray
    sd_h: FloatArray


def align(evidence: Evidence, elapsed_h: FloatArray) -> Path:
    """Stages never fall. They go on beyond the reference's ages, where they are only a guess."""
    template = evidence.template
    ticks, span = elapsed_h / template.step_h, len(template.age_hpf) - 1
    losses = _losses(len(ticks))
    grid = np.linspace(-_OVERHANG, 1 + _OVERHANG, _COARSE_ROWS) * span
    rows, speed = np.tile(grid, (len(ticks), 1)), 1.0
    counts = evidence.of_count(rows)
    for _ in range(3):
        moves = _advances(speed * np.diff(ticks) / (grid[1] - grid[0]))
        belief = _best_belief([_likelihood(evidence, OTHER, rows, counts)], [moves], losses)
        path = belief @ grid
        speed = max(float(np.ptp(path)) / max(float(np.ptp(ticks)), 1e-9), 0.05)
    offsets = np.linspace(-_BAND, _BAND, 2 * _BAND_STEPS + 1) * span
    for _ in range(_N_REFINEMENTS if len(ticks) > 5 else 0):
        rows = np.asarray(_smooth_course(ticks, path, span)[:, None] + offsets)
        counts, gaps = evidence.of_count(rows), np.diff(ticks) / max(float(np.ptp(ticks)), span / 4)
        wanders = [_wanderings(offsets / span, wander * np.sqrt(gaps)) for wander in _WANDERS]
        belief = _best_belief([_likelihood(evidence, own, rows, counts) for own in (CLOSE, OTHER)], wanders, losses)
        path = (belief * rows).sum(axis=1)
    sd = np.sqrt((belief * (rows - path[:, None]) ** 2).sum(axis=1))
    path = isotonic_regression(path, weights=1 / (sd**2 + 0.1)).x
    return Path(template.age_hpf[0] + template.step_h * path, template.step_h * sd)


def _likelihood(evidence: Evidence, likeness: int, rows: FloatArray, counts: FloatArray) -> FloatArray:
    """Indexed [frame, row, loss]. The floor lets a path pass a frame that fits nothing."""
    looks = np.exp(evidence.of_looks(likeness, rows).clip(-20, 40))
    return np.asarray(looks[..., None] * (counts + 1e-3))


def _losses(n_frames: int) -> list[FloatArray]:
    """How the share of nuclei that is kept may go on: steadily, drifting, or anew in each frame."""
    apart = np.abs(np.arange(len(LOG_KEPT))[:, None] - np.arange(len(LOG_KEPT)))
    anew = np.tile(np.where(np.abs(LOG_KEPT + 0.35) < 0.38, np.exp(LOG_KEPT), 0.03), (len(LOG_KEPT), 1))
    steady, drifting = ((apart == 0) + (apart == 1) * min(n_steps / n_frames, 1) + 1e-9 for n_steps in (0.1, 10))
    return [_normalised(own) for own in (steady, drifting, anew)]


def _advances(mean_steps: FloatArray) -> list[FloatArray]:
    """Geometric steps, under which all rising paths between the same ends are as likely."""
    ahead = np.arange(_COARSE_ROWS) - np.arange(_COARSE_ROWS)[:, None]
    means, which = np.unique(mean_steps.round(2) + 0.01, return_inverse=True)
    kinds = [_normalised((ahead >= 0) * (mean / (1 + mean)) ** np.abs(ahead) + 1e-30) for mean in means]
    return [kinds[index] for index in which]


def _wanderings(offsets: FloatArray, sds: FloatArray) -> list[FloatArray]:
    """Steps with the tails of a Laplace law, so that a path can also stall or leap."""
    apart = np.abs(offsets[:, None] - offsets) / (offsets[1] - offsets[0])
    variances, which = np.unique((sds / (offsets[1] - offsets[0])).round(2) ** 2 + 1e-3, return_inverse=True)
    ratios = 1 + (1 - np.sqrt(1 + 2 * variances)) / variances
    kinds = [_normalised(ratio**apart + 1e-12) for ratio in ratios]
    return [kinds[index] for index in which]


def _normalised(weights: FloatArray) -> FloatArray:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _smooth_course(ticks: FloatArray, path: FloatArray, span: int) -> FloatArray:
    """Its speed is smoothed, not its position, so that the ends are not drawn in."""
    width = len(ticks) / 10 * max(span / max(float(np.ptp(path)), 1) / 2, 1)
    gained, taken = (gaussian_filter1d(np.diff(own), min(width, len(ticks))) for own in (path, ticks))
    course = np.r_[0, np.cumsum(gained / taken * np.diff(ticks))]
    course += np.median(path - course)
    # A pause or a leap would otherwise leave the band.
    return np.asarray(course.clip(path - _BAND * span / 2, path + _BAND * span / 2))


def _best_belief(
    likelihoods: Sequence[FloatArray], moves: Sequence[Sequence[FloatArray]], losses: Sequence[FloatArray]
) -> FloatArray:
    """Each frame's belief in each row, under the likeliest of these assumptions. They are chosen one by one."""
    options, chosen = (likelihoods, losses, moves), [0, len(losses) - 1, len(moves) // 2]
    tried: dict[tuple[int, ...], tuple[float, FloatArray]] = {}
    for axis, own in enumerate(options):
        for chosen[axis] in range(len(own)):
            if tuple(chosen) not in tried:
                tried[tuple(chosen)] = _forward(likelihoods[chosen[0]], losses[chosen[1]], moves[chosen[2]])
        chosen = list(max(tried, key=lambda key: tried[key][0] / len(likelihoods[0]) - _UNSTEADY_COST * key[2]))
    belief, likelihood, loss, steps = (
        tried[tuple(chosen)][1],
        likelihoods[chosen[0]],
        losses[chosen[1]],
        moves[chosen[2]],
    )
    after = np.ones_like(belief[0])
    for frame in range(len(belief) - 2, -1, -1):
        after = steps[frame] @ (after * likelihood[frame + 1]) @ loss.T
        after /= after.sum()
        belief[frame] *= after
    return _normalised(belief.sum(axis=2))


def _forward(likelihood: FloatArray, loss: FloatArray, steps: Sequence[FloatArray]) -> tuple[float, FloatArray]:
    belief, totals = likelihood.copy(), np.empty(len(likelihood))
    # Most recordings begin with all of their nuclei.
    belief[0] *= 1 + 20 * (LOG_KEPT == 0)
    for frame, own in enumerate(belief):
        if frame:
            own *= steps[frame - 1].T @ belief[frame - 1] @ loss
        totals[frame] = total = own.sum()
        own /= total
    return float(np.log(totals).sum()), belief
