"""From each frame's chorions to each embryo's crops."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from devtempo_models.arrays import Image
from devtempo_models.segmentation.chorions import find_chorions, is_occupied
from devtempo_models.segmentation.crops import Spool, cut_crop, encode_crop
from devtempo_models.segmentation.light import clipped_share, focus, opacity
from devtempo_models.segmentation.rings import Circle
from devtempo_models.segmentation.tracking import MAX_GAP_FRAMES, Track, Tracker


@dataclass(frozen=True, slots=True)
class Segment:
    """One embryo in one frame. Where it was not `detected`, its place is carried from its neighbours in time."""

    frame: int
    box: tuple[int, int, int, int]
    detected: bool
    opacity: float
    focus: float
    brightness: float
    clipped_share: float
    jpeg: Callable[[], bytes]


# Each readable frame's number, image and chorions; and what cuts one chorion out, given whether it was detected.
Sightings = Iterator[tuple[int, Image, list[Circle]]]
Cut = Callable[[int, Image, Circle, bool], Segment]


def chorions_in(image: Image, *, radius_px: float | None, cropped: bool, finely: bool) -> list[Circle]:
    circles = find_chorions(image, radius_px, finely=finely, own_size=cropped) if radius_px else []
    if not cropped:
        return [circle for circle in circles if is_occupied(image, circle)]
    whole = _whole(image)
    return sorted((circle for circle in circles if circle.distance(whole) < circle.radius), key=whole.distance)[:1]


def _whole(image: Image) -> Circle:
    height, width = image.shape
    return Circle(width / 2, height / 2, (height + width) / 4)


def follow_all(
    found: Sightings, cut: Cut, radius_px: float | None, n_frames: int, *, sure: bool = False
) -> list[list[Segment]]:
    """If the sightings are `sure`, even brief ones are embryos."""
    tracker = Tracker(radius_px or 1.0)
    segments: dict[Track, list[Segment]] = defaultdict(list)
    # Crops cut during a gap count only once the chorion turns up again in the same place.
    in_gap: dict[Track, list[Segment]] = defaultdict(list)
    for index, image, circles in found:
        for track in tracker.update(circles):
            segment = cut(index, image, track.circle, track.missed == 0)
            if segment.detected:
                segments[track] += [*(s for s in in_gap.pop(track, []) if _close(s, segment)), segment]
            else:
                in_gap[track].append(segment)
    for track, rest in in_gap.items():
        if not sure and rest[-1].frame == n_frames - 1 and len(rest) < MAX_GAP_FRAMES:
            segments[track] += rest
    embryos = [own for own in segments.values() if sure or _is_embryo(own, n_frames)]
    return sorted(embryos, key=lambda own: (own[0].frame, own[0].box[1], own[0].box[0]))


def follow_one(found: Sightings, cut: Cut, radius_px: float | None) -> list[list[Segment]]:
    """Every frame is the embryo. Centring on its chorion makes loose and tight crops alike."""
    segments = []
    track = Track(0, 0)
    for index, image, circles in found:
        if circles:
            track.see(circles[0])
        whole = _whole(image)
        circle = track.circle if track.radii else Circle(whole.x, whole.y, radius_px or whole.radius)
        segments.append(cut(index, image, circle, bool(circles)))
    return [segments] if segments else []


def cut_segment(
    index: int, image: Image, circle: Circle, detected: bool, *, white: float | None, spool: Spool, black: float = 0.0
) -> Segment:
    crop, brightness = cut_crop(image, circle, white, black)
    measures = opacity(crop), focus(crop), brightness, clipped_share(crop)
    return Segment(index, box_of(circle, image), detected, *measures, spool.keep(encode_crop(crop)))


def box_of(circle: Circle, image: Image) -> tuple[int, int, int, int]:
    height, width = image.shape
    across, down = circle.half_box or (circle.radius, circle.radius)
    x0, x1 = (round(min(max(circle.x + own, 0), width)) for own in (-across, across))
    y0, y1 = (round(min(max(circle.y + own, 0), height)) for own in (-down, down))
    return x0, y0, x1, y1


def _close(a: Segment, b: Segment) -> bool:
    return bool(np.abs(np.subtract(a.box, b.box)).max() < 0.15 * (b.box[2] - b.box[0]))


def _is_embryo(segments: list[Segment], n_frames: int) -> bool:
    """Chance circles between touching chorions are seen briefly, or now and then."""
    sightings = sum(segment.detected for segment in segments)
    span = segments[-1].frame - segments[0].frame + 1
    return sightings >= min(n_frames / 2, max(5, n_frames / 10), 30) and sightings >= 0.3 * span
