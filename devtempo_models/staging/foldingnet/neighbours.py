"""Nearest neighbours and the Chamfer distances, in memory that grows only with the number of points."""

import numpy as np
import torch
from scipy.spatial import KDTree

# Distances held at once: 64 MB.
_MAX_DISTANCES = 2**24
# On a CPU, a tree is faster from this many pairs on.
_TREE_FROM = 100_000
_THREADS_FROM = 1000


def nearest(queries: torch.Tensor, targets: torch.Tensor, k: int) -> torch.Tensor:
    """For each query, the rows of its k nearest targets, or of all if there are fewer."""
    queries, targets, k = queries.detach().float(), targets.detach().float(), min(k, len(targets))
    if queries.is_cuda or len(queries) * len(targets) < _TREE_FROM:
        return nearest_by_blocks(queries, targets, k)
    workers = torch.get_num_threads() if len(queries) > _THREADS_FROM else 1
    rows = KDTree(targets.numpy(), balanced_tree=False).query(queries.numpy(), k, workers=workers)[1]
    return torch.from_numpy(np.reshape(rows, (len(queries), k)))


def nearest_by_blocks(queries: torch.Tensor, targets: torch.Tensor, k: int) -> torch.Tensor:
    with torch.autocast(queries.device.type, enabled=False):
        # Far from the origin, the squares would swallow the differences.
        queries, targets = queries - targets[0], targets - targets[0]
        squares, blocks = targets.square().sum(dim=1), torch.split(queries, max(_MAX_DISTANCES // len(targets), 1))
        return torch.cat(
            [squares.addmm(own, targets.T, alpha=-2).topk(k, largest=False, sorted=False).indices for own in blocks]
        )


def chamfer_distance(first: torch.Tensor, second: torch.Tensor, k: int = 1) -> torch.Tensor:
    """The mean distance from a point to its k nearest in the other cloud, summed over both ways.

    With k above 1 it is the Modified Chamfer Distance, which also sees where points are dense.
    """
    first, second = first.float(), second.float()
    there, back = (
        (other[nearest(own, other, k)] - own[:, None]).norm(dim=2).mean()
        for own, other in ((first, second), (second, first))
    )
    return torch.as_tensor(there + back)
