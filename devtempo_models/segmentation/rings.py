"""Find rings in an image with a matched filter, at a cost that depends on its size alone.

A ring scores the share of its circumference along which edges run tangentially. Edges count by
direction, not strength or sign, so faint, dark and obliquely lit chorions score alike.
"""

from dataclasses import dataclass
from functools import lru_cache, reduce
from math import hypot
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from devtempo_models.arrays import FloatArray, Image

# The image is scaled so that the smallest ring sought has this radius.
SMALLEST_RADIUS_PX = 13
FINE_RADIUS_PX = 24
MIN_SCORE = 0.45
# A ring that the frame's edge cuts is judged by its visible arc, but as if at least this share were visible.
MIN_SHARE_IN_VIEW = 0.6
_MAX_RINGS = 2000


@dataclass(frozen=True)
class Circle:
    """In raw pixels, with (0, 0) at the corner of the first pixel."""

    x: float
    y: float
    radius: float
    score: float = 0.0
    # Half the width and height of its box, if it stands for one.
    half_box: tuple[float, float] | None = None

    def distance(self, other: Circle) -> float:
        return hypot(self.x - other.x, self.y - other.y)

    def holds(self, other: Circle) -> bool:
        return other.radius < 0.85 * self.radius and self.distance(other) + other.radius < 1.1 * self.radius

    def coincides(self, other: Circle) -> bool:
        return self.distance(other) + abs(self.radius - other.radius) < 0.2 * other.radius


def find_rings(image: Image, low_px: float, high_px: float, *, finely: bool = False) -> list[Circle]:
    """Rings with a radius in this range, best first. Keep the range within a factor of about two.

    `finely` finds fainter rings and places them better, at several times the cost.
    """
    smallest_px = FINE_RADIUS_PX if finely else SMALLEST_RADIUS_PX
    scale = smallest_px / low_px
    height, width = (max(round(n * scale), 4) for n in image.shape)
    radii = range(smallest_px - 1, int(np.ceil(high_px * scale)) + 2)
    shape = tuple(fft.next_fast_len(n + radii[-1] + 2, real=True) for n in (height, width))
    spectra = fft.rfft2(_edge_directions(image, width, height), shape)
    scores = np.stack(
        [fft.irfft2((spectra * ring).sum(axis=0), shape)[:height, :width] for ring in _ring_spectra(shape, radii)]
    )
    scores /= _shares_in_view(shape, radii, height, width)
    nearby = np.stack([cv2.dilate(score, np.ones((5, 5), np.uint8)) for score in scores])
    nearby = reduce(np.maximum, (nearby[:-2], nearby[1:-1], nearby[2:]))
    peaks = np.argwhere(((scores[1:-1] >= nearby) & (nearby > MIN_SCORE))[:, 1:-1, 1:-1]) + 1
    peaks = peaks[np.argsort(-scores[tuple(peaks.T)], kind="stable")[:_MAX_RINGS]]
    # A parabola through each peak and its neighbours places it between the samples.
    before, at, after = (
        np.stack([scores[tuple((peaks + k * axis).T)] for axis in np.eye(3, dtype=int)], axis=1) for k in (-1, 0, 1)
    )
    exact = peaks + (before - after) / (2 * (before - 2 * at + after) - 1e-9)
    per_x, per_y = image.shape[1] / width, image.shape[0] / height
    return [
        Circle((x + 0.5) * per_x, (y + 0.5) * per_y, (radii[0] + r) * (per_x + per_y) / 2, score)
        for (r, y, x), score in zip(exact.tolist(), at[:, 0].tolist(), strict=True)
    ]


def shrink(image: Image, width: int, height: int) -> Image:
    """Resize with antialiasing. Exact halving is several times faster than any other step, so it does the work."""
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)
    if image.shape[1] <= 1.3 * width:
        return cv2.resize(image, (width, height))
    return cv2.resize(cv2.resize(image, (2 * width, 2 * height)), (width, height), interpolation=cv2.INTER_AREA)


def _edge_directions(image: Image, width: int, height: int) -> FloatArray:
    """Cosine and sine of twice the gradient's angle, fading to zero where it is no stronger than noise."""
    # A chorion is a thin line, so its edges are taken at twice the size and pooled afterwards.
    light = cv2.GaussianBlur(shrink(image, 2 * width, 2 * height).astype(np.float32), (0, 0), 0.7)
    # Subtracting the local level keeps shading from passing for an edge.
    light = cv2.subtract(light, cv2.blur(light, (9, 9)))
    along_x, along_y = cv2.Scharr(light, -1, 1, 0), cv2.Scharr(light, -1, 0, 1)
    tensor = [along_x * along_x - along_y * along_y, 2 * along_x * along_y, along_x * along_x + along_y * along_y]
    cosine, sine, power = (cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA) for part in tensor)
    noise, strong = np.quantile(power[::2, ::2], [0.3, 0.995])
    return np.asarray(np.stack([cosine, sine]) / (power + float(4 * noise + 0.03 * strong) + 1e-20))


@lru_cache(maxsize=6)
def _ring_spectra(shape: tuple[int, ...], radii: range) -> list[NDArray[Any]]:
    angle, rings = _templates(shape, radii)
    directions = np.stack([np.cos(2 * angle), np.sin(2 * angle)])
    return [fft.rfft2(directions * ring) for ring in rings]


@lru_cache(maxsize=6)
def _shares_in_view(shape: tuple[int, ...], radii: range, height: int, width: int) -> FloatArray:
    frame = fft.rfft2(np.ones((height, width), dtype=np.float32), shape)
    shares = [fft.irfft2(frame * fft.rfft2(ring), shape)[:height, :width] for ring in _templates(shape, radii)[1]]
    return np.asarray(np.maximum(shares, MIN_SHARE_IN_VIEW))


def _templates(shape: tuple[int, ...], radii: range) -> tuple[FloatArray, list[FloatArray]]:
    """Each pixel's angle about the origin, and a ring of unit weight for each radius."""
    y, x = np.meshgrid(*(fft.fftfreq(n, 1 / n).astype(np.float32) for n in shape), indexing="ij")
    rings = [np.exp(-((np.hypot(x, y) - radius) ** 2)) for radius in radii]
    return np.arctan2(y, x), [ring / ring.sum() for ring in rings]
