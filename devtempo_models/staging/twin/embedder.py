"""A Twin Network that is ready for use."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
import torch

from devtempo_models.arrays import FloatArray
from devtempo_models.learning.inference import in_batches
from devtempo_models.staging.interface import Pictures
from devtempo_models.staging.twin.network import Trunk


@dataclass(frozen=True)
class Embedder:
    trunk: Trunk
    members: torch.nn.ModuleList
    # Training embeds the reference for its anchors, and again to judge it.
    _known: WeakKeyDictionary[Pictures, FloatArray] = field(default_factory=WeakKeyDictionary)

    def __call__(self, pictures: Pictures) -> FloatArray:
        if pictures not in self._known:
            crops = pictures.crops(range(len(pictures.features)))
            found = in_batches(len(crops), lambda rows: self.trunk.inputs([crops[row] for row in rows]), self._run)
            self._known[pictures] = np.moveaxis(found, 1, 0)
        return self._known[pictures]

    def _run(self, inputs: torch.Tensor) -> torch.Tensor:
        frozen = self.trunk(inputs)
        return torch.stack([member(frozen) for member in self.members], dim=1)
