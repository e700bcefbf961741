"""Choose a field's brightfield channel and its sharpest slice."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import cv2
import numpy as np

from devtempo_models.arrays import Image
from devtempo_models.errors import InputError, UnreadableFrameError
from devtempo_models.formats.recording import Frame, Position, ReadFrame

_SHRINK = 4
_SAME_PLACE = 0.99

# A channel and a slice, and for each such pair a few of its frames.
View = tuple[int, int]
Samples = Mapping[View, Sequence[Frame]]


def middle(slices: Sequence[int]) -> int:
    return sorted(slices)[len(slices) // 2]


def choose_view(position: Position, samples: Samples) -> View:
    """By the pixels. One view serves the whole recording, since a change of focus would pass for development."""
    slices = {channel: [z for c, z in samples if c == channel] for channel, _ in samples}
    with position.format.open([frame for frames in samples.values() for frame in frames]) as read:
        channel = next(iter(slices))
        if len(slices) > 1:
            looks = {c: _images(read, samples[c, middle(slices[c])]) for c in slices}
            if position.channels_from_names and _shows_several_places(list(looks.values())):
                raise InputError(
                    "files named like this were taken for channels, but show different places in brightfield. "
                    "Describe the names with `file_pattern`, or rename them; if they are channels, set `channel`.",
                    next(iter(samples.values()))[0].path,
                )
            channel = max(looks, key=lambda c: np.median([_transmitted(image) for image in looks[c]] or [-9]))
        if len(slices[channel]) == 1:
            return channel, slices[channel][0]
        scores = {z: [_sharpness(image) for image in _images(read, samples[channel, z])] for z in slices[channel]}
    return channel, max(scores, key=lambda z: np.mean(scores[z] or [-1]))


def _images(read: ReadFrame, frames: Sequence[Frame]) -> list[Image]:
    images = []
    for frame in frames:
        try:
            images.append(np.nan_to_num(read(frame).astype(np.float32), posinf=0, neginf=0))
        except UnreadableFrameError:
            continue
    return images


def _shows_several_places(looks: list[list[Image]]) -> bool:
    """One field is seldom taken twice in transmitted light."""
    lit = [images[0] for images in looks if images and _transmitted(images[0]) > 0]
    return any(
        a.shape != b.shape or np.corrcoef(a.ravel(), b.ravel())[0, 1] < _SAME_PLACE for a, b in combinations(lit, 2)
    )


def _transmitted(image: Image) -> float:
    """Transmitted light shows dark things on a bright ground (towards 1), fluorescence the reverse (towards -1)."""
    small = cv2.blur(image, (_SHRINK, _SHRINK))[::_SHRINK, ::_SHRINK]
    # Blurring leaves a picture's contrast, but takes most of it from a channel that holds only noise.
    if small.std() <= 0.5 * image.std():
        return -2.0
    # The dark corners outside a round well are no part of the ground.
    height, width = small.shape
    dark, ground, bright = np.quantile(small[height // 8 : -(height // 8) or None, width // 8 :], [0.01, 0.5, 0.999])
    return float((2 * ground - dark - bright) / max(bright - dark, 1e-9))


def _sharpness(image: Image) -> float:
    """Energy of fine detail, above the scale of pixel noise, relative to the light."""
    detail = cv2.Laplacian(cv2.GaussianBlur(image, (0, 0), 1.5), cv2.CV_32F)
    return float(detail.var() / max(float(image.mean()) ** 2, 1e-18))
