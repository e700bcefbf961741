"""Align one embryo's frames to the atlas, together with a constant offset that its pose or a lamp causes."""

import numpy as np
from scipy.optimize import isotonic_regression

from devtempo_models.arrays import FloatArray
from devtempo_models.staging import limits
from devtempo_models.staging.atlas import applicability
from devtempo_models.staging.atlas.atlas import Atlas
from devtempo_models.staging.atlas.search import coarse_rows
from devtempo_models.staging.atlas.smoothing import refine
from devtempo_models.staging.atlas.stills import stage_stills
from devtempo_models.staging.atlas.uncertainty import series_sd_h
from devtempo_models.staging.interface import Staging


def align(atlas: Atlas, elapsed_h: FloatArray, points: FloatArray) -> Staging:
    if limits.are_stills(elapsed_h, atlas.resolution_h):
        return stage_stills(atlas, elapsed_h, points)
    staging = _as_time_lapse(atlas, elapsed_h, points)
    if staging.misfit == limits.too_little_development(atlas.age_hpf) and limits.is_short(
        elapsed_h, atlas.resolution_h
    ):
        return stage_stills(atlas, elapsed_h, points)
    return staging


def _as_time_lapse(atlas: Atlas, elapsed_h: FloatArray, points: FloatArray) -> Staging:
    first, last, unit = atlas.age_hpf[0], atlas.age_hpf[-1], atlas.resolution_h
    rows = coarse_rows(atlas, elapsed_h, points)
    within = limits.within_reference(atlas.age_hpf, unit, elapsed_h, rows)
    if within.sum() < limits.MIN_FRAMES or np.ptp(rows[within]) < 3:
        return Staging.none(len(rows), applicability.why_it_stands_still(atlas, points, rows))
    stage, unsmoothed, weight = refine(atlas, elapsed_h, points, atlas.age_hpf[rows], within)
    # Development does not run backwards, so frames that do are left unexplained.
    stage = isotonic_regression(stage, weights=weight + 1e-6).x
    if np.ptp(stage[within]) < limits.MIN_STAGE_SPAN * unit:
        return Staging.none(len(rows), applicability.why_it_stands_still(atlas, points, rows))
    if misfit := applicability.misfit(atlas, points, stage, within):
        return Staging.none(len(rows), misfit)
    in_range = within & limits.clear_of_the_ends(atlas.age_hpf, unit, stage)
    # Beyond the frames that matched, the path is only extrapolated. That is shown briefly, and only at the
    # reference's ends, where frames are set aside as a precaution.
    start_h, end_h = elapsed_h[within][[0, -1]]
    zone_h = (limits.EDGE + 1) * unit
    overhang_h = zone_h * (end_h - start_h) / np.ptp(stage[within])
    start_h -= overhang_h * (stage[within][0] < first + zone_h)
    end_h += overhang_h * (stage[within][-1] > last - zone_h)
    shown = (elapsed_h >= start_h) & (elapsed_h <= end_h)
    return Staging(
        stage_hpf=np.where(shown, np.clip(stage, first, last), np.nan),
        sd_h=np.where(shown, series_sd_h(atlas, points, stage, within), np.nan),
        unsmoothed_hpf=np.where(within, unsmoothed, np.nan),
        weight=weight,
        in_range=in_range,
    )
