"""Train a detector on random tiles of its images."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from devtempo_models.arrays import FloatArray
from devtempo_models.detection.examples import Examples, read_image
from devtempo_models.detection.network import Detector, as_input, new_network, prepared
from devtempo_models.detection.recipe import DetectorRecipe
from devtempo_models.detection.scoring import box_scores
from devtempo_models.errors import TooLittleDataError
from devtempo_models.learning.backbones import RESNET18, device, pretrained
from devtempo_models.learning.loop import Lesson, Schedule, teach
from devtempo_models.learning.workshop import Workshop

# A prepared picture, and its boxes in that picture's pixels.
Scene = tuple[FloatArray, FloatArray]
_TILE_BOXES = 4
# An embryo that a tile cuts down to less than this share of its box is not to be found there.
_MIN_VISIBLE = 0.3


def fit_detector(
    recipe: DetectorRecipe, training: Examples, held_out: Examples, backbone_dir: Path | None, workshop: Workshop
) -> tuple[Detector, dict[str, float]]:
    """The detector, and its scores on the held-out images."""
    boxes = np.concatenate([boxed.boxes for _, boxed in training])
    if len(boxes) == 0:
        raise TooLittleDataError("every image with boxes was held out. Add more, or give --validate.")
    scale = recipe.box_px / float(np.median(np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))))
    scenes, unseen = _scenes(training, scale), _scenes(held_out, scale)
    torch.manual_seed(recipe.seed)
    network = new_network(pretrained(RESNET18, backbone_dir), recipe.box_px)
    n_steps = max(recipe.tiles // recipe.batch, 1)
    lesson = Lesson(
        name="detector",
        n_epochs=recipe.epochs,
        n_steps=n_steps,
        batches=lambda rng: rng.integers(2**62, size=n_steps).tolist(),
        loss=lambda seed, done: _loss(network, recipe, scenes, seed),
        learning_rate=recipe.learning_rate,
        weight_decay=0.05,
        schedule=Schedule(),
    )
    teach(network, lesson, recipe.seed, workshop)
    detector = Detector(network, scale)
    found = [detector.scored(picture) for picture, _ in unseen]
    return detector, box_scores(found, [true for _, true in unseen]) if unseen else {}


def _scenes(examples: Examples, scale: float) -> list[Scene]:
    images = ((read_image(path), boxed) for path, boxed in examples)
    return [(prepared(image, scale), boxed.within(image) * scale) for image, boxed in images]


def _loss(network: Any, recipe: DetectorRecipe, scenes: list[Scene], seed: int) -> torch.Tensor:
    rng, side_px = np.random.default_rng(seed), _TILE_BOXES * recipe.box_px
    tiles = [_tile(scenes[row], side_px, rng) for row in rng.integers(len(scenes), size=recipe.batch)]
    targets = [
        {
            "boxes": torch.tensor(boxes, dtype=torch.float32, device=device()),
            "labels": torch.zeros(len(boxes), dtype=torch.int64, device=device()),
        }
        for _, boxes in tiles
    ]
    return torch.stack(list(network([as_input(tile) for tile, _ in tiles], targets).values())).sum()


def _tile(scene: Scene, side_px: int, rng: np.random.Generator) -> Scene:
    """Mostly around an embryo; resized, mirrored, turned by a right angle, and exposed anew."""
    picture, boxes = scene
    zoom = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.05, 2)) * rng.choice([-1, 1], 2)
    centre = rng.random(2) * picture.shape[::-1]
    if len(boxes) and rng.random() < 0.8:
        centre = rng.choice(boxes).reshape(2, 2).mean(axis=0) + rng.uniform(-0.3, 0.3, 2) * side_px
    turn = np.diag(zoom)[:: rng.choice([-1, 1])]
    shift = side_px / 2 - turn @ centre
    # OpenCV counts from a pixel's centre, and boxes from its corner.
    warp = np.c_[turn, shift + turn.sum(axis=1) / 2 - 0.5]
    tile = cv2.warpAffine(picture, warp, (side_px, side_px), borderValue=(float(np.median(picture[::4, ::4])),))
    moved = np.sort(boxes.reshape(-1, 2, 2) @ turn.T + shift, axis=1)
    shown = moved.clip(0, side_px)
    is_visible = np.ptp(shown, axis=1).prod(axis=1) > _MIN_VISIBLE * np.ptp(moved, axis=1).prod(axis=1)
    tile = cv2.GaussianBlur(tile, (0, 0), rng.uniform(0.1, 0.9)).clip(0) ** np.exp(rng.normal(0, 0.3))
    tile = tile * rng.uniform(0.7, 1.2) + rng.normal(0, 0.05) + rng.normal(0, rng.uniform(0, 0.03), tile.shape)
    return tile, shown[is_visible].reshape(-1, 4)
