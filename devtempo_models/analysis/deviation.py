"""Embryos that stray from the rest of their batch, by the two routes of Toulany et al. (2023).

Their z-scores cannot exceed the root of the batch's size, and have no threshold. The scores here compare each embryo
with the batch's median, and their limits come from normal embryos.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from devtempo_models.analysis.batches import (
    Course,
    at_times,
    common_times_h,
    mean_of_known,
    median_of_known,
    similarities,
)
from devtempo_models.arrays import BoolArray, FloatArray

MIN_BATCH = 4
ROUTES = ("similarity", "stage")
# No calibration lowers these. A few embryos that happen to be alike would otherwise make every other one abnormal.
LEAST_LIMITS = (0.8, 3.5)
_LIMIT_SDS = 2.5
_MAX_TIMES, _MAX_PEERS = 120, 64
# In the reference's units of time: how long a deviation must last, and over how long the spread of stages is pooled.
_WINDOW, _SPREAD_WINDOW = 1.5, 6.0
# Healthy siblings differ in stage by at least this many units, plus this share of their development so far.
_LEAST_SPREAD, _LEAST_SPREAD_SHARE = 0.25, 0.03
# A dissimilarity below this share of that between any two ages is too small for its ratio to another to matter.
_NEGLIGIBLE_SHARE = 0.03
_MIN_MEASURED_SHARE = 0.9


@dataclass(frozen=True)
class Deviations:
    """Arrays are indexed [embryo, time], and are NaN where an embryo has no frame or too few others have."""

    embryo_ids: Sequence[str]
    time_h: FloatArray
    # Of the embryos that the model staged, alone.
    stage_hpf: FloatArray
    is_staged: BoolArray
    # To each of a sample of the others, with the peer as a third axis.
    pairs: FloatArray
    # With the route as a first axis. Each looks back over a window, and none ahead.
    scores: FloatArray

    @property
    def peaks(self) -> FloatArray:
        """Indexed [route, embryo]."""
        return np.asarray(np.fmax.reduce(self.scores, axis=2))

    def first_beyond_h(self, limits: Sequence[float]) -> FloatArray:
        """Indexed [route, embryo]; NaN for an embryo that stays within the route's limit."""
        beyond = self.scores > np.array(limits)[:, None, None]
        return np.where(beyond.any(axis=2), self.time_h[beyond.argmax(axis=2)], np.nan)


def deviations(courses: Sequence[Course], unit_h: float) -> Deviations:
    """Takes embryos that were treated alike and are of one age."""
    time_h = common_times_h(courses, _MAX_TIMES)
    units, stage_hpf = at_times(courses, time_h)
    peers = np.unique(np.linspace(0, len(courses) - 1, _MAX_PEERS).astype(int))
    pairs = similarities(units, peers).transpose(1, 0, 2)
    step_h = float(time_h[1] - time_h[0]) if len(time_h) > 1 else unit_h
    overall = 1 - np.sum(units[units.any(axis=2)].mean(axis=0) ** 2)
    apart = 1 - median_of_known(pairs) + _NEGLIGIBLE_SHARE * overall + 1e-6
    by_similarity = np.log(apart / median_of_known(apart.T))
    by_similarity[:, np.isfinite(apart).sum(axis=0) < MIN_BATCH] = np.nan

    usual_hpf = median_of_known(stage_hpf.T)
    off_h = np.abs(stage_hpf - usual_hpf)
    spread_h = pd.Series(1.4826 * median_of_known(off_h.T))
    pooled_h = spread_h.rolling(max(round(_SPREAD_WINDOW * unit_h / step_h), 1), 1, center=True).mean().to_numpy()
    least_h = _LEAST_SPREAD * unit_h + _LEAST_SPREAD_SHARE * (usual_hpf - np.fmin.reduce(usual_hpf))
    by_stage = off_h / np.maximum(pooled_h, least_h)
    by_stage[:, np.isfinite(stage_hpf).sum(axis=0) < MIN_BATCH] = np.nan

    n_window = max(round(_WINDOW * unit_h / step_h), 3)
    scores = [_lasting(score, n_window) for score in (by_similarity, by_stage)]
    is_staged = np.array([course.is_staged for course in courses])
    return Deviations(
        [course.embryo_id for course in courses], time_h, stage_hpf[is_staged], is_staged, pairs, np.stack(scores)
    )


def _lasting(scores: FloatArray, n_window: int) -> FloatArray:
    means = pd.DataFrame(scores.T).rolling(n_window, max(round(0.75 * n_window), 3)).mean().to_numpy().T
    return np.where(np.isfinite(scores), means, np.nan)


def calibrated_limits(normal_peaks: FloatArray) -> tuple[float, ...]:
    """From the highest scores of normal embryos, indexed [route, embryo]."""
    limits = []
    for least, peaks in zip(LEAST_LIMITS, normal_peaks, strict=True):
        known = peaks[np.isfinite(peaks)]
        limits.append(max(least, float(known.mean() + _LIMIT_SDS * known.std(ddof=1))) if len(known) > 1 else least)
    return tuple(limits)


def frame_scores(found: Deviations) -> pd.DataFrame:
    """One row for each embryo and time, with the paper's scores beside ours."""
    similarity = mean_of_known(found.pairs)
    centred = similarity - mean_of_known(similarity, 0)
    paper_z = centred / (np.sqrt(mean_of_known(centred**2, 0)) + 1e-9)
    columns = {
        "embryo_id": np.repeat(found.embryo_ids, len(found.time_h)),
        "elapsed_h": np.tile(found.time_h, len(found.embryo_ids)),
        "similarity": similarity.ravel(),
        "paper_z": paper_z.ravel(),
        "paper_z_sum": np.nancumsum(paper_z, axis=1).ravel(),
        **{f"{route}_score": scores.ravel() for route, scores in zip(ROUTES, found.scores, strict=True)},
    }
    return pd.DataFrame(columns).dropna(subset="similarity")


def variability(found: Deviations) -> pd.DataFrame:
    """One row for each time at which two embryos have a frame."""
    pairs = pd.DataFrame(found.pairs.transpose(0, 2, 1).reshape(-1, len(found.time_h)), dtype=float)
    is_present = np.isfinite(found.pairs).sum(axis=2) > 0
    # With the fastest embryos beyond the reference, the rest would seem to agree.
    is_measured = np.isfinite(found.stage_hpf).sum(axis=0) >= _MIN_MEASURED_SHARE * is_present[found.is_staged].sum(
        axis=0
    )
    stages = pd.DataFrame(np.where(is_measured, found.stage_hpf, np.nan))
    columns = {
        "elapsed_h": found.time_h,
        "n_embryos": is_present.sum(axis=0),
        "similarity_mean": pairs.mean(),
        "similarity_sd": pairs.std(ddof=0),
        "similarity_width": pairs.max() - pairs.min(),
        "stage_median_hpf": stages.median(),
        "stage_sd_h": stages.std(),
        "stage_width_h": stages.max() - stages.min(),
    }
    return pd.DataFrame(columns).dropna(subset="similarity_mean")
