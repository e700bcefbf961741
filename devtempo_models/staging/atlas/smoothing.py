"""From a coarse path to a smooth one. Changes of speed are penalised, never speed itself."""

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from devtempo_models.arrays import BoolArray, FloatArray
from devtempo_models.staging.atlas.atlas import Atlas
from devtempo_models.staging.atlas.search import offset_of
from devtempo_models.staging.atlas.stalls import lost_in_stalls_h

# In units of the atlas's resolution, which is 1 h for a day of zebrafish: the smoother's reach, and the change of
# speed at which it gives way.
SUPPLE = (1.2, 0.1)
STIFF = (3.0, 0.2)
_N_STEPS = 7


def refine(
    atlas: Atlas, elapsed_h: FloatArray, points: FloatArray, stage_hpf: FloatArray, within: BoolArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The smooth stages, each frame's own estimate, and the relative precision of that.

    A supple smoother follows an arrest into its corners, but also every wobble that a pose causes. So it only finds
    the stalls, and a stiff one draws the rest.
    """
    supple, _, _ = _descend(atlas, elapsed_h, points, stage_hpf, within, SUPPLE, np.zeros(len(points)))
    lost_h = lost_in_stalls_h(elapsed_h, points, supple, within, atlas.resolution_h)
    return _descend(atlas, elapsed_h, points, supple, within, STIFF, lost_h)


def _descend(
    atlas: Atlas,
    elapsed_h: FloatArray,
    points: FloatArray,
    stage_hpf: FloatArray,
    within: BoolArray,
    smoother: tuple[float, float],
    lost_h: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Gauss-Newton steps: each frame proposes a stage, and a smoother joins the proposals."""
    reach_h, kink_h = (value * atlas.resolution_h for value in smoother)
    tempo = max(float(np.ptp((stage_hpf + lost_h)[within])), atlas.resolution_h) / np.ptp(elapsed_h[within])
    # Time is counted in stretches of development, so a slow embryo is smoothed like a fast one.
    time = elapsed_h * tempo / reach_h
    curvature = _second_derivative(time)
    share = np.gradient(time)
    stiffness = share[1:-1]
    for _ in range(_N_STEPS):
        rows = atlas.rows(stage_hpf)
        direction = atlas.velocity[rows]
        residuals = points - atlas.path[rows]
        residuals -= offset_of(residuals[within], rows[within])
        information = (direction**2).sum(axis=1)
        unsmoothed = atlas.age_hpf[rows] + (residuals * direction).sum(axis=1) / information
        misfit = (residuals**2).sum(axis=1)
        weight = within * information / (misfit + np.median(misfit[within]) + 1e-12)
        weight /= weight[within].mean()
        steady = _smooth(unsmoothed + lost_h, weight * np.minimum(share, 2 * np.median(share)), curvature, stiffness)
        stiffness = share[1:-1] / np.hypot(1, curvature @ steady / kink_h)
        stage_hpf = steady - lost_h
    return stage_hpf, unsmoothed, weight


def _second_derivative(time: FloatArray) -> sparse.csr_array:
    before, after = np.diff(time)[:-1], np.diff(time)[1:]
    mean = (before + after) / 2
    bands = [1 / (before * mean), -2 / (before * after), 1 / (after * mean)]
    return sparse.diags_array(bands, offsets=[0, 1, 2], shape=(len(time) - 2, len(time)), format="csr")


def _smooth(values: FloatArray, weight: FloatArray, curvature: sparse.csr_array, stiffness: FloatArray) -> FloatArray:
    """Whittaker's smoother, for uneven times."""
    penalty = curvature.T @ sparse.diags_array(stiffness) @ curvature
    bands = np.stack([np.pad(penalty.diagonal(k), (k, 0)) for k in (2, 1, 0)])
    bands[2] += weight
    return np.asarray(solveh_banded(bands, weight * values))
