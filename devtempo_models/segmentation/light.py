"""What a crop's grey levels say: how much light the embryo takes, and how sharp the picture is."""

from collections.abc import Iterable
from functools import cache

import cv2
import numpy as np

from devtempo_models.arrays import BoolArray, FloatArray, Image, IntArray, quantile
from devtempo_models.segmentation.crops import crop_coordinates
from devtempo_models.segmentation.rings import shrink

# No picture of a thing has stronger fine edges than coarse ones.
MAX_FOCUS = 1.1
# A crop's darkest level as a fraction of its brightest. Real zebrafish, medaka and stickleback crops give 0.12 to 0.32.
_TYPICAL_DARK_FRACTION, _MAX_DARK_FRACTION = 0.25, 0.5
_LOG = np.log(np.arange(256, dtype=np.float32) + 2)


def opacity(crop: Image) -> float:
    """Mean optical density (natural log) of a chorion's contents, against the brightest light near it."""
    light = np.log(shrink(crop, 56, 56).astype(np.float32) + 2)
    _, _, radius = crop_coordinates(56)
    background = quantile(light[radius > 0.8], 0.85)
    return float(background - light[radius < 0.75].mean())


def optical_density(crop: Image) -> FloatArray:
    """Each pixel's, against the fluid inside the chorion. Exposure and a slope in the lighting cancel."""
    light = cv2.LUT(crop, _LOG)
    x, y, _ = crop_coordinates(len(crop))
    ring, places = _fluid(len(crop))
    levels = light.ravel()[ring].astype(np.float64)
    clear = np.ones(len(ring), dtype=bool)
    # The fluid shows the lighting, except where a head or tail darkens it.
    for _ in range(3):
        plane = cv2.solve(places[clear], levels[clear, None], flags=cv2.DECOMP_NORMAL | cv2.DECOMP_LU)[1].ravel()
        excess = levels - places @ plane
        clear = excess >= np.sort(excess)[int(0.35 * len(ring))]
    level, along_x, along_y = plane.tolist()
    return np.asarray(level + along_x * x + along_y * y - light)


def focus(crop: Image) -> float:
    """The strength of fine edges over that of coarse ones, inside the chorion and on it. Contrast cancels."""
    light = shrink(crop, 112, 112).astype(np.float32)
    # The finest scale is still coarse enough that noise does not pass for sharpness.
    fine, middle, coarse = (cv2.GaussianBlur(light, (0, 0), sigma_px) for sigma_px in (0.7, 1.4, 4))
    inside = _chorion(112).view(np.uint8)
    return float(cv2.norm(fine, middle, mask=inside) / (cv2.norm(middle, coarse, mask=inside) + 1e-6))


def estimate_black_level(patches: Iterable[Image]) -> float:
    """Return the pixel value of zero light, or 0 if any of a field's `patches` shows that there is no large offset.

    The true value is not recorded, so the result is the one that gives the darkest patch a typical contrast.
    Patches that show only noise are ignored.
    """
    levels = []
    for patch in patches:
        darkest, brightest = np.quantile(patch[::2, ::2], [0.001, 0.99]).tolist()
        if brightest <= darkest or focus(patch) > MAX_FOCUS:
            continue
        if -_MAX_DARK_FRACTION * brightest <= darkest <= _MAX_DARK_FRACTION * brightest:
            return 0.0
        levels.append((darkest - _TYPICAL_DARK_FRACTION * brightest) / (1 - _TYPICAL_DARK_FRACTION))
    return min(levels, default=0.0)


def remove_opacity_offset(opacities: FloatArray, black_fraction: float) -> FloatArray:
    """Return the opacities of crops whose black level is `black_fraction` of their brightness, as if it were 0."""
    transmission = (np.exp(-opacities) - black_fraction) / (1 - black_fraction)
    return np.asarray(-np.log(np.maximum(transmission, 1 / 256)))


def clipped_share(crop: Image) -> float:
    """The share of the chorion's pixels that are as bright as its brightest, as when the camera saturates."""
    inside = crop[::2, ::2][_chorion(len(crop))[::2, ::2]]
    return float(np.mean(inside >= inside.max() - 1))


@cache
def _chorion(size_px: int) -> BoolArray:
    return crop_coordinates(size_px)[2] < 1.03


@cache
def _fluid(size_px: int) -> tuple[IntArray, FloatArray]:
    x, y, radius = crop_coordinates(size_px)
    ring = np.flatnonzero((radius > 0.72) & (radius < 0.88))[::11]
    return ring, np.stack([np.ones(len(ring)), x.flat[ring], y.flat[ring]], axis=1)
