"""A first, coarse path of one embryo's frames along the atlas. It may advance at any speed up to a limit."""

import numpy as np

from devtempo_models.analysis.paths import cheapest_path, reach_rows
from devtempo_models.arrays import FloatArray, IntArray
from devtempo_models.staging.atlas.atlas import POINTS_PER_KNOT, Atlas

# The share of a recording's mean residual that is put down to its pose and imaging rather than to its stage.
OFFSET_SHARE = 0.9
_OUTLIER_COST = 3.0
_MAX_CEILING = 2.5
# Nearer to an end than this, frames that match nothing may simply lie beyond the reference.
_EDGE_ROWS = 3 * POINTS_PER_KNOT


def coarse_rows(atlas: Atlas, elapsed_h: FloatArray, points: FloatArray) -> IntArray:
    """Each frame's row of the path. The first and last rows hold the frames that match nothing."""
    starts = (np.zeros(points.shape[1]), _offset_of_best_line(atlas, elapsed_h, points))
    rows = min((_descend(atlas, elapsed_h, points, offset) for offset in starts), key=lambda fit: fit[0])[1]
    return _extended(atlas, elapsed_h, points, rows)


def _extended(atlas: Atlas, elapsed_h: FloatArray, points: FloatArray, rows: IntArray) -> IntArray:
    """Take back the frames before and after the path, if they carry it on at about its pace.

    Embryos scatter more at some stages than at others, so a whole stretch of good frames can seem to match nothing.
    """
    last_row, matched = len(atlas.path) - 1, np.flatnonzero((rows > 0) & (rows < len(atlas.path) - 1))
    if len(matched) < 2 or np.ptp(rows[matched]) < 2 * POINTS_PER_KNOT:
        return rows
    first, last = matched[[0, -1]].tolist()
    pace = np.ptp(rows[matched]) / np.ptp(elapsed_h[matched])
    offset = offset_of((points - atlas.path[rows])[matched], rows[matched])
    for part, room in ((slice(first + 1), rows[first]), (slice(last, None), last_row - rows[last])):
        if len(rows[part]) < 2 or room <= _EDGE_ROWS:
            continue
        cost = np.log1p(atlas.distances(points[part] - offset))
        joint, row = (-1, rows[first]) if part.start is None else (0, rows[last])
        cost[joint, np.arange(last_row + 1) != row] = np.inf
        own = cheapest_path(cost, reach_rows(atlas.age_hpf, elapsed_h[part]))
        expected = np.clip(row + pace * (elapsed_h[part] - elapsed_h[part][joint]), 0, last_row)
        inside = (expected > 0) & (expected < last_row)
        if np.abs(own - expected)[inside].mean() < 0.2 * np.ptp(expected):
            rows[part] = own
    return rows


def offset_of(residuals: FloatArray, rows: IntArray) -> FloatArray:
    return np.asarray(OFFSET_SHARE * np.average(residuals, axis=0, weights=_per_stage(rows)))


def _per_stage(rows: IntArray) -> FloatArray:
    """Frame weights that count each stretch of development once, so that a long arrest cannot outvote the rest."""
    stretch = rows // POINTS_PER_KNOT
    counts = np.bincount(stretch)
    return np.asarray(1 / np.maximum(counts, np.median(counts[counts > 0]))[stretch])


def _offset_of_best_line(atlas: Atlas, elapsed_h: FloatArray, points: FloatArray) -> FloatArray:
    """A second start for the search, for recordings whose offset would lead the first astray."""
    sample = np.unique(np.linspace(0, len(points) - 1, 40).astype(int))
    points, time_h = points[sample], elapsed_h[sample] - elapsed_h[sample].mean()
    step_h = atlas.age_hpf[1] - atlas.age_hpf[0]
    middles = np.linspace(0, len(atlas.path) - 1, 48)
    advances = np.geomspace(0.2, 2.5, 20)[:, None] * time_h / step_h
    rows = np.clip((middles[:, None, None] + advances).round().astype(int), 0, len(atlas.path) - 1)
    residuals = (points - atlas.path[rows]).reshape(-1, *points.shape)
    offsets = residuals.mean(axis=1)
    cost = (residuals**2).sum(axis=2).mean(axis=1) - OFFSET_SHARE * (offsets**2).sum(axis=1)
    return np.asarray(OFFSET_SHARE * offsets[cost.argmin()])


def _descend(atlas: Atlas, elapsed_h: FloatArray, points: FloatArray, offset: FloatArray) -> tuple[float, IntArray]:
    """Alternate between the best never-retreating path and the offset; return its cost and rows."""
    reach = reach_rows(atlas.age_hpf, elapsed_h)
    for _ in range(3):
        cost = atlas.distances(points - offset)
        # A frame like nothing in the reference costs the same everywhere, and least at either end.
        typical = np.quantile(cost.min(axis=1), 0.3, weights=_per_stage(cost.argmin(axis=1)), method="inverted_cdf")
        ceiling = min(_OUTLIER_COST * float(typical), _MAX_CEILING)
        cost = np.minimum(cost, ceiling)
        cost[:, [0, -1]] = np.minimum(cost[:, [0, -1]], 0.95 * ceiling)
        rows = cheapest_path(cost, reach)
        within = (rows > 0) & (rows < len(atlas.path) - 1)
        if within.any():
            offset = offset_of((points - atlas.path[rows])[within], rows[within])
    misfit = np.minimum(((points - offset - atlas.path[rows]) ** 2).mean(axis=1), _MAX_CEILING)
    return float(misfit.mean() + (1 / OFFSET_SHARE - 1) * np.mean(offset**2)), rows
