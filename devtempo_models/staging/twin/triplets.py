"""The paper's two ways to draw an anchor, a positive and a negative."""

from dataclasses import dataclass

import numpy as np

from devtempo_models.arrays import BoolArray, FloatArray, IntArray

# Version 2 puts each run on 299 steps, and takes negatives from at least 20 away.
_FAR_SHARE = 20 / 299
_MAX_REDRAWS = 50


@dataclass(frozen=True)
class Pool:
    """The pictures to draw from. For each: its age in frame intervals, its run, and which frame it shows."""

    step: IntArray
    run: IntArray
    frame: IntArray

    def draw(self, sampler: str, count: int, rng: np.random.Generator) -> IntArray:
        """Rows of the pool, indexed [triplet, role]. Every age is as likely to give the anchor."""
        steps = rng.choice(np.unique(self.step), count)
        anchors = _between(self.step, steps, steps, rng)
        if sampler == "v1":
            positives = _between(self.step, steps - 1, steps + 1, rng)
            among = np.zeros_like(self.run)
        else:
            positives = _between(self.frame, self.frame[anchors], self.frame[anchors], rng)
            among = self.run
        negatives = anchors.copy()
        for _ in range(_MAX_REDRAWS):
            wrong = ~self.differ(sampler, anchors, negatives)
            negatives[wrong] = _between(among, among[anchors[wrong]], among[anchors[wrong]], rng)
        # A run of one time point has no negative to give.
        triplets = np.stack([anchors, positives, negatives], axis=1)
        return np.resize(triplets[self.differ(sampler, anchors, negatives)], (count, 3))

    def differ(self, sampler: str, anchors: IntArray, others: IntArray) -> BoolArray:
        """Whether each other may be its anchor's negative."""
        apart = np.abs(self.step[anchors] - self.step[others])
        if sampler == "v1":
            return np.asarray(apart > 0)
        spans: FloatArray = np.array([np.ptp(self.step[self.run == run]) for run in np.unique(self.run)])
        far = np.maximum(_FAR_SHARE * spans[np.searchsorted(np.unique(self.run), self.run[anchors])], 1)
        return np.asarray((self.run[anchors] == self.run[others]) & (apart >= far))


def _between(values: IntArray, low: IntArray, high: IntArray, rng: np.random.Generator) -> IntArray:
    """For each pair of bounds, a random row whose value lies within them."""
    order = np.argsort(values, kind="stable")
    return order[rng.integers(np.searchsorted(values[order], low), np.searchsorted(values[order], high, "right"))]
