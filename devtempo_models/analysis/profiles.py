"""Similarity profiles: how like the reference of each age a picture is (Toulany et al. 2023)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from devtempo_models.analysis.paths import cheapest_path, reach_rows
from devtempo_models.arrays import FloatArray, IntArray


def unit(embeddings: FloatArray) -> FloatArray:
    """Scaled so that a dot product is the cosine similarity."""
    return np.asarray(embeddings / np.maximum(np.linalg.norm(embeddings, axis=-1, keepdims=True), 1e-12))


def standardised(features: FloatArray) -> FloatArray:
    """Frozen features differ widely in size, so each is scaled to its spread over these pictures."""
    spread = features.std(axis=0)
    return np.asarray((features - features.mean(axis=0)) / (spread + 1e-3 * spread.mean() + 1e-12))


def compute_unit_h(span_h: float) -> float:
    """Return `Anchors.unit_h` for a reference whose ages span `span_h`."""
    return max(min(1.0, span_h / 8), span_h / 48)


@dataclass(frozen=True)
class Anchors:
    """Embeddings of normal embryos at evenly spaced ages, indexed [age, anchor, axis], and whose each is."""

    age_hpf: FloatArray
    embeddings: FloatArray
    owners: NDArray[np.str_]

    @property
    def unit_h(self) -> float:
        """What an hour is to a day of zebrafish. It scales windows and margins to the species."""
        return compute_unit_h(float(np.ptp(self.age_hpf)))

    @cached_property
    def _units(self) -> FloatArray:
        return unit(self.embeddings).astype(np.float32)

    def profiles(self, embeddings: FloatArray, embryo_id: str) -> tuple[FloatArray, FloatArray]:
        """The best and the mean similarity to the anchors, each indexed [frame, age]. An embryo skips its own."""
        units = self._units.reshape(-1, self._units.shape[2])
        similarity = (unit(embeddings).astype(np.float32) @ units.T).reshape(len(embeddings), *self.owners.shape)
        counted = self.owners != embryo_id
        counted |= ~counted.any(axis=1, keepdims=True)
        return np.where(counted, similarity, -1).max(axis=2), (similarity * counted).sum(axis=2) / counted.sum(axis=1)

    def matched_rows(self, profiles: FloatArray, elapsed_h: FloatArray) -> IntArray:
        """The ages that match best, given only that development does not run backwards or leap."""
        return cheapest_path(1 - profiles.astype(np.float64), reach_rows(self.age_hpf, elapsed_h))


def typical_stage_hpf(profiles: FloatArray, age_hpf: FloatArray) -> FloatArray:
    """The median age among each profile's top tenth. It flickers less than the peak."""
    top = np.argsort(profiles, axis=1)[:, -max(len(age_hpf) // 10, 1) :]
    return np.asarray(np.median(age_hpf[top], axis=1))


def arrow_of_time(earlier: FloatArray, later: FloatArray) -> FloatArray:
    """For pairs of profiles, the gain in similarity just beyond their peak, less that just before it.

    It is positive where the second picture does look later, and changes sign if the two are swapped.
    """
    side = np.arange(earlier.shape[1]) - (earlier + later).argmax(axis=1)[:, None]
    near = np.abs(side) <= max(earlier.shape[1] // 8, 1)
    after, before = (
        own / np.maximum(own.sum(axis=1, keepdims=True), 1) for own in (near & (side > 0), near & (side < 0))
    )
    return np.asarray(((later - earlier) * (after - before)).sum(axis=1))
