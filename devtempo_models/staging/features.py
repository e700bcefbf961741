"""Crops to frozen features that care little about lighting, neighbours or rotation.

An embryo lies at any angle. Unrolled around a centre, a turn becomes a shift, which pooling removes; that takes
a fraction of the pixels that turned copies would, and keeps how far from the centre each feature lies.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from devtempo_models.arrays import FloatArray, Image
from devtempo_models.learning.backbones import MOBILENET, device, fold_batch_norms, pretrained, weights_of
from devtempo_models.learning.exported import exported
from devtempo_models.learning.inference import in_batches, on_each_core
from devtempo_models.segmentation.crops import CROP_REACH, crop_coordinates
from devtempo_models.segmentation.light import optical_density

# Changes whenever `embed` would give other numbers.
EMBEDDER = f"{MOBILENET.name}/2"
_SCALED_PX = 160
_N_RADII, _N_ANGLES = 64, 256


def unrolled(crop: Image) -> FloatArray:
    """Two pictures by radius and angle, at unit contrast: density around the chorion's centre, and detail
    around the embryo's. The first is steadier under oblique light, the second when the embryo lies off centre.
    """
    density = optical_density(cv2.resize(crop, (_SCALED_PX, _SCALED_PX), interpolation=cv2.INTER_AREA))
    mask, across, down = _layout()
    smooth = cv2.GaussianBlur(density, (0, 0), 1)
    edges = (cv2.magnitude(cv2.Scharr(smooth, -1, 1, 0), cv2.Scharr(smooth, -1, 0, 1)) * mask) ** 2 + 1e-9
    # Faint and strong edges count alike, so the centre does not follow the lamp.
    moments = cv2.moments((edges / (edges + edges.mean())) ** 2)
    middle = (_SCALED_PX - 1) / 2
    density *= mask
    detail = density - cv2.GaussianBlur(density, (37, 37), 6)
    views = (
        (density, 0.5, middle, middle),
        (detail, 0.0, moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]),
    )
    pictures = []
    for values, level, x, y in views:
        contrast = cv2.norm(values) / float(np.sqrt(mask.sum())) + 1e-3
        pictures.append(level - 0.6 / contrast * cv2.remap(values, across + x, down + y, cv2.INTER_LINEAR))
    return np.stack(pictures)


def embed(n_crops: int, crop_at: Callable[[int], Image], backbone_dir: Path | None) -> FloatArray:
    """One row for each crop. `crop_at` is called on several threads."""

    def prepare(rows: range) -> FloatArray:
        return np.concatenate([unrolled(crop_at(row)) for row in rows])

    if device() == "cuda":
        return in_batches(n_crops, prepare, _on_cuda(backbone_dir))
    network = _on_cpu(backbone_dir)
    return on_each_core(n_crops, lambda rows: network(prepare(rows)))


def network_of(backbone_dir: Path | None) -> Any:
    from devtempo_models.staging.feature_network import PooledBlocks

    return PooledBlocks(fold_batch_norms(pretrained(MOBILENET, backbone_dir))).eval()


@cache
def _on_cuda(backbone_dir: Path | None) -> Any:
    return network_of(backbone_dir).to("cuda")


@cache
def _on_cpu(backbone_dir: Path | None) -> Callable[[FloatArray], FloatArray]:
    # A wrong folder is refused on every computer, whatever its cache holds.
    weights_of(MOBILENET, backbone_dir)
    # Two crops: the exporter would fix an axis of size 1.
    example = np.zeros((4, _N_RADII, _N_ANGLES), np.float32)
    return exported(EMBEDDER.replace("/", "-"), partial(network_of, backbone_dir), example)


@cache
def _layout() -> tuple[FloatArray, FloatArray, FloatArray]:
    """The chorion's inside, and the offsets in pixels of each radius and angle."""
    # Without the mask, a neighbour's death or age would leak into this embryo's stage.
    mask = np.clip((0.92 - crop_coordinates(_SCALED_PX)[2]) / 0.06, 0, 1)
    radii_px = np.linspace(0.05, 0.95, _N_RADII, dtype=np.float32)[:, None] * _SCALED_PX / (2 * CROP_REACH)
    angles_rad = np.linspace(0, 2 * np.pi, _N_ANGLES, endpoint=False, dtype=np.float32)
    return mask, radii_px * np.cos(angles_rad), radii_px * np.sin(angles_rad)
