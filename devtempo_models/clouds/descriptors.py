"""A fixed-length description of a cloud. Its position, orientation and the order of its points play no part."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from devtempo_models.arrays import Cloud, FloatArray

EMBEDDER = "cloud-descriptors/1"
# The logarithm of the number of points; that of the radius and the scale-free shape; and the distances of pairs.
COUNT, SHAPE, PAIRS = 0, slice(1, 22), slice(22, None)
# The bins of distances, in radii.
PAIR_BINS = np.arange(320) / 100
MIN_SHAPED = 5
# A stray lies this many times as far from the centre as three quarters of the points do.
_STRAY_FACTOR = 2.0
_MIN_TO_TRIM = 10
_MAX_PAIRED = 800
_MAX_SPACED = 2000


def describe(cloud: Cloud) -> FloatArray:
    cloud = without_strays(cloud.astype(np.float64))
    points = cloud - cloud.mean(axis=0)
    radius = np.sqrt((points**2).sum() / len(points))
    if radius == 0:
        return np.hstack([np.log(len(cloud)), np.zeros(SHAPE.stop - 1 + len(PAIR_BINS))], dtype=np.float32)
    # Sorted by distance from the centre, evenly spaced rows are the same sample however the cloud was given.
    points = points[np.argsort((points**2).sum(axis=1))] / radius
    # Sorting is faster than the partitions that several quantiles would take.
    distances = np.sort(pdist(_evenly(points, _MAX_PAIRED)))
    shape = [*_moments(points), *_spacing(points), *_quantiles(distances, [0.03, 0.15, 0.5, 0.85, 0.97])]
    pairs = np.bincount((distances / PAIR_BINS[1] + 0.5).astype(int).clip(max=len(PAIR_BINS)), minlength=len(PAIR_BINS))
    values = np.concatenate([np.log([len(cloud), float(radius)]), shape, pairs[: len(PAIR_BINS)] / len(distances)])
    return np.asarray(values, dtype=np.float32)


def without_strays(cloud: Cloud) -> Cloud:
    """A few false detections far outside the embryo would outweigh all of its shape."""
    is_near = np.ones(len(cloud), dtype=bool)
    for _ in range(3 if len(cloud) >= _MIN_TO_TRIM else 0):
        distances = np.linalg.norm(cloud - cloud[is_near].mean(axis=0), axis=1)
        if (is_near == (is_near := distances <= _STRAY_FACTOR * np.quantile(distances, 0.75))).all():
            break
    return cloud[is_near]


def _evenly(points: Cloud, most: int) -> Cloud:
    return points.take(np.linspace(0, len(points) - 1, min(most, len(points))).round().astype(int), axis=0)


def _quantiles(ordered: FloatArray, shares: list[float]) -> FloatArray:
    rows = np.multiply(shares, len(ordered) - 1)
    below, above = ordered[np.floor(rows).astype(int)], ordered[np.ceil(rows).astype(int)]
    return np.asarray(below + rows % 1 * (above - below))


def _moments(points: Cloud) -> FloatArray:
    """How flat, lopsided and hollow it is."""
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    points = points @ axes
    squares = (points**2).sum(axis=1)
    lean = squares @ points / len(points)
    third = np.stack([(points.T * along) @ points for along in points.T]) / len(points)
    # The centre of the best sphere. A cap's lies far from its centroid, and draws near as the cap closes.
    centre = lean / (2 * variances + 0.01)
    on_sphere = np.sqrt(((points - centre) ** 2).sum(axis=1))
    return np.asarray(
        np.r_[
            np.sqrt(variances[:2].clip(0)),
            [np.linalg.norm(own) for own in (lean, third, centre)],
            on_sphere.std(),
            np.sqrt(squares).std(),
            np.sqrt(variances.clip(0) @ lean**2),
            np.quantile(np.sqrt(squares), [0.1, 0.5, 0.9]),
        ]
    )


def _spacing(points: Cloud) -> FloatArray:
    """Lost nuclei leave the nearest neighbours as near as they were, while division brings them nearer."""
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    distances = np.log(np.asarray(tree.query(_evenly(points, _MAX_SPACED), [2, min(4, len(points))])[0]) + 1e-3)
    return np.asarray(np.r_[np.quantile(distances[:, 0], [0.2, 0.5, 0.8]), distances[:, 1].mean()])
