"""What the network is shown of an embryo, as 8-bit squares."""

from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np
from PIL import Image as Pillow

from devtempo_models.arrays import FloatArray, Image
from devtempo_models.segmentation.crops import crop_coordinates
from devtempo_models.segmentation.light import optical_density
from devtempo_models.staging.etf.recipe import EtfRecipe
from devtempo_models.staging.interface import Pictures

_PERCENTILES = np.array([1, 99])


def prepared(recipe: EtfRecipe, pictures: Pictures) -> Image:
    """Indexed [frame, y, x]."""
    rows = range(len(pictures.features))
    if recipe.view == "unrolled":
        return np.stack([evened(crop, recipe.size_px) for crop in pictures.crops(rows)])
    read = pictures.originals if recipe.view == "frame" and pictures.originals else pictures.crops
    # A training is given living frames only, but must scale them as they will be scaled later.
    limits = stack_limits(read(None))
    return np.stack(list(as_published(read(rows), limits, recipe.size_px)))


def evened(crop: Image, size_px: int) -> Image:
    """Optical density at one contrast, so that the lamp and the exposure cancel."""
    density = optical_density(cv2.resize(crop, (size_px, size_px), interpolation=cv2.INTER_AREA))
    contrast = np.sqrt(np.mean(density[crop_coordinates(size_px)[2] < 0.88] ** 2)) + 1e-3
    return np.asarray(np.clip(195 - 50 / contrast * density, 0, 255), dtype=np.uint8)


def stack_limits(frames: Iterable[Image]) -> Sequence[float]:
    """The 1st and 99th percentiles of a whole stack, from counts of its values, since it may not fit in memory."""
    values: FloatArray = np.empty(0)
    counts: FloatArray = np.empty(0)
    for frame in frames:
        own, own_counts = np.unique(frame, return_counts=True)
        values, place = np.unique(np.r_[values, own], return_inverse=True)
        counts = np.bincount(place, np.r_[counts, own_counts]).astype(float)
    rank = _PERCENTILES / 100 * (counts.sum() - 1)
    below, above = (values[np.searchsorted(counts.cumsum(), own, "right")] for own in (np.floor(rank), np.ceil(rank)))
    return list(below + rank % 1 * (above - below))


def as_published(frames: Iterable[Image], limits: Sequence[float], size_px: int) -> Iterator[Image]:
    """Halves round up, and Pillow's filter averages where OpenCV's would skip pixels."""
    low, high = limits
    for frame in frames:
        levels = np.floor(np.clip((frame - np.float64(low)) / max(high - low, 1e-9), 0, 1) * 255 + 0.5)
        yield np.asarray(
            Pillow.fromarray(levels.astype(np.uint8)).resize((size_px, size_px), Pillow.Resampling.BILINEAR)
        )
