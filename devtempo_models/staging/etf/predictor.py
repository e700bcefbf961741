"""A network that is ready for use. It encodes each frame once, however many clips hold it."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
import torch

from devtempo_models.arrays import FloatArray, Image, IntArray
from devtempo_models.learning.backbones import device
from devtempo_models.learning.inference import in_batches
from devtempo_models.staging.etf.clips import ClipShape
from devtempo_models.staging.etf.network import Network
from devtempo_models.staging.etf.pixels import prepared
from devtempo_models.staging.etf.recipe import EtfRecipe
from devtempo_models.staging.interface import Pictures

# So that a batch's feature maps stay in a core's cache.
_PIXELS_AT_ONCE = 150_000
_CLIPS_AT_ONCE = 32


@dataclass(frozen=True)
class Predictor:
    # With its `clip_interval_min` filled in.
    recipe: EtfRecipe
    network: Network
    # Training encodes the reference for its anchors, and again to judge it.
    _known: WeakKeyDictionary[Pictures, FloatArray] = field(default_factory=WeakKeyDictionary)

    def __post_init__(self) -> None:
        self.network.to(device(), memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    @property
    def clip(self) -> ClipShape:
        return ClipShape(self.recipe.n_clip_frames, (self.recipe.clip_interval_min or np.nan) / 60)

    def tokens_of(self, pictures: Pictures) -> FloatArray:
        if pictures not in self._known:
            self._known[pictures] = self.tokens(prepared(self.recipe, pictures))
        return self._known[pictures]

    def tokens(self, frames: Image) -> FloatArray:
        """Takes prepared frames."""
        size = max(_PIXELS_AT_ONCE // frames[0].size, 1)
        return in_batches(len(frames), lambda rows: frames[rows] / np.float32(255), self.network.frame_enc, size)

    def ages_hpf(self, tokens: FloatArray, clips: IntArray) -> FloatArray:
        """For each row of `clips`, which names rows of `tokens`."""
        if not len(clips):
            return np.empty(0)
        tokens = tokens.astype(np.float32)
        ages = in_batches(len(clips), lambda rows: tokens[clips[rows]], self.network.ages_hpf, _CLIPS_AT_ONCE)
        return ages.astype(float)
