"""The same embryo as another clutch and another microscope might show it. Models learn from this what to ignore.

Lengths are in chorion radii, and densities in units of the crop's own contrast.
"""

import cv2
import numpy as np

from devtempo_models.arrays import FloatArray, Image, quantile
from devtempo_models.segmentation.crops import CROP_REACH, crop_coordinates
from devtempo_models.segmentation.light import optical_density

SIZE_PX = 160
# Each effect is present in this share of the copies, so that the model also sees each without the others.
_CHANCE = 0.6
_CUT_CHANCE = 0.15
_DIRT_CHANCE = 0.25
_CAMERA_FAULT_CHANCE = 0.1


def reimage(crop: Image, rng: np.random.Generator) -> Image:
    crop = _reposed(cv2.resize(crop, (SIZE_PX, SIZE_PX), interpolation=cv2.INTER_AREA), rng)
    if rng.random() < _CUT_CHANCE:
        # The frame's edge cuts the chorion, and the crop repeats its last pixels.
        turned, edge = np.rot90(crop, int(rng.integers(4))), int(rng.uniform(0.05, 0.2) * SIZE_PX)
        turned[:edge] = turned[edge]
    density = optical_density(crop)
    contrast = float(density[crop_coordinates(SIZE_PX)[2] < 0.88].std()) + 1e-3
    strength = rng.uniform(0, 1.5)
    density = _relit(density / contrast, strength, rng) * (contrast * _factor(0.4 * strength, rng))
    return _blemished(_exposed(density, strength, rng), rng)


def _reposed(crop: Image, rng: np.random.Generator) -> Image:
    """Turned and mirrored, and with the embryo resized, squeezed and moved inside a chorion that stays."""
    x, y, radius = crop_coordinates(SIZE_PX)
    (xx, xy), (yx, yy) = (np.eye(2) * rng.normal(0, 0.1) + rng.normal(0, 0.04, (2, 2))).tolist()
    inside = np.clip((1 - radius) / 0.4, 0, 1)
    across = x + inside * (xx * x + xy * y + rng.normal(0, 0.09) + 0.02 * _mottle(6, rng))
    down = y + inside * (yx * x + yy * y + rng.normal(0, 0.09) + 0.02 * _mottle(6, rng))
    across *= -1 if rng.random() < 0.5 else 1
    cos, sin = _direction(rng)
    # The detector misjudges a chorion's size by a few percent.
    scale, middle = SIZE_PX / (2 * CROP_REACH) * rng.uniform(0.96, 1.04), (SIZE_PX - 1) / 2
    columns, rows = (cos * across - sin * down) * scale + middle, (sin * across + cos * down) * scale + middle
    return cv2.remap(crop, columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _relit(density: FloatArray, strength: float, rng: np.random.Generator) -> FloatArray:
    """An embryo is mostly a lens, so the condenser decides what is dark: one flank, every edge, or the yolk."""
    x, y, radius = crop_coordinates(SIZE_PX)

    def amount(low: float, high: float) -> float:
        return _sometimes(strength, rng) * rng.uniform(low, high)

    cos, sin = _direction(rng)
    sigma_px = float(np.exp(rng.uniform(np.log(0.5), np.log(5))))
    smooth = _blur(density, sigma_px)
    slope_x, slope_y = (cv2.Scharr(smooth, -1, *axis, scale=(1 + sigma_px) / 64) for axis in ((1, 0), (0, 1)))
    relief = amount(0, 4) * (cos * slope_x + sin * slope_y) + amount(0, 3) * cv2.magnitude(slope_x, slope_y)
    halo = amount(-0.4, 1) * (density - _blur(density, rng.uniform(1, 6)))
    filled = cv2.morphologyEx(density * (radius < 0.88), cv2.MORPH_CLOSE, np.ones((21, 21), np.uint8))
    body = _blur(np.clip(filled - 0.3, 0, 1), 1)
    shading = amount(0, 3) * (cos * x + sin * y) + amount(-1, 1) + amount(0.1, 0.5) * _mottle(6, rng)
    grain = amount(0, 0.3) * _mottle(int(rng.integers(30, 110)), rng)
    lamp = amount(0, 0.4) * _mottle(4, rng) + amount(-0.8, 0.8) * radius**2
    return np.asarray(density + relief + halo + body * (shading + grain) + lamp)


def _exposed(density: FloatArray, strength: float, rng: np.random.Generator) -> Image:
    """Through another gamma, stray light, focus and noise."""
    light = np.exp((quantile(density[::4, ::4], 0.01) - density) * np.float32(_factor(0.35 * strength, rng)))
    stray = _sometimes(strength, rng) * rng.uniform(0, 0.4)
    light = _blur(stray + (1 - stray) * light, 0.1 + _sometimes(strength, rng) * rng.uniform(0, 1.8))
    light += _sometimes(strength, rng) * rng.uniform(0, 0.03) * rng.standard_normal(light.shape, dtype=np.float32)
    return cv2.convertScaleAbs(np.maximum(light, 0), alpha=235)


def _blemished(crop: Image, rng: np.random.Generator) -> Image:
    """With specks and scratches on the plate, bands from a flickering lamp, or few grey levels."""
    shade: FloatArray = np.zeros(crop.shape, dtype=np.float32)
    if rng.random() < _DIRT_CHANCE:
        for x, y, x_end, y_end in rng.integers(SIZE_PX, size=(rng.integers(2, 20), 4)).tolist():
            if rng.random() < 0.9:
                cv2.circle(shade, (x, y), int(rng.integers(4)), rng.uniform(0.1, 0.6), -1)
            else:
                cv2.line(shade, (x, y), (x_end, y_end), rng.uniform(0.1, 0.4), int(rng.integers(1, 3)))
        shade = _blur(shade, rng.uniform(0.4, 1.5))
    if rng.random() < _CAMERA_FAULT_CHANCE:
        across = crop_coordinates(SIZE_PX)[rng.integers(2)]
        shade += rng.uniform(0, 0.05) * np.sin(rng.uniform(8, 60) * across + rng.uniform(0, 2 * np.pi))
    step = int(rng.integers(4, 20)) if rng.random() < _CAMERA_FAULT_CHANCE else 1
    return np.asarray(cv2.convertScaleAbs(crop * (1 - shade)) // step * step, dtype=np.uint8)


def _sometimes(strength: float, rng: np.random.Generator) -> float:
    return strength if rng.random() < _CHANCE else 0.0


def _factor(sd_ln: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.normal(0, sd_ln)))


def _direction(rng: np.random.Generator) -> tuple[float, float]:
    angle_rad = rng.uniform(0, 2 * np.pi)
    return float(np.cos(angle_rad)), float(np.sin(angle_rad))


def _mottle(n_patches: int, rng: np.random.Generator) -> FloatArray:
    noise = rng.standard_normal((n_patches, n_patches), dtype=np.float32)
    return np.asarray(cv2.resize(noise, (SIZE_PX, SIZE_PX), interpolation=cv2.INTER_CUBIC), dtype=np.float32)


def _blur(image: FloatArray, sigma_px: float) -> FloatArray:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px), dtype=np.float32)
