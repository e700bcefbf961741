"""How well found boxes match true ones."""

from collections.abc import Sequence

import numpy as np

from devtempo_models.arrays import BoolArray, FloatArray
from devtempo_models.formats.boxes import MIN_SCORE


def overlaps(first: FloatArray, second: FloatArray) -> FloatArray:
    """Intersection over union, indexed [first, second]."""
    upper: FloatArray = np.minimum(first[:, None, 2:], second[:, 2:])
    lower: FloatArray = np.maximum(first[:, None, :2], second[:, :2])
    sides = upper - lower
    shared = sides.clip(0).prod(axis=2)
    first_area, second_area = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second))
    return np.asarray(shared / (first_area[:, None] + second_area - shared))


def box_scores(found: Sequence[tuple[FloatArray, FloatArray]], true: Sequence[FloatArray]) -> dict[str, float]:
    """Takes each image's boxes with their scores, best first, and its true boxes. AP50 is as COCO defines it."""
    scores = np.concatenate([own for _, own in found])
    order = np.argsort(-scores, kind="stable")
    hits = np.concatenate([_hits(boxes, own) for (boxes, _), own in zip(found, true, strict=True)])[order]
    n_true, n_hits = max(sum(map(len, true)), 1), np.cumsum(hits)
    envelope = np.maximum.accumulate(np.r_[n_hits / np.arange(1, len(hits) + 1), 0][::-1])[::-1]
    used = hits[scores[order] > MIN_SCORE]
    return {
        "ap50": float(envelope[np.searchsorted(n_hits / n_true, np.linspace(0, 1, 101))].mean()),
        "precision": float(used.sum() / max(len(used), 1)),
        "recall": float(used.sum() / n_true),
    }


def _hits(boxes: FloatArray, true: FloatArray) -> BoolArray:
    shares, hits = overlaps(boxes, true), np.zeros(len(boxes), dtype=bool)
    for row, own in enumerate(shares):
        if own.max(initial=0) >= 0.5:
            hits[row], shares[:, own.argmax()] = True, 0
    return hits
