"""From a network's reading of each frame to stages with errors, or the reason for giving none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import spearmanr

from devtempo_models.analysis.batches import nearest_rows
from devtempo_models.analysis.profiles import unit
from devtempo_models.arrays import FloatArray
from devtempo_models.staging import limits
from devtempo_models.staging.interface import Staging

# The frames' own readings must rise with time at least this well, by Spearman's correlation.
_MIN_ORDER = 0.5
# A recording may be this many times less like its anchors than nearly all held-out frames were.
_UNLIKE_FACTOR = 3.0
# With nothing held out, errors are taken to be this many units of time.
_UNCALIBRATED_SD = 2.0
_POOLED_UNITS = 2.0


@dataclass(frozen=True)
class Reading:
    """Of one embryo's frames, in time order."""

    time_h: FloatArray
    embeddings: FloatArray
    # What each frame says alone, and a path through those that never runs backwards.
    own_hpf: FloatArray
    path_hpf: FloatArray
    # To the most similar anchor.
    similarity: FloatArray


@dataclass(frozen=True)
class Calibration:
    # Indexed [kind, age]: the standard error of a stage within a time-lapse, and of a single frame's.
    sd_h: FloatArray
    # A single value.
    least_similarity: FloatArray


def calibrate(ages_hpf: FloatArray, unit_h: float, unseen: Sequence[Reading]) -> Calibration:
    """From embryos that the network never saw, whose times are their ages. `ages_hpf` are those that it can read."""
    unseen = [own for own in unseen if len(own.time_h) > 1]
    if not unseen:
        return Calibration(np.full((2, len(ages_hpf)), _UNCALIBRATED_SD * unit_h), np.array([-1.0]))
    true_hpf, *estimates, similarity = np.hstack([[r.time_h, r.path_hpf, r.own_hpf, r.similarity] for r in unseen])
    sds_h = []
    for stage_hpf in estimates:
        rows = nearest_rows(ages_hpf, stage_hpf, np.inf)
        error_h = np.abs(stage_hpf - true_hpf) + np.diff(ages_hpf[:2]) / 4
        near = np.exp(-0.5 * ((ages_hpf[:, None] - ages_hpf[rows]) / (_POOLED_UNITS * unit_h)) ** 2)
        # So few embryos say little about any one stage, so the local error counts only half.
        shape_h = near @ error_h / (near.sum(axis=1) + 1e-9) + error_h.mean()
        # Nor do they show how far other embryos can stray.
        sds_h.append(shape_h * np.quantile(error_h / shape_h[rows], 0.95) / 1.96 * (1 + 1 / len(unseen)))
    return Calibration(np.stack(sds_h), np.array([1 - _UNLIKE_FACTOR * np.quantile(1 - similarity, 0.95)]))


def stage(ages_hpf: FloatArray, unit_h: float, calibration: Calibration, reading: Reading) -> Staging:
    elapsed_h, own_hpf, path_hpf = reading.time_h, reading.own_hpf, reading.path_hpf
    n, rows = len(elapsed_h), nearest_rows(ages_hpf, path_hpf, np.inf)
    if np.median(reading.similarity) < calibration.least_similarity[0]:
        return Staging.none(n, limits.unlike_the_reference(ages_hpf))
    series_sd_h, still_sd_h = calibration.sd_h[:, rows]
    stills = Staging(path_hpf, still_sd_h, own_hpf, np.zeros(n), np.zeros(n, dtype=bool), as_stills=True)
    if limits.are_stills(elapsed_h, unit_h):
        return stills
    if limits.is_disordered(unit(reading.embeddings)) and np.std(own_hpf) > unit_h:
        return Staging.none(n, limits.DISORDERED)
    within = limits.within_reference(ages_hpf, unit_h, elapsed_h, rows)
    if within.sum() < limits.MIN_FRAMES or np.ptp(path_hpf[within]) < limits.MIN_STAGE_SPAN * unit_h:
        is_short = limits.is_short(elapsed_h, unit_h)
        return stills if is_short else Staging.none(n, limits.too_little_development(ages_hpf))
    if np.ptp(own_hpf[within]) == 0 or spearmanr(own_hpf[within], elapsed_h[within]).statistic < _MIN_ORDER:
        return Staging.none(n, limits.unlike_the_reference(ages_hpf))
    # Frames that pile up at an end may lie any way beyond it. The last to arrive or leave need not.
    inner_h = elapsed_h[within][[0, -1]]
    shown = (elapsed_h >= inner_h[0] - unit_h) & (elapsed_h <= inner_h[1] + unit_h)
    weight = within / still_sd_h**2
    return Staging(
        stage_hpf=np.where(shown, path_hpf, np.nan),
        sd_h=np.where(shown, series_sd_h, np.nan),
        unsmoothed_hpf=np.where(shown, own_hpf, np.nan),
        weight=weight / weight[within].mean(),
        in_range=within & limits.clear_of_the_ends(ages_hpf, unit_h, path_hpf),
    )
