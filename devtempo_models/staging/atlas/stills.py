"""Stage single frames and short series, which show too little change to tell an offset from a stage."""

import numpy as np

from devtempo_models.analysis.paths import cheapest_path, reach_rows
from devtempo_models.arrays import FloatArray
from devtempo_models.staging.atlas.applicability import MAX_STILL_DISTANCE
from devtempo_models.staging.atlas.atlas import Atlas
from devtempo_models.staging.atlas.uncertainty import still_sd_h
from devtempo_models.staging.interface import Staging
from devtempo_models.staging.limits import unlike_the_reference


def stage_stills(atlas: Atlas, elapsed_h: FloatArray, points: FloatArray) -> Staging:
    """Each frame's nearest stage, but for their order."""
    n = len(points)
    if n == 0:
        return Staging.none(0, None)
    distances = atlas.distances(points)
    rows = cheapest_path(distances, reach_rows(atlas.age_hpf, elapsed_h))
    sd_h = still_sd_h(atlas, distances, rows)
    # A mere guess errs by about a third of the reference's ages.
    is_like = (distances[np.arange(n), rows] <= MAX_STILL_DISTANCE) & (sd_h < np.ptp(atlas.age_hpf) / 3)
    if not is_like.any():
        return Staging.none(n, unlike_the_reference(atlas.age_hpf))
    stage_hpf, sd_h, unsmoothed_hpf = (
        np.where(is_like, values, np.nan)
        for values in (atlas.age_hpf[rows], sd_h, atlas.age_hpf[distances.argmin(axis=1)])
    )
    return Staging(stage_hpf, sd_h, unsmoothed_hpf, np.zeros(n), np.zeros(n, dtype=bool), as_stills=True)
