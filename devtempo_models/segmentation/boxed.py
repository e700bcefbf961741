"""Embryos of any shape, from boxes that a file or a trained detector gives."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from devtempo_models.arrays import FloatArray, Image
from devtempo_models.formats.boxes import Boxed
from devtempo_models.segmentation.crops import CROP_REACH, CROP_SIZE_PX, Spool, cut_patch, white_of_negatives
from devtempo_models.segmentation.following import Segment, box_of, cut_segment, follow_all
from devtempo_models.segmentation.light import estimate_black_level
from devtempo_models.segmentation.rings import Circle
from devtempo_models.segmentation.tracking import MAX_GAP_FRAMES

_OBLONG = 1.3


@dataclass(frozen=True)
class Boxes:
    # Takes a frame's number and image, and gives rows of x0, y0, x1, y1 in raw pixels.
    find: Callable[[int, Image], FloatArray]
    # If the boxes come from files, the frames that those list.
    listed: Mapping[int, Boxed] | None = None


def from_files(listed: Mapping[int, Boxed]) -> Boxes:
    """A frame that has no boxes takes those of one nearby, as EmbryoNet's first two frames must."""
    filled = {index: boxed for index, boxed in listed.items() if len(boxed.boxes)}

    def find(index: int, image: Image) -> FloatArray:
        near = (index + side * step for step in range(MAX_GAP_FRAMES + 1) for side in (-1, 1))
        boxed = next((filled[other] for other in near if other in filled), None)
        return boxed.within(image) if boxed else np.zeros((0, 4))

    return Boxes(find, filled)


def follow_boxes(
    source: Boxes, samples: dict[int, Image], images: Iterator[tuple[int, Image]], n_frames: int
) -> list[list[Segment]]:
    surveyed = {index: source.find(index, image) for index, image in samples.items()}
    known = [boxed.boxes for boxed in (source.listed or {}).values()] or list(surveyed.values())
    every = np.concatenate([np.zeros((0, 4)), *known])
    sides = np.sort(every[:, 2:] - every[:, :2], axis=1)
    # An oblong embryo's box changes with its angle, so a field's crops all reach as far as its long boxes do.
    is_oblong = len(sides) > 0 and np.quantile(sides[:, 1] / sides[:, 0], 0.6) > _OBLONG
    circles = partial(_circles, radius_px=0.55 * float(np.quantile(sides[:, 1], 0.9)) if is_oblong else None)
    isolated = [_alone(samples[i], circle, is_oblong) for i, boxes in surveyed.items() for circle in circles(boxes)]
    white, spool = white_of_negatives([cut_patch(image, circle, 32) for image, circle in isolated]), Spool()
    black = estimate_black_level(cut_patch(image, circle, CROP_SIZE_PX) for image, circle in isolated)

    def cut(index: int, image: Image, circle: Circle, detected: bool) -> Segment:
        patch, moved = _alone(image, circle, is_oblong)
        segment = cut_segment(index, patch, moved, detected, white=white, black=black, spool=spool)
        return replace(segment, box=box_of(circle, image))

    found = ((i, image, circles(surveyed[i] if i in surveyed else source.find(i, image))) for i, image in images)
    step_px = float(np.median(sides[:, 0])) / 2 if len(sides) else min(map(len, samples.values()), default=20) / 20
    embryos = follow_all(found, cut, step_px, n_frames, sure=source.listed is not None)
    if (listed := source.listed) is None:
        return embryos
    return [[replace(s, detected=s.detected and s.frame in listed) for s in embryo] for embryo in embryos]


def _circles(boxes: FloatArray, radius_px: float | None) -> list[Circle]:
    centres, halves = (boxes[:, 2:] + boxes[:, :2]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    return [
        # Of a round embryo that the frame's edge cuts, only the longer side is whole.
        Circle(x, y, radius_px or max((across + down) / 2, 0.95 * max(across, down)), half_box=(across, down))
        for (x, y), (across, down) in zip(centres.tolist(), halves.tolist(), strict=True)
    ]


def _alone(image: Image, circle: Circle, is_oblong: bool) -> tuple[Image, Circle]:
    """An oblong embryo's box on plain ground, since its crop would otherwise be mostly neighbours."""
    if not is_oblong:
        return image, circle
    x0, y0, x1, y1 = box_of(circle, image)
    margin = round(CROP_REACH * circle.radius)
    patch = np.pad(image[y0:y1, x0:x1], margin, constant_values=np.median(image[::16, ::16]))
    return patch, replace(circle, x=circle.x - x0 + margin, y=circle.y - y0 + margin)
