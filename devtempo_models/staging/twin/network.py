"""A ResNet-50, split into what stays frozen and what learns."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn

from devtempo_models.arrays import FloatArray, Image
from devtempo_models.learning.backbones import RESNET50, device, fold_batch_norms, pretrained
from devtempo_models.segmentation.crops import crop_coordinates
from devtempo_models.segmentation.light import optical_density
from devtempo_models.staging.twin.recipe import TwinRecipe

# ImageNet's grey level and its spread, which the weights expect.
_MEAN, _SD = 0.449, 0.226
_STAGE_WIDTHS = (512, 1024, 2048)


class Trunk:
    """The frozen layers."""

    def __init__(self, recipe: TwinRecipe, backbone_dir: Path | None) -> None:
        self.recipe = recipe
        resnet = pretrained(RESNET50, backbone_dir)
        self._last_units = resnet.layer4[1:]
        if recipe.network == "paper":
            resnet.layer4 = resnet.layer4[:1]
        self._resnet = fold_batch_norms(resnet).requires_grad_(False).to(device(), memory_format=torch.channels_last)

    def inputs(self, crops: Sequence[Image]) -> FloatArray:
        size = self.recipe.size_px
        crops = [cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA) for crop in crops]
        if self.recipe.network != "pooled":
            return (np.stack(crops).astype(np.float32) / 255 - _MEAN) / _SD
        # Without the mask, a neighbour's death or age would leak into this embryo's stage.
        mask = np.clip((0.92 - crop_coordinates(size)[2]) / 0.06, 0, 1)
        densities = np.stack([optical_density(crop) * mask for crop in crops])
        contrast = np.sqrt((densities**2).sum(axis=(1, 2), keepdims=True) / mask.sum()) + 1e-3
        return np.asarray(0.5 - 0.6 * densities / contrast, dtype=np.float32)

    def __call__(self, pictures: torch.Tensor) -> Any:
        resnet = self._resnet
        state = pictures[:, None].expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        state = resnet.layer1(resnet.maxpool(resnet.act1(resnet.bn1(resnet.conv1(state)))))
        means = []
        for stage in (resnet.layer2, resnet.layer3, resnet.layer4):
            state = stage(state)
            means.append(state.mean((2, 3)))
        return {"paper": state, "pooled": torch.cat(means, 1), "untrained": means[-1]}[self.recipe.network]

    def new_member(self) -> nn.Sequential:
        """The layers that learn, before they have."""
        if self.recipe.network == "untrained":
            return nn.Sequential()
        front: list[Any]
        if self.recipe.network == "paper":
            front, width = [deepcopy(self._last_units), nn.Flatten()], 2048 * (self.recipe.size_px // 32) ** 2
        else:
            width = sum(_STAGE_WIDTHS)
            front = [nn.BatchNorm1d(width, affine=False), nn.Dropout(0.2)]
        return nn.Sequential(*front, *_dense(width, 512), *_dense(512, 256), nn.Linear(256, 256)).to(device())


def _dense(n_in: int, n_out: int) -> list[nn.Module]:
    return [nn.Linear(n_in, n_out), nn.ReLU(), nn.BatchNorm1d(n_out)]
