"""The stored picture of one embryo in one frame, which is all that later steps see."""

import os
import weakref
from collections.abc import Callable, Sequence
from functools import cache, partial
from tempfile import SpooledTemporaryFile

import cv2
import numpy as np

from devtempo_models.arrays import FloatArray, Image, quantile
from devtempo_models.segmentation.rings import Circle, shrink

CROP_SIZE_PX = 224
# A crop reaches this many chorion radii from its centre, so that it shows some background.
CROP_REACH = 1.1
# The gray level of a crop's 99th percentile.
CROP_BRIGHTNESS = 235
_JPEG_QUALITY = 95
_SPOOL_BYTES = 64_000_000


def cut_patch(image: Image, circle: Circle, size_px: int) -> Image:
    """A square around a chorion, in the image's own values. The frame's edge is extended where it runs out."""
    half = round(circle.radius * CROP_REACH)
    height, width = image.shape
    x, y = min(max(round(circle.x), 0), width - 1), min(max(round(circle.y), 0), height - 1)
    patch = image[max(y - half, 0) : y + half, max(x - half, 0) : x + half]
    beyond = (half - y, y + half - height, half - x, x + half - width)
    top, bottom, left, right = (max(n, 0) for n in beyond)
    if max(beyond) > 0:
        patch = cv2.copyMakeBorder(patch, top, bottom, left, right, cv2.BORDER_REPLICATE)
    return shrink(patch, size_px, size_px)


def cut_crop(image: Image, circle: Circle, white: float | None = None, black: float = 0.0) -> tuple[Image, float]:
    """The patch in 8 bits, and its brightness above the level `black`. Only the gain is changed, so ratios of light
    survive. With `white`, the image is a negative, and is first taken from that level instead.
    """
    crop = cut_patch(image, circle, CROP_SIZE_PX)
    if white is not None:
        crop = white - crop.astype(np.float32)
    elif black:
        crop = crop.astype(np.float32) - black
    bright = max(quantile(crop[::4, ::4], 0.99), 0)
    return cv2.convertScaleAbs(np.maximum(crop, 0), alpha=CROP_BRIGHTNESS / bright if bright else 0), bright


def white_of_negatives(patches: Sequence[Image]) -> float | None:
    """If these embryos are all brighter than their ground, as in dark field, a level that turns them into positives."""
    radius = crop_coordinates(len(patches[0]))[2] if patches else np.empty(0)
    if not patches or any(p[radius < 0.6].mean() - np.median(p[radius > 1.03]) < 0.5 * p.std() for p in patches):
        return None
    darkest, brightest = np.quantile(patches, [0.01, 0.999])
    return float(brightest + 0.25 * (brightest - darkest))


def encode_crop(crop: Image) -> bytes:
    return cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


class Spool:
    """A field's encoded crops. Those of a long recording wait on disk."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, jpeg: bytes) -> Callable[[], bytes]:
        return partial(self._read, self._file.seek(0, os.SEEK_END), self._file.write(jpeg))

    def _read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)


def decode_crop(jpeg: bytes) -> Image:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE))


@cache
def crop_coordinates(size_px: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each pixel's x, y and distance from the centre, in chorion radii, for a crop of this size."""
    steps = ((np.arange(size_px, dtype=np.float32) + 0.5) / size_px * 2 - 1) * CROP_REACH
    x, y = np.meshgrid(steps, steps)
    return x, y, np.hypot(x, y)
