"""Whether an atlas applies to a recording.

Distances are in units of the scatter that held-out reference embryos showed under changed imaging, so the same
limits serve every model.
"""

import numpy as np

from devtempo_models.arrays import BoolArray, FloatArray, IntArray
from devtempo_models.staging.atlas.atlas import Atlas
from devtempo_models.staging.limits import DISORDERED, is_disordered, too_little_development, unlike_the_reference

# Real embryos from other microscopes lie up to 4.5 from the path, and most fly embryos beyond 5.
MAX_STILL_DISTANCE = 5.0
# The farther a recording lies from the path, the more of its change the path must explain.
DISTANCES = (1.2, 2.0)
MIN_EXPLAINED = (0.15, 0.36)


def misfit(atlas: Atlas, points: FloatArray, stage_hpf: FloatArray, within: BoolArray) -> str | None:
    """Why a path that advances is no account of these frames; None if it is."""
    if is_disordered(points):
        return DISORDERED
    path = atlas.path[atlas.rows(stage_hpf[within])]
    distance = float(np.median(((points[within] - path) ** 2).mean(axis=1)))
    follows = _explained(points[within], path) >= np.interp(distance, DISTANCES, MIN_EXPLAINED)
    if follows and not _mostly_unmatched(atlas, stage_hpf, within):
        return None
    return (
        unlike_the_reference(atlas.age_hpf)
        if follows or distance > DISTANCES[0]
        else too_little_development(atlas.age_hpf)
    )


def why_it_stands_still(atlas: Atlas, points: FloatArray, rows: IntArray) -> str:
    nearest_hpf = atlas.age_hpf[atlas.distances(points).argmin(axis=1)]
    if is_disordered(points) and np.std(nearest_hpf) > atlas.resolution_h:
        return DISORDERED
    if np.median(((points - atlas.path[rows]) ** 2).mean(axis=1)) > DISTANCES[1]:
        return unlike_the_reference(atlas.age_hpf)
    return too_little_development(atlas.age_hpf)


def _explained(points: FloatArray, path: FloatArray) -> float:
    """The squared correlation of an embryo's change with the atlas's; zero where they are opposed."""
    points, path = points - points.mean(axis=0), path - path.mean(axis=0)
    return float(max((points * path).sum(), 0) ** 2 / ((points**2).sum() * (path**2).sum() + 1e-12))


def _mostly_unmatched(atlas: Atlas, stage_hpf: FloatArray, within: BoolArray) -> bool:
    """Whether most frames match nothing, without the excuse of lying before or after the reference."""
    first, last = np.flatnonzero(within)[[0, -1]]
    edge_h = 4 * atlas.resolution_h
    n_before = first if stage_hpf[first] > atlas.age_hpf[0] + edge_h else 0
    n_after = len(within) - 1 - last if stage_hpf[last] < atlas.age_hpf[-1] - edge_h else 0
    return bool(n_before + n_after > within.sum())
