"""The frozen network of `features.py`."""

from typing import Any

import torch
from torch import Tensor, nn

# Deeper blocks add time and no accuracy.
_N_BLOCKS = 9


class PooledBlocks(nn.Module):
    """Each block's mean activations, over all radii and over the inner half, averaged with the mirror image's."""

    def __init__(self, mobilenet: Any) -> None:
        super().__init__()
        # Grey pictures are the same in all three colours.
        mobilenet.conv_stem.weight = nn.Parameter(mobilenet.conv_stem.weight.sum(1, keepdim=True))
        self.stem = nn.Sequential(mobilenet.conv_stem, mobilenet.bn1)
        self.blocks = nn.ModuleList([block for group in mobilenet.blocks for block in group][:_N_BLOCKS])

    def forward(self, pictures: Tensor) -> Tensor:
        """Takes two pictures of each crop, indexed [picture, radius, angle]."""
        # The mirror image is cut open on the other side, so that no part of the embryo is always at the seam.
        state = self.stem(torch.cat([pictures, pictures.roll(int(pictures.shape[2]) // 2, 2).flip(2)])[:, None])
        means = []
        for block in self.blocks:
            state = block(state)
            by_radius = state.mean(3)
            means += [by_radius.mean(2), by_radius[:, :, : int(by_radius.shape[2]) // 2].mean(2)]
        features = torch.cat(means, 1)
        return features.view(2, -1, 2 * int(features.shape[1])).mean(0)
