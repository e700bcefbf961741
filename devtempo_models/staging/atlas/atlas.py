"""The fitted reference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from devtempo_models.arrays import FloatArray, IntArray

POINTS_PER_KNOT = 12


@dataclass(frozen=True)
class Atlas:
    """An unseen embryo's `points` lie near `path` at the row of its stage, with a scatter of 1 along each axis."""

    centre: FloatArray
    projection: FloatArray
    age_hpf: FloatArray
    path: FloatArray
    # What turns a frame's spread along the path into its standard error: as a still, and within a time-lapse.
    sd_factors: FloatArray

    @property
    def resolution_h(self) -> float:
        """The finest detail of the path. It scales smoothing and margins to the species and frame rate."""
        return float(self.age_hpf[1] - self.age_hpf[0]) * POINTS_PER_KNOT

    @cached_property
    def velocity(self) -> FloatArray:
        # A spline is wildest at its ends, which would give the frames there far too much weight.
        return np.pad(np.gradient(self.path, self.age_hpf, axis=0)[4:-4], ((4, 4), (0, 0)), mode="edge")

    def points(self, embeddings: FloatArray) -> FloatArray:
        return np.asarray((embeddings - self.centre) @ self.projection, dtype=np.float64)

    def rows(self, stage_hpf: FloatArray) -> IntArray:
        return np.asarray(np.interp(stage_hpf, self.age_hpf, np.arange(len(self.path)))).round().astype(int)

    def distances(self, points: FloatArray) -> FloatArray:
        """From each point to each row of the path, as a mean square: about 1 at the right row."""
        return np.asarray(cdist(points, self.path, "sqeuclidean") / self.path.shape[1])
