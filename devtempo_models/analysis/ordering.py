"""Put pictures of unknown times in order."""

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.spatial.distance import pdist, squareform
from scipy.special import softmax
from scipy.stats import zscore

from devtempo_models.analysis.profiles import Anchors, unit
from devtempo_models.arrays import FloatArray, IntArray

MIN_PICTURES, MAX_PICTURES = 3, 3000
# A profile's ages count by their similarity, falling by a factor of e over this share of its range.
_SOFTNESS = 0.05
_NEIGHBOUR_SHARE = 1 / 40


def by_reference(embeddings: FloatArray, anchors: Anchors) -> IntArray:
    """Each picture's position, youngest first. The pictures most like it share their profiles, to steady its own."""
    units = unit(embeddings)
    nearest = np.argsort(-units @ units.T, axis=1)[:, : 1 + int(_NEIGHBOUR_SHARE * len(units))]
    profiles = anchors.profiles(embeddings, "")[1]
    profiles = profiles + np.stack([profiles[rows].mean(axis=0) for rows in nearest])
    weights = softmax(profiles / (_SOFTNESS * np.ptp(profiles, axis=1, keepdims=True) + 1e-9), axis=1)
    return _positions(weights @ anchors.age_hpf)


def by_likeness(embeddings: FloatArray) -> IntArray:
    """With no reference: positions along the shortest tree that joins the pictures. Either end may be the first."""
    distances = squareform(pdist(unit(embeddings))) + 1e-6
    along = shortest_path(minimum_spanning_tree(distances), directed=False)
    first, last = np.unravel_index(along.argmax(), along.shape)
    # Side branches have one place along the tree, and are told apart by their nearness to its ends.
    return _positions(along[first] - along[last] + 1e-3 * (distances[first] - distances[last]))


def by_greedy_chain(embeddings: FloatArray) -> IntArray:
    """The paper's way: from the best-matched picture, always go on to the most similar unused one."""
    units = unit(embeddings)
    score = _row_scores(units @ units.T) - _row_scores(squareform(pdist(embeddings)))
    chain = [int(score.max(axis=1).argmax())]
    for _ in range(len(score) - 1):
        score[:, chain[-1]] = -np.inf
        chain.append(int(score[chain[-1]].argmax()))
    return np.argsort(chain)


def _row_scores(matrix: FloatArray) -> FloatArray:
    np.fill_diagonal(matrix, matrix.mean(axis=1))
    return np.nan_to_num(zscore(matrix, axis=1)) if np.ptp(matrix) > 0 else np.zeros_like(matrix)


def _positions(values: FloatArray) -> IntArray:
    return np.argsort(np.argsort(values, kind="stable"))
