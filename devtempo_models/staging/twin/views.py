"""What the layers that learn are shown: cached views of re-imaged crops, or the paper's fresh augmentations."""

from collections.abc import Sequence
from functools import partial
from zlib import crc32

import cv2
import numpy as np
import torch

from devtempo_models.arrays import FloatArray, Image, IntArray
from devtempo_models.learning.backbones import device
from devtempo_models.learning.inference import in_batches
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.interface import ReferenceEmbryo
from devtempo_models.staging.reimaging import reimage
from devtempo_models.staging.twin.network import Trunk
from devtempo_models.staging.twin.triplets import Pool

_MAX_VIEWS_PER_FRAME = 6


class CachedViews:
    """Each view passes through the frozen layers once. Frames have their views in pairs, for the second sampler."""

    n_phases = 1

    def __init__(
        self, trunk: Trunk, embryos: Sequence[ReferenceEmbryo], step_h: float, count: int, workshop: Workshop
    ) -> None:
        spans_h = np.array([np.ptp(embryo.age_hpf) for embryo in embryos])
        rng, rows = np.random.default_rng(trunk.recipe.seed), []
        for embryo, share in zip(embryos, spans_h / spans_h.sum(), strict=True):
            n_frames = len(embryo.age_hpf)
            n_pairs = max(int(min(count * share, _MAX_VIEWS_PER_FRAME * n_frames)) // 2, 2)
            rows.append(np.repeat(((np.arange(n_pairs) + rng.random()) * n_frames / n_pairs).astype(int), 2))
        self.pool = _pool(embryos, rows, step_h)
        features = []
        with workshop.progress("frozen layers", len(self.pool.step)) as advance:
            for embryo, own in zip(embryos, rows, strict=True):
                seed = crc32(f"{trunk.recipe.seed} {embryo.embryo_id}".encode())
                features.append(workshop.kept(f"views-{seed}", partial(_reimaged, trunk, embryo, own, seed)))
                advance(len(own))
        self._features = torch.from_numpy(np.concatenate(features)).to(device())

    def of(self, triplets: IntArray, phase: int, seed: int) -> torch.Tensor:
        """All anchors, then all positives, then all negatives."""
        return self._features[triplets.T.ravel().tolist()]


class FreshViews:
    """The paper's augmentations. The first sampler has three phases of them."""

    def __init__(self, trunk: Trunk, embryos: Sequence[ReferenceEmbryo], step_h: float) -> None:
        rows = [np.arange(len(embryo.age_hpf)) for embryo in embryos]
        self.pool = _pool(embryos, rows, step_h)
        self.n_phases = 3 if trunk.recipe.sampler == "v1" else 1
        self._trunk = trunk
        self._crops = [crop for e, own in zip(embryos, rows, strict=True) for crop in e.pictures.crops(own.tolist())]

    def of(self, triplets: IntArray, phase: int, seed: int) -> torch.Tensor:
        rng = np.random.default_rng(seed)
        crops = [self._crops[row] for row in triplets.T.ravel()]
        if self._trunk.recipe.sampler == "v1":
            crops = [_augmented(crop, phase, rng) for crop in crops]
        else:
            # A negative is turned as its positive is, so the angle does not tell them apart.
            angles = np.tile(rng.uniform(0, 360, len(triplets)), 2)
            crops[len(triplets) :] = map(_turned, crops[len(triplets) :], angles.tolist(), strict=True)
        return torch.as_tensor(self._trunk(torch.from_numpy(self._trunk.inputs(crops)).to(device())))


def _pool(embryos: Sequence[ReferenceEmbryo], rows: Sequence[IntArray], step_h: float) -> Pool:
    owner = np.repeat(np.arange(len(embryos)), [len(own) for own in rows])
    age_hpf = np.concatenate([embryo.age_hpf[own] for embryo, own in zip(embryos, rows, strict=True)])
    runs = np.unique([embryo.run for embryo in embryos], return_inverse=True)[1]
    steps = ((age_hpf - age_hpf.min()) / step_h).round().astype(int)
    return Pool(steps, runs[owner], np.concatenate(rows) * len(embryos) + owner)


def _reimaged(trunk: Trunk, embryo: ReferenceEmbryo, rows: IntArray, seed: int) -> FloatArray:
    crops = embryo.pictures.crops(rows.tolist())

    def prepare(views: range) -> FloatArray:
        return trunk.inputs([reimage(crops[view], np.random.default_rng([seed, view])) for view in views])

    return in_batches(len(rows), prepare, trunk)


def _augmented(crop: Image, phase: int, rng: np.random.Generator) -> Image:
    """The paper's change of brightness, a fifth of one grey level, is left out."""
    if phase == 0:
        return crop
    crop = crop[:: rng.choice([-1, 1]) if phase == 1 else 1, :: rng.choice([-1, 1])]
    if phase == 2:
        side = int(rng.integers(190, 224))
        top, left = rng.integers(len(crop) - side + 1, size=2)
        crop = crop[top : top + side, left : left + side]
    return np.asarray(np.clip(crop.mean() + rng.uniform(0.5, 2) * (crop - crop.mean()), 0, 255), dtype=np.uint8)


def _turned(crop: Image, angle_deg: float) -> Image:
    turn = cv2.getRotationMatrix2D(((len(crop) - 1) / 2,) * 2, angle_deg, 1)
    return cv2.warpAffine(crop, turn, crop.shape, borderMode=cv2.BORDER_REPLICATE)
