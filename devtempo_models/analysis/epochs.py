"""Epochs: stretches of one embryo's recording in which it looks alike. They need no reference and no threshold.

Toulany et al. (2023) mask a self-similarity matrix at a level picked from its histogram. Otsu's rule picks that level
here, and it sets only how many epochs there are.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.signal import find_peaks

from devtempo_models.analysis.profiles import standardised, unit
from devtempo_models.arrays import FloatArray, IntArray

MIN_FRAMES = 12
MAX_EPOCHS = 20
N_PARTS = 4
_MAX_POINTS = 240
_MIN_POINTS_PER_EPOCH = 3
# A recording moves in steps if the split after next gains this many times less, and all further ones this share in all.
_ELBOW, _AFTER_ELBOW = 7.0, 0.15
# A step is this share of the larger ones, and makes this share of its change at once, far above the usual pace.
_LEAST_STEP, _SUDDEN = 0.25, 0.5
# If neighbours in time differ this much, as a share of how much any two frames do, they differ by noise alone.
_ORDERLESS = 0.85
# Two boundaries agree within this share of the recording.
AGREEMENT_SHARE = 0.025


@dataclass(frozen=True)
class Epochs:
    # The first row of each epoch but the first.
    starts: IntArray
    # For each of those, the share of the ensemble's members that have a boundary near it.
    support: FloatArray
    # The first row of each point, and the members' self-similarities [member, point, point].
    point_rows: IntArray
    matrices: FloatArray


def feature_parts(features: FloatArray) -> FloatArray:
    """An ensemble with no training: disjoint parts of the frozen features, each feature scaled to its own range."""
    order = np.random.default_rng(0).permutation(features.shape[1])[: features.shape[1] // N_PARTS * N_PARTS]
    return np.asarray(standardised(features)[:, order.reshape(N_PARTS, -1)].transpose(1, 0, 2))


def find_epochs(members: FloatArray) -> Epochs:
    """Takes embeddings [member, frame, axis] in time order."""
    n_frames = members.shape[1]
    rows = np.arange(0, n_frames, -(-n_frames // _MAX_POINTS))
    points = np.add.reduceat(members, rows, axis=1) / np.diff(rows, append=n_frames)[:, None]
    grams = (points @ points.transpose(0, 2, 1)).astype(np.float64)
    starts, weights = _starts(grams.mean(axis=0))
    matrices = np.stack([_cosines(gram, weights) for gram in grams])
    reach = max(AGREEMENT_SHARE * len(rows), 1)
    support = np.zeros(len(starts))
    for matrix in matrices if len(starts) else ():
        own = _partitions(matrix, weights, len(starts) + 1)[1][-1]
        support += (np.abs(starts[:, None] - own).min(axis=1) <= reach) / len(matrices)
    return Epochs(_placed(np.concatenate(members, axis=1), rows, starts), support, rows, matrices)


def epochs_of_matrix(similarity: FloatArray) -> IntArray:
    """The first row of each epoch but the first."""
    return _starts(similarity)[0]


def _starts(gram: FloatArray) -> tuple[IntArray, FloatArray]:
    """Also each point's weight."""
    weights: FloatArray = np.ones(len(gram))
    most = min(MAX_EPOCHS, len(gram) // _MIN_POINTS_PER_EPOCH)
    distances = np.diag(gram) + np.diag(gram)[:, None] - 2 * gram
    if most < 2 or np.diagonal(distances, 1).mean() >= _ORDERLESS * distances.mean():
        return np.zeros(0, dtype=int), weights
    explained, partitions = _partitions(gram, weights, most)
    # Noise alone lets every split gain a little.
    gains = np.maximum(np.diff(explained), 0)
    real = np.maximum(gains - np.median(np.diagonal(distances, 1)), 0)
    is_elbow = (gains[:-2] > _ELBOW * gains[2:]) & (np.cumsum(real)[:-2] >= (1 - _AFTER_ELBOW) * real.sum())
    # Gains also end where epochs can get no shorter.
    if (is_elbow := is_elbow[: most // 2]).any():
        count = int(is_elbow.argmax()) + 1
    else:
        similarity, level, weights = _balanced(gram)
        count = min(_n_blocks(similarity - level, weights) - 1, int(np.count_nonzero(real)))
        if not (count and _are_steps(distances, partitions[count])):
            return _without_ramps(distances, _partitions(similarity, weights, count + 1)[1][-1]), weights
    # A short stretch gains little, however distinct it is.
    while count + 1 < most and _are_steps(distances, partitions[count + 1]):
        count += 1
    return _without_ramps(distances, partitions[count]), weights


def _balanced(gram: FloatArray) -> tuple[FloatArray, float, FloatArray]:
    """Similarities, their level, and weights by which each distinct look counts once, however many frames show it.

    Boundaries then do not depend on the pace.
    """
    weights = np.ones(len(gram))
    for _ in range(3):
        similarity = _cosines(gram, weights)
        level = _otsu(similarity, weights)
        weights = 1 / np.maximum((similarity - level).clip(0).sum(axis=1) / (1 - level), 1)
    return similarity, level, weights


def _are_steps(distances: FloatArray, starts: IntArray) -> bool:
    """Takes squared distances between points."""
    edges = np.r_[0, starts]
    sizes = np.diff(edges, append=len(distances))
    sums = np.add.reduceat(np.add.reduceat(distances, edges), edges, axis=1)
    scatter = np.diag(sums) / (sizes * (sizes - 1))
    between = np.diagonal(sums, 1) / (sizes[1:] * sizes[:-1])
    steps = between - (scatter[1:] + scatter[:-1]) / 2
    is_sudden = distances[starts - 2, starts + 1] >= np.maximum(
        _SUDDEN * between, 2.5 * np.median(np.diagonal(distances, 3))
    )
    return bool(np.all(is_sudden & (steps >= _LEAST_STEP * np.quantile(steps, 0.75))))


def _without_ramps(distances: FloatArray, starts: IntArray) -> IntArray:
    """A brief stretch of quick change from one epoch to the next is a boundary, not an epoch."""
    changes, edges = np.diagonal(distances, 1), np.r_[0, starts, len(distances)]
    lengths = np.diff(edges)
    is_moving = np.array([np.median(changes[a : b - 1]) for a, b in pairwise(edges)]) > 3 * np.median(changes)
    is_ramp = is_moving & (lengths < np.median(np.repeat(lengths, lengths)) / 4)
    is_ramp[[0, -1]] = False
    kept = np.flatnonzero(~is_ramp)
    return np.asarray((edges[kept[:-1] + 1] + edges[kept[1:]]) // 2)


def _cosines(gram: FloatArray, weights: FloatArray) -> FloatArray:
    """Of the points, once their weighted mean is taken out."""
    towards = gram @ weights / weights.sum()
    centred = gram - towards - towards[:, None] + towards @ weights / weights.sum()
    lengths = np.sqrt(np.maximum(np.diag(centred), 1e-12))
    return np.asarray(centred / lengths / lengths[:, None])


def _otsu(similarity: FloatArray, weights: FloatArray) -> float:
    counts, edges = np.histogram(similarity, 128, (-1, 1), weights=np.outer(weights, weights))
    below, moment = np.cumsum(counts), np.cumsum(counts * edges[1:])
    between = (moment[-1] * below - moment * below[-1]) ** 2 / (below * (below[-1] - below) + 1e-12)
    return float(edges[1:-1][between[:-1].argmax()])


def _block_sums(matrix: FloatArray, weights: FloatArray) -> FloatArray:
    """At [i, j], the weighted sum over the block from row i up to row j; -inf where that is too short."""
    sums = np.pad((matrix * weights * weights[:, None]).cumsum(axis=0).cumsum(axis=1), (1, 0))
    ends = np.arange(len(sums))
    blocks = np.diag(sums) + np.diag(sums)[:, None] - 2 * sums
    return np.where(ends - ends[:, None] >= _MIN_POINTS_PER_EPOCH, blocks, -np.inf)


def _n_blocks(excess: FloatArray, weights: FloatArray) -> int:
    """Of the partition whose blocks hold the most similarity above the level, and the least below it."""
    blocks = _block_sums(excess, weights).T.copy()
    best, count = np.r_[0, np.full(len(excess), -np.inf)], np.zeros(len(blocks), dtype=int)
    for end in range(1, len(blocks)):
        start = (best + blocks[end]).argmax()
        best[end], count[end] = best[start] + blocks[end, start], count[start] + 1
    return int(count[-1])


def _partitions(similarity: FloatArray, weights: FloatArray, most: int) -> tuple[FloatArray, list[IntArray]]:
    """For 1 to `most` epochs: the variance that the best partition explains, and its starts."""
    mass = np.r_[0, weights.cumsum()]
    blocks = (_block_sums(similarity, weights) / np.maximum(mass - mass[:, None], 1e-12)).T.copy()
    best = blocks[:, 0]
    explained, partitions = [best[-1]], [np.zeros(0, dtype=int)]
    steps: list[IntArray] = []
    for _ in range(most - 1):
        totals = blocks + best
        steps.append(totals.argmax(axis=1))
        best, ends = totals[np.arange(len(totals)), steps[-1]], [len(similarity)]
        for step in reversed(steps):
            ends.append(step[ends[-1]])
        explained.append(best[-1])
        partitions.append(np.array(ends[:0:-1]))
    return np.array(explained), partitions


def _placed(embeddings: FloatArray, rows: IntArray, starts: IntArray) -> IntArray:
    """Where a point is several frames, the frame at which the next epoch's look takes over."""
    size, edges = int(rows[1]), np.r_[0, rows[starts], len(embeddings)]
    if size == 1:
        return starts
    looks = unit(np.add.reduceat(embeddings - embeddings.mean(axis=0), edges[:-1]))
    placed = []
    for number, edge in enumerate(edges[1:-1]):
        near = embeddings[edge - size : edge + size] - embeddings.mean(axis=0)
        placed.append(edge - size + np.r_[0, np.cumsum(near @ (looks[number] - looks[number + 1]))].argmax())
    return np.array(placed, dtype=int)


def paper_starts(similarity: FloatArray) -> IntArray:
    """The paper's rule, dips in the sums of anti-diagonals, at Otsu's level. Its settings are for 720 frames."""
    n = len(similarity)
    kept = np.where(similarity > _otsu(similarity, np.ones(n)), similarity, 0)
    sums = np.bincount(np.add.outer(np.arange(n), np.arange(n)).ravel(), kept.ravel())
    depth = sums[::2] + np.r_[0, sums[1::2]]
    scale = 720 / n
    return find_peaks(-8 * np.sqrt(scale * depth.clip(0)), distance=max(15 / scale, 1), prominence=10)[0]
