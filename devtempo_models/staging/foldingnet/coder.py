"""An autoencoder with the preparation of its clouds, which must never differ between training and use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from devtempo_models.arrays import Cloud, FloatArray
from devtempo_models.clouds.changes import centred, jittered, sampled, thinned, turned
from devtempo_models.clouds.descriptors import without_strays
from devtempo_models.learning.backbones import device
from devtempo_models.staging.foldingnet.network import Autoencoder
from devtempo_models.staging.foldingnet.recipe import FoldingRecipe

# The four turns that keep a cloud on its principal axes.
_FLIPS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
_POINTS_AT_ONCE = 8192


@dataclass(frozen=True)
class Coder:
    recipe: FoldingRecipe
    network: Autoencoder
    # The reference's mean centroid and its usual radius, in µm.
    frame_um: FloatArray

    def posed(self, cloud: Cloud) -> Cloud:
        """In radii. On principal axes, its points come in an order that no turn or shift changes."""
        points = without_strays(cloud.astype(np.float64))
        points = (points - self.frame_um[:3] if self.recipe.pose == "given" else centred(points)) / self.frame_um[3]
        if self.recipe.pose != "principal":
            return np.asarray(points)
        axes = np.linalg.eigh(points.T @ points)[1]
        return np.asarray(points[np.argsort((points**2).sum(axis=1))] @ (axes * np.linalg.det(axes)))

    def changed(self, cloud: Cloud, most_deg: float, rng: np.random.Generator) -> Cloud:
        points = self.posed(thinned(cloud, rng.uniform(self.recipe.least_kept, 1), rng))
        points = jittered(sampled(points, self.recipe.points, rng), self.recipe.jitter, rng)
        is_principal = self.recipe.pose == "principal"
        return np.asarray(points * rng.choice(_FLIPS)) if is_principal else turned(points, most_deg, rng)

    def codes(self, clouds: Sequence[Cloud]) -> FloatArray:
        """On principal axes, each is the mean over their four turns, so that orientation plays no part."""
        return self._mean_codes([self._drawn(cloud) for cloud in clouds])

    def changed_codes(self, clouds: Sequence[Cloud], rng: np.random.Generator) -> FloatArray:
        parts = (clouds[start : start + 256] for start in range(0, len(clouds), 256))
        changed = ([self.changed(cloud, self.recipe.rotation_deg, rng) for cloud in part] for part in parts)
        return np.concatenate(list(map(self._mean_codes, changed)))

    def reconstruction(self, cloud: Cloud) -> tuple[Cloud, Cloud]:
        """What the network is given and what it folds, in µm."""
        drawn = self._drawn(cloud)
        with torch.inference_mode():
            folded = self.network.to(device())(tensors([drawn]))[0].cpu().numpy()
        return drawn * self.frame_um[3], folded * self.frame_um[3]

    def _drawn(self, cloud: Cloud) -> Cloud:
        return sampled(self.posed(cloud), self.recipe.points, np.random.default_rng(0))

    def _mean_codes(self, drawn: Sequence[Cloud]) -> FloatArray:
        flips = _FLIPS if self.recipe.pose == "principal" else _FLIPS[:1]
        return np.asarray(np.mean([self._encode([own * flip for own in drawn]) for flip in flips], axis=0))

    def _encode(self, clouds: Sequence[Cloud]) -> FloatArray:
        size, encoder = max(_POINTS_AT_ONCE // self.recipe.points, 1), self.network.encoder.to(device())
        with torch.inference_mode():
            found = [encoder(tensors(clouds[start : start + size])) for start in range(0, len(clouds), size)]
        return np.asarray(torch.cat(found).cpu().numpy())


def tensors(clouds: Sequence[Cloud]) -> list[torch.Tensor]:
    return [torch.tensor(cloud, dtype=torch.float32, device=device()) for cloud in clouds]
