"""Tell chorions from the other rings in a frame: yolks, bubbles and the wall of the well."""

from collections.abc import Sequence

import numpy as np

from devtempo_models.arrays import Image
from devtempo_models.segmentation.crops import crop_coordinates, cut_patch
from devtempo_models.segmentation.rings import Circle, find_rings

RADIUS_RANGE = (0.75, 1.3)
# Where the size is that of the very chorion that is sought.
OWN_RADIUS_RANGE = (0.9, 1.1)
MIN_RADIUS_PX = 10
# The smallest radius sought, as a share of the frame's shorter side.
MIN_RADIUS_SHARE = 0.02
# Only a ring with a radius above this share of that side can be the wall of a well.
WALL_SHARE = 0.25
_CLEAR_SCORE = 0.6


def find_chorions(image: Image, radius_px: float, *, finely: bool = False, own_size: bool = False) -> list[Circle]:
    """Rings near a known size, best first. Chorions touch but never overlap."""
    kept: list[Circle] = []
    low, high = OWN_RADIUS_RANGE if own_size else RADIUS_RANGE
    for circle in find_rings(image, low * radius_px, high * radius_px, finely=finely):
        if all(circle.distance(other) > 0.75 * (circle.radius + other.radius) for other in kept):
            kept.append(circle)
    return kept


def chorion_radius_px(images: Sequence[Image], *, cropped: bool) -> float | None:
    """The size of a field's chorions, from a few of its frames; None if they show none."""
    if not images:
        return None
    side_px = min(images[0].shape)
    # One embryo's crop has no small chorions in it.
    frames = [_all_rings(image, 0.07 if cropped else MIN_RADIUS_SHARE) for image in images]
    if cropped:
        # A tight crop may cut the chorion away, and its yolk must not be taken for one.
        found = [[c for c in rings if c.radius > 0.42 * side_px or _has_yolk(c, rings)] for rings in frames]
        found = [sorted(rings, key=lambda c: c.radius)[-1:] for rings in found]
        found = found if sum(map(bool, found)) > len(found) / 2 else []
    else:
        walls = [c for rings in frames for c in rings if _is_wall(c, rings, side_px)]
        # One chance ring inside a yolk must not turn its chorion into a wall.
        walls = [c for c in walls if sum(map(c.coincides, walls)) >= min(2, len(images))]
        found = []
        for image, rings in zip(images, frames, strict=True):
            rings = [c for c in rings if not any(c.coincides(wall) or c.holds(wall) for wall in walls)]
            found.append([c for c in rings if not any(other.holds(c) for other in rings) and is_occupied(image, c)])
    radii = np.array([circle.radius for rings in found for circle in rings])
    if radii.size == 0:
        return None
    # The size that covers most area wins, so specks and small bubbles cannot outvote embryos.
    alike = np.abs(np.log(radii[:, None] / radii)) < 0.15
    return float(np.median(radii[alike[np.argmax(alike @ radii**2)]]))


def is_occupied(image: Image, circle: Circle) -> bool:
    """Whether a ring has something in its middle, unlike an empty shell or an empty well."""
    x, y, radius = crop_coordinates(32)
    light = cut_patch(image, circle, 32).astype(float)
    middle = radius < 0.8
    # Uneven light is smooth; an embryo is what a tilted bowl leaves unexplained.
    bowl = np.stack([np.ones_like(x), x, y, radius**2], axis=-1)[middle]
    rest = light[middle] - bowl @ np.linalg.lstsq(bowl, light[middle])[0]
    return bool(rest.std() > 0.15 * light[radius < 1].std())


def _all_rings(image: Image, smallest_share: float) -> list[Circle]:
    """From large to small, since each halving of the radius costs four times as much."""
    rings: list[Circle] = []
    side_px = min(image.shape)
    high_px, floor_px = 0.62 * side_px, max(1.3 * MIN_RADIUS_PX, smallest_share * side_px)
    while high_px > floor_px:
        low_px = max(high_px / 2, MIN_RADIUS_PX)
        rings = _without_ghosts([*rings, *find_rings(image, low_px, high_px)])
        high_px = low_px
        # Once embryos are found there is nothing smaller to look for, unless they may be walls around embryos.
        for circle in (c for c in rings if _has_yolk(c, rings)):
            floor_px = max(floor_px, circle.radius * (0.1 if circle.radius > WALL_SHARE * side_px else 0.5))
    return rings


def _without_ghosts(rings: list[Circle]) -> list[Circle]:
    """Arcs of a chorion and of its yolk also make a weaker ring between the two, off centre from both."""
    kept: list[Circle] = []
    for ring in sorted(rings, key=lambda ring: -ring.score):
        rivals = (other for other in kept if 0.65 < ring.radius / other.radius < 1.35)
        if not any(ring.coincides(r) or 0.1 < ring.distance(r) / r.radius < 1.2 for r in rivals):
            kept.append(ring)
    return kept


def _has_yolk(circle: Circle, rings: list[Circle]) -> bool:
    return any(circle.holds(other) and 0.35 < other.radius / circle.radius < 0.75 for other in rings)


def _is_wall(circle: Circle, rings: list[Circle], side_px: int) -> bool:
    """A wall spans much of the frame, and holds a much smaller ring that has a yolk of its own."""
    held = (c for c in rings if circle.holds(c) and c.radius < 0.48 * circle.radius)
    # A larva's head with its eye is such a ring too, but a poor one.
    return circle.radius > WALL_SHARE * side_px and any(c.score > _CLEAR_SCORE and _has_yolk(c, rings) for c in held)
