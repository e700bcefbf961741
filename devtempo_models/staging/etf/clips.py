"""Which frames make a clip. They are picked by their times, and a recording is never padded."""

from dataclasses import dataclass

import numpy as np

from devtempo_models.analysis.batches import nearest_rows
from devtempo_models.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class ClipShape:
    n_frames: int
    interval_h: float

    @property
    def span_h(self) -> float:
        return (self.n_frames - 1) * self.interval_h

    def rows(self, time_h: FloatArray) -> IntArray:
        """Indexed [clip, frame], for each frame that begins a whole clip. One missing frame is bridged."""
        own_h = float(np.median(np.diff(time_h))) if len(time_h) > 1 else 0.0
        wanted_h = time_h[:, None] + self.interval_h * np.arange(self.n_frames)
        rows = nearest_rows(time_h, wanted_h, 1.05 * max(own_h, self.interval_h / 2))
        rows[:, 0] = np.arange(len(time_h))
        is_whole: BoolArray = wanted_h[:, -1] <= time_h[-1] + min(own_h, self.interval_h) / 2
        return rows[np.flatnonzero(is_whole & (rows >= 0).all(axis=1))]

    def rows_between(self, time_h: FloatArray, first_h: float, last_h: float) -> IntArray:
        """Of the whole clips that begin within these times."""
        rows = self.rows(time_h)
        return rows[(time_h[rows[:, 0]] >= first_h - 1e-6) & (time_h[rows[:, 0]] <= last_h + 1e-6)]

    def at_speed(self, time_h: FloatArray, start: int, speed: float) -> IntArray:
        """The clip of an embryo that develops so many times as fast, or as fast as the recording's end allows."""
        end_h = min(time_h[start] + speed * self.span_h, time_h[-1])
        return nearest_rows(time_h, np.linspace(time_h[start], end_h, self.n_frames), np.inf)
