"""The paper's four families of augmentation. Each change is drawn once for a whole clip."""

import cv2
import numpy as np

from devtempo_models.arrays import FloatArray, Image
from devtempo_models.staging.etf.recipe import EtfRecipe


def augmented(clip: Image, recipe: EtfRecipe, rng: np.random.Generator) -> FloatArray:
    """Takes 8-bit [frame, y, x], and gives values from 0 to 1."""
    values: FloatArray = clip / np.float32(255)
    for is_on, change in (
        (recipe.temporal, _stuttered),
        (recipe.spatial, lambda own, rng: _moved(own, recipe.max_turn_deg, rng)),
        (recipe.photometric, _relit),
        (recipe.acquisition, _degraded),
    ):
        values = change(values, rng) if is_on else values
    return np.asarray(np.clip(values, 0, 1), dtype=np.float32)


def _stuttered(clip: FloatArray, rng: np.random.Generator) -> FloatArray:
    if len(clip) > 1 and rng.random() < 0.1:
        for row in rng.integers(1, len(clip), rng.integers(1, 3)):
            clip[row] = clip[row - 1]
    return clip


def _moved(clip: FloatArray, max_turn_deg: float, rng: np.random.Generator) -> FloatArray:
    clip = clip[:, :, ::-1] if rng.random() < 0.5 else clip
    # If any angle may occur, the recorded one must not be the commonest.
    if max_turn_deg < 180 and rng.random() >= 0.5:
        return clip
    size = clip.shape[1]
    move = cv2.getRotationMatrix2D(((size - 1) / 2,) * 2, rng.uniform(-1, 1) * max_turn_deg, rng.uniform(0.97, 1.03))
    move[:, 2] += rng.uniform(-0.03, 0.03, 2) * size
    return np.stack([cv2.warpAffine(frame, move, (size, size)) for frame in clip])


def _relit(clip: FloatArray, rng: np.random.Generator) -> FloatArray:
    if rng.random() < 0.5:
        clip = clip ** rng.uniform(0.8, 1.15)
    if rng.random() < 0.5:
        clip = clip.mean() + (clip - clip.mean()) * rng.uniform(0.8, 1.15)
    if rng.random() < 0.5:
        clip = clip + rng.uniform(-0.07, 0.07)
    if rng.random() < 0.25:
        clip = clip * cv2.resize(rng.uniform(0.75, 1.25, (8, 8)).astype(np.float32), clip.shape[1:])
    return clip


def _degraded(clip: FloatArray, rng: np.random.Generator) -> FloatArray:
    if rng.random() < 0.5:
        clip = clip + 0.02 * rng.standard_normal(clip.shape, dtype=np.float32)
    if rng.random() < 0.2:
        side = int(rng.choice([3, 5]))
        clip = np.stack([cv2.blur(frame, (side, side)) for frame in clip])
    return clip
