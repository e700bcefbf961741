"""Embryos side by side: each one's embeddings at the same times, or at the same stages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from devtempo_models.analysis.profiles import Anchors, unit
from devtempo_models.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Course:
    """One embryo's usable frames, in time order."""

    embryo_id: str
    # Any clock that the embryos of one comparison share.
    time_h: FloatArray
    embeddings: FloatArray
    stage_hpf: FloatArray
    # False if its stages are only its best matches, since the model would not stage it.
    is_staged: bool = True


def common_times_h(courses: Sequence[Course], most: int) -> FloatArray:
    """Evenly spaced, and no closer than the frames are."""
    first, last = min(c.time_h[0] for c in courses), max(c.time_h[-1] for c in courses)
    interval_h = np.median([float(np.median(np.diff(c.time_h))) for c in courses if len(c.time_h) > 1] or [1.0])
    return np.asarray(np.linspace(first, last, min(round((last - first) / interval_h) + 1, most)))


def nearest_rows(own: FloatArray, wanted: FloatArray, tolerance: float) -> IntArray:
    """For each wanted value the nearest row of `own`, which is sorted; -1 where none is near."""
    after = np.minimum(np.searchsorted(own, wanted), len(own) - 1)
    before = np.maximum(after - 1, 0)
    rows = np.where(np.abs(own[before] - wanted) < np.abs(own[after] - wanted), before, after)
    return np.where(np.abs(own[rows] - wanted) <= tolerance, rows, -1)


def at_times(courses: Sequence[Course], times_h: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Unit embeddings [embryo, time, axis], zero where an embryo has no frame, and stages [embryo, time] or NaN."""
    units, stages = [], []
    for course in courses:
        interval_h = float(np.median(np.diff(course.time_h))) if len(course.time_h) > 1 else 0.1
        rows = nearest_rows(course.time_h, times_h, 0.75 * interval_h)
        units.append(unit(course.embeddings[rows]) * (rows >= 0)[:, None])
        stages.append(np.where(rows >= 0, course.stage_hpf[rows], np.nan))
    return np.stack(units).astype(np.float32), np.stack(stages)


def at_stages(courses: Sequence[Course], stages_hpf: FloatArray, anchors: Anchors) -> FloatArray:
    """Unit embeddings [embryo, stage, axis], zero outside the stages that an embryo passes through.

    One frame stands for each stage. A mean would be less noisy for slow embryos, which have more frames. It is
    moved along the reference to that very stage, or siblings whose frames all fall beside it would seem misshapen.
    """
    path, tolerance_h, units = unit(unit(anchors.embeddings).mean(axis=1)), anchors.unit_h / 2, []
    wanted = path[nearest_rows(anchors.age_hpf, stages_hpf, np.inf)]
    for course in courses:
        own = course.stage_hpf
        # Of the frames that share a stage, the middle one.
        rows = nearest_rows(own, stages_hpf, np.inf)
        rows = (np.searchsorted(own, own[rows]) + np.searchsorted(own, own[rows], "right") - 1) // 2
        is_passed = (stages_hpf >= own[0] - tolerance_h) & (stages_hpf <= own[-1] + tolerance_h)
        seen, expected = unit(course.embeddings[rows]), path[nearest_rows(anchors.age_hpf, own[rows], np.inf)]
        moved = seen + (seen * expected).sum(axis=1, keepdims=True) * (wanted - expected)
        units.append(unit(moved) * is_passed[:, None])
    return np.stack(units).astype(np.float32)


def similarities(units: FloatArray, peers: IntArray) -> FloatArray:
    """Indexed [time, embryo, peer]. NaN where either has no frame, and for an embryo with itself."""
    by_time = units.transpose(1, 0, 2)
    present = np.asarray(by_time.any(axis=2))
    counted = present[:, :, None] & present[:, None, peers] & (np.arange(len(units))[:, None] != peers)
    return np.where(counted, by_time @ by_time[:, peers].transpose(0, 2, 1), np.nan)


def median_of_known(values: FloatArray) -> FloatArray:
    """Along the last axis, as np.nanmedian, but several times faster, and silent where nothing is known."""
    ordered, count = np.sort(values, axis=-1), np.isfinite(values).sum(axis=-1, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis=-1)
    return np.asarray(np.take_along_axis(ordered, middle, axis=-1).mean(axis=-1))


def mean_of_known(values: FloatArray, axis: int = -1) -> FloatArray:
    count = np.isfinite(values).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(count > 0, count, np.nan))
