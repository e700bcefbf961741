"""SmoothGrad: which pixels and frames of a clip its predicted age depends on."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch

from devtempo_models.arrays import FloatArray, Image
from devtempo_models.learning.backbones import device
from devtempo_models.staging.etf.predictor import Predictor

N_COPIES, NOISE_SD = 20, 0.01
# Going backwards keeps every feature map, so a clip's frames take turns.
_PIXELS_AT_ONCE = 300_000


@dataclass(frozen=True)
class Saliency:
    stage_hpf: float
    # Both are indexed [frame, y, x]. The second is the mean size of the gradient, in hours per full scale.
    frames: Image
    gradient: FloatArray

    @property
    def importance(self) -> FloatArray:
        """Of each frame, scaled within the clip from 0 to 1. A lone frame has 1."""
        means = self.gradient.mean(axis=(1, 2))
        return np.asarray((means - means.min()) / np.ptp(means) if np.ptp(means) else np.ones(len(means)))

    @property
    def heat(self) -> FloatArray:
        """From 0 to 1, as the paper shows it: only the top tenth, on one scale for the whole clip."""
        side = max(round(9 / 384 * self.frames.shape[1]), 3) | 1
        blurred = np.stack([cv2.GaussianBlur(own, (side, side), 0) for own in self.gradient])
        low, high = np.percentile(blurred, [90, 99.5])
        heat = np.clip((blurred - low) / (high - low + 1e-12), 0, 1) ** 0.55
        return np.asarray(np.where(heat < 0.25, 0, heat))


def smooth_grad(predictor: Predictor, frames: Image, n_copies: int = N_COPIES, noise_sd: float = NOISE_SD) -> Saliency:
    """Takes one clip's prepared frames."""
    rng, network = np.random.default_rng(0), predictor.network
    size, total = max(_PIXELS_AT_ONCE // frames[0].size, 1), np.zeros(frames.shape, dtype=np.float32)
    for _ in range(n_copies):
        noisy = np.clip(frames / 255 + rng.normal(0, noise_sd, frames.shape), 0, 1)
        parts = torch.split(torch.tensor(noisy, dtype=torch.float32, device=device()), size)
        with torch.no_grad():
            tokens = torch.cat([network.frame_enc(part) for part in parts]).requires_grad_()
        with torch.enable_grad():
            (pulls,) = torch.autograd.grad(network.ages_hpf(tokens[None]), tokens)
            found = [
                torch.autograd.grad(network.frame_enc(own := part.clone().requires_grad_()), own, pull)[0]
                for part, pull in zip(parts, torch.split(pulls, size), strict=True)
            ]
        total += torch.cat(found).abs().cpu().numpy()
    (stage_hpf,) = predictor.ages_hpf(predictor.tokens(frames), np.arange(len(frames))[None])
    return Saliency(float(stage_hpf), frames, total / n_copies)
