"""Nuclei of a zebrafish embryo as its blastoderm spreads over the yolk.

Counts and depths are the medians of four light-sheet embryos (Kobitski et al. 2015), as summarised in
stegmaierj/TemporalAlignmentWithYolkForScale (Apache-2.0). The layer's thickness and its movements are our own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import PchipInterpolator

from devtempo_models.arrays import Cloud, FloatArray

START_AGE_HPF = 4.7
N_FRAMES = 370
_MINUTES = np.linspace(0, 364, 9)
COUNT = PchipInterpolator(_MINUTES, [4800, 7600, 10420, 12720, 15000, 17060, 18980, 20430, 20980])
# From the animal pole to the margin.
DEPTH_UM = PchipInterpolator(_MINUTES, [339, 384, 439, 532, 638, 717, 797, 844, 905])
_RADIUS_UM = 455.0
_MISSED_SHARE = 0.02


@dataclass(frozen=True)
class Epiboly:
    """One embryo. Its size, number of nuclei and convergence are its own."""

    seed: int

    @cached_property
    def _own(self) -> FloatArray:
        return np.exp(np.random.default_rng(self.seed).normal(0, [0.04, 0.07, 0.08]))

    @cached_property
    def _nuclei(self) -> FloatArray:
        """In order of birth, each one's place in the layer and the phases of its wandering."""
        return np.random.default_rng([self.seed, 1]).random((6, 40_000), dtype=np.float32)

    def cloud(self, minutes: float) -> Cloud:
        """At this many minutes of development from START_AGE_HPF."""
        size, plenty, convergence = self._own
        minutes = min(minutes, N_FRAMES + 30.0)
        along, around, inward, *phases = self._nuclei[:, : round(plenty * float(COUNT(minutes)))]
        done, covered = minutes / N_FRAMES, min(float(DEPTH_UM(minutes)) / (2 * _RADIUS_UM), 1)
        # Deep cells roll in at the margin, and then gather on the dorsal side.
        along = along ** (1 - 0.3 * inward * np.exp(-(((done - 0.3) / 0.2) ** 2)))
        azimuth = np.pi * (2 * around - 1)
        azimuth -= 0.65 * convergence * max(done - 0.2, 0) * np.sin(azimuth)
        height = 1 - 2 * covered * along
        ring = np.sqrt(1 - height**2)
        radius_um = _RADIUS_UM - inward * (35 + 110 * np.exp(-4 * done) * (1 - 0.6 * along))
        points = radius_um * np.stack([ring * np.cos(azimuth), height, ring * np.sin(azimuth)])
        points += 8 * np.sin(2 * np.pi * (np.stack(phases) + minutes / (30 + 40 * np.roll(phases, 1, axis=0))))
        is_seen = np.random.default_rng([self.seed, round(100 * minutes)]).random(len(along)) > _MISSED_SHARE
        return np.asarray(size * points.T[is_seen], dtype=np.float32)

    def recording(self, tempo: float = 1.0, interval_min: float = 1.0) -> list[Cloud]:
        return [
            self.cloud(tempo * minutes) for minutes in np.arange(0, N_FRAMES / max(tempo, 1), interval_min).tolist()
        ]
