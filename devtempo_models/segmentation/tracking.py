"""Follow chorions from frame to frame. Distances are in chorion radii."""

from dataclasses import dataclass, field
from statistics import median

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from devtempo_models.arrays import FloatArray
from devtempo_models.segmentation.rings import Circle

# A track that is unseen for longer is carried no further, but can resume where it was lost.
MAX_GAP_FRAMES = 8
# Solid chorions keep their centres two radii apart, so a step under one radius is unambiguous.
STEP_RADII = 1.0
ROLL_RADII = 5.0
SAME_PLACE_RADII = 0.4
_CONFIRMED_SIGHTINGS = 3


@dataclass(eq=False)
class Track:
    """One chorion: where it is thought to be, and the frames in which it was seen."""

    x: float
    y: float
    radii: list[float] = field(default_factory=list)
    missed: int = 0
    half_box: tuple[float, float] | None = None

    @property
    def circle(self) -> Circle:
        # A chorion keeps its size, so the median spares its crops the detector's jitter.
        return Circle(self.x, self.y, median(self.radii[-25:]), half_box=self.half_box)

    @property
    def confirmed(self) -> bool:
        return len(self.radii) >= _CONFIRMED_SIGHTINGS

    def see(self, circle: Circle) -> None:
        self.x, self.y, self.missed, self.half_box = circle.x, circle.y, 0, circle.half_box
        self.radii.append(circle.radius)


class Tracker:
    """Takes each frame's circles in turn, so that frames can stream through."""

    def __init__(self, radius_px: float) -> None:
        self.radius_px = radius_px
        self.tracks: list[Track] = []

    def update(self, circles: list[Circle]) -> list[Track]:
        """Take one frame's circles; return the tracks to crop in that frame."""
        self.tracks = [t for t in self.tracks if t.confirmed or t.missed < MAX_GAP_FRAMES]
        if circles and self.tracks:
            shift_x, shift_y = self._common_shift(circles)
            for track in self.tracks:
                track.x, track.y = track.x + shift_x, track.y + shift_y
        for track in self.tracks:
            track.missed += 1
        unclaimed = self._claim([t for t in self.tracks if t.confirmed], circles)
        unclaimed = self._claim([t for t in self.tracks if not t.confirmed], self._claim_rolled(unclaimed))
        for circle in unclaimed:
            self.tracks.append(Track(circle.x, circle.y, [circle.radius], half_box=circle.half_box))
        return [track for track in self.tracks if track.missed <= MAX_GAP_FRAMES]

    def _common_shift(self, circles: list[Circle]) -> tuple[float, float]:
        """The move of the whole field, as when the plate is bumped: the one that most tracks share."""
        recent = [t for t in self.tracks if t.missed <= MAX_GAP_FRAMES]
        if len(recent) < 2:
            return 0.0, 0.0
        before, now = _centres(recent), _centres(circles)
        tree = KDTree(now)
        tolerance = SAME_PLACE_RADII * self.radius_px

        def support(shift: FloatArray) -> int:
            return int(np.sum(tree.query(before + shift)[0] < tolerance))

        staying = support(np.zeros(2))
        if staying >= min(len(before), len(now)) - 1 and staying > 0:
            return 0.0, 0.0
        shifts = (now[None] - before[:5, None]).reshape(-1, 2)
        best = max(shifts, key=lambda shift: (support(shift), -float(np.hypot(*shift))))
        if support(best) <= max(staying, len(before) / 2):
            return 0.0, 0.0
        return float(best[0]), float(best[1])

    def _claim(self, tracks: list[Track], circles: list[Circle]) -> list[Circle]:
        if not tracks or not circles:
            return circles
        distance = cdist(_centres(tracks), _centres(circles)) / self.radius_px
        rows, columns = linear_sum_assignment(np.minimum(distance, STEP_RADII))
        claimed = {int(c): tracks[r] for r, c in zip(rows, columns, strict=True) if distance[r, c] < STEP_RADII}
        for column, track in claimed.items():
            track.see(circles[column])
        return [circle for column, circle in enumerate(circles) if column not in claimed]

    def _claim_rolled(self, circles: list[Circle]) -> list[Circle]:
        """Link an egg that rolled far, but only where no other pairing is possible."""
        lost = [t for t in self.tracks if 0 < t.missed <= MAX_GAP_FRAMES and len(t.radii) > t.missed - 1]
        if not lost or not circles:
            return circles
        sizes = np.log([[t.circle.radius / c.radius for c in circles] for t in lost])
        distance = cdist(_centres(lost), _centres(circles)) / self.radius_px
        possible = (distance < ROLL_RADII) & (np.abs(sizes) < 0.06)
        certain = possible & (possible.sum(0) == 1) & (possible.sum(1, keepdims=True) == 1)
        for row, column in np.argwhere(certain):
            lost[row].see(circles[column])
        return [circle for circle, taken in zip(circles, certain.any(0), strict=True) if not taken]


def _centres(things: list[Track] | list[Circle]) -> FloatArray:
    return np.array([(thing.x, thing.y) for thing in things])
