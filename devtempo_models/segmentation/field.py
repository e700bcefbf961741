"""One pass over a field: each frame is decoded once, and only its crops are kept."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from devtempo_models.arrays import Image
from devtempo_models.errors import DamagedFileError, UnreadableFrameError
from devtempo_models.formats.recording import Frame, ReadFrame
from devtempo_models.formats.tiff import zero_filled
from devtempo_models.segmentation.boxed import Boxes, follow_boxes
from devtempo_models.segmentation.chorions import chorion_radius_px
from devtempo_models.segmentation.crops import CROP_SIZE_PX, Spool, cut_patch, white_of_negatives
from devtempo_models.segmentation.following import Segment, chorions_in, cut_segment, follow_all, follow_one
from devtempo_models.segmentation.light import estimate_black_level
from devtempo_models.segmentation.outlines import Follower

SURVEY_FRAMES = 5
_READ_AHEAD = 2
_MAX_EXTRA_BLACK = 0.1
# What converters multiply 8-bit values by when they write 16 bits, floats or equal RGB channels.
_WIDENING_FACTORS = (1, 256, 257)


@dataclass(frozen=True)
class SegmentedField:
    embryos: list[list[Segment]]
    n_frames_read: int
    problems: list[DamagedFileError]
    # The frames that could not be used, and the share of black rows beyond which a frame is one of them.
    bad_frames: list[int]
    black_limit: float


def segment_field(
    frames: Sequence[Frame],
    read: ReadFrame,
    *,
    cropped: bool,
    boxes: Boxes | None = None,
    advance: Callable[[int], None] = lambda n: None,
) -> SegmentedField:
    """Find the embryos of a field, in order of first appearance, then from top to bottom.

    They are round chorions, unless `boxes` says where they are.
    """
    problems: dict[int, DamagedFileError] = {}
    black_limit = 1.0

    def load(index: int) -> Image | None:
        try:
            return reduce_bit_depth(usable(read(frames[index]), frames[index], black_limit))
        except UnreadableFrameError as problem:
            problems[index] = problem
            return None

    spread = np.unique(np.linspace(0, len(frames) - 1, SURVEY_FRAMES).astype(int)).tolist()
    surveyed = {index: load(index) for index in spread}
    # Some fields have a black margin throughout. A half-copied frame has more.
    black_limit = min((_black_tail(i) for i in surveyed.values() if i is not None), default=1.0) + _MAX_EXTRA_BLACK
    surveyed = {n: i if i is None or _black_tail(i) <= black_limit else load(n) for n, i in surveyed.items()}
    samples = {index: image for index, image in surveyed.items() if image is not None}

    def images() -> Iterator[tuple[int, Image]]:
        loaded = _read_ahead(lambda i: surveyed.pop(i) if i in surveyed else load(i), len(frames))
        for index, image in enumerate(loaded):
            advance(1)
            if image is not None:
                yield index, image

    embryos: list[list[Segment]] = []
    if not _torn_stack(frames, problems):
        follow = partial(follow_boxes, boxes) if boxes else partial(_follow_chorions, cropped)
        embryos = follow(samples, images(), len(frames))
    bad = sorted(problems)
    if torn := _torn_stack(frames, problems):
        return SegmentedField([], 0, [zero_filled(torn.path)], bad, black_limit)
    return SegmentedField(embryos, len(frames) - len(bad), [problems[i] for i in bad], bad, black_limit)


def _follow_chorions(
    cropped: bool, samples: dict[int, Image], images: Iterator[tuple[int, Image]], n_frames: int
) -> list[list[Segment]]:
    radius_px = chorion_radius_px(list(samples.values()), cropped=cropped)
    # A short recording has no other frames to make up for one in which a faint chorion is missed.
    find = partial(chorions_in, radius_px=radius_px, cropped=cropped, finely=cropped or n_frames <= SURVEY_FRAMES)
    detections = [(image, circle) for image in samples.values() for circle in find(image)]
    white = white_of_negatives([cut_patch(image, circle, 32) for image, circle in detections])
    patches = (cut_patch(image, circle, CROP_SIZE_PX) for image, circle in detections)
    black = estimate_black_level(patches if detections else samples.values() if cropped else ())
    cut = partial(cut_segment, white=white, black=black, spool=Spool())
    next_circles = find if cropped else Follower(find)
    found = ((index, image, next_circles(image)) for index, image in images)
    return follow_one(found, cut, radius_px) if cropped else follow_all(found, cut, radius_px, n_frames)


def require_usable_end(frames: Sequence[Frame], read: ReadFrame) -> None:
    """Raises if the last frame, which a copy finishes last, is not whole."""
    black_limit = _black_tail(read(frames[0])) + _MAX_EXTRA_BLACK
    usable(read(frames[-1]), frames[-1], black_limit)


def reduce_bit_depth(image: Image) -> Image:
    """Return `image` as uint8 if it holds 8-bit values in a wider type, so that such a copy gives identical crops."""
    if image.dtype == np.uint8:
        return image
    for factor in _WIDENING_FACTORS:
        # The sample rejects most images at a fraction of the cost.
        if all(np.array_equal((part // factor).clip(0, 255) * factor, part) for part in (image[::16, ::16], image)):
            return (image // factor).astype(np.uint8)
    return image


def _torn_stack(frames: Sequence[Frame], bad: Collection[int]) -> Frame | None:
    """A lone bad frame is a slip of the lamp or camera. At a stack's end, or beside another, it is a torn copy."""
    n_frames = Counter(frame.path for frame in frames)
    torn = (frames[index] for index in sorted(bad) if index + 1 in bad or index + 1 == len(frames))
    return next((frame for frame in torn if n_frames[frame.path] > 1), None)


def _black_tail(image: Image) -> float:
    """The share of rows at the bottom that are all zero."""
    return 0.0 if image[-1].any() else float(np.argmax(image[::-1].any(axis=1))) / len(image)


def usable(image: Image, frame: Frame, black_limit: float) -> Image:
    if image.dtype not in (np.uint8, np.uint16):
        image = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
    # A half-copied file reads as zeros, which would pass for a dead embryo.
    if np.ptp(image[::8, ::8]) == 0 or _black_tail(image) > black_limit:
        raise UnreadableFrameError(
            f"image {frame.plane + 1} of this file is wholly or partly blank, and was left out. Copy it again.",
            frame.path,
        )
    return image


def _read_ahead(load: Callable[[int], Image | None], count: int) -> Iterator[Image | None]:
    with ThreadPoolExecutor(max_workers=1) as reader:
        queue: deque[Future[Image | None]] = deque()
        for index in range(count):
            queue.append(reader.submit(load, index))
            if len(queue) > _READ_AHEAD:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
