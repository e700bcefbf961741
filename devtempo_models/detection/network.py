"""torchvision's FCOS, on the first three stages of a ResNet-18."""

from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torchvision.models.detection import FCOS
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.fcos import FCOSHead
from torchvision.ops import FeaturePyramidNetwork

from devtempo_models.arrays import FloatArray, Image
from devtempo_models.errors import InputError
from devtempo_models.formats.boxes import MAX_BOXES_PER_IMAGE, MIN_SCORE
from devtempo_models.learning.backbones import device

_FILE = "detector.safetensors"
_STRIDE_PX, _WIDTH = 8, 64
# Boxes of oblong embryos that lie side by side, aslant, overlap about this much.
_MAX_OVERLAP = 0.55
_MAX_SCALED_PIXELS = 4096**2


class _Backbone(nn.Module):
    """One level of features is enough, since the embryos of one detector are of one size."""

    out_channels = _WIDTH

    def __init__(self, resnet: Any) -> None:
        super().__init__()
        self.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool, resnet.layer1)
        self.stem.requires_grad_(False)
        self.fine, self.coarse = resnet.layer2, resnet.layer3
        self.pyramid = FeaturePyramidNetwork([128, 256], _WIDTH)

    def forward(self, images: torch.Tensor) -> Any:
        fine = self.fine(self.stem(images.contiguous(memory_format=torch.channels_last)))
        return self.pyramid(OrderedDict(fine=fine, coarse=self.coarse(fine)))["fine"]


def new_network(resnet: Any, box_px: int) -> Any:
    head = FCOSHead(_WIDTH, num_anchors=1, num_classes=1, num_convs=2)
    # Boxes begin at their typical size, which spares the epochs that they would take to grow to it.
    nn.init.constant_(head.regression_head.bbox_reg.bias, box_px / 2 / _STRIDE_PX)
    network = FCOS(
        _Backbone(resnet),
        num_classes=1,
        anchor_generator=AnchorGenerator(((_STRIDE_PX,),), ((1.0,),)),
        head=head,
        nms_thresh=_MAX_OVERLAP,
        detections_per_img=MAX_BOXES_PER_IMAGE,
        topk_candidates=10 * MAX_BOXES_PER_IMAGE,
    )
    # torchvision would scale every image to one size, whatever the size of its embryos.
    network.transform.resize = lambda image, target: (image, target)
    return network.to(device(), memory_format=torch.channels_last)


def prepared(image: Image, scale: float) -> FloatArray:
    """Scaled, with its grey levels spread from 0 to 1."""
    size = [max(round(side * scale), 1) for side in image.shape[::-1]]
    if size[0] * size[1] > _MAX_SCALED_PIXELS:
        raise InputError(f"the detector would scale this image to {size[0]} by {size[1]} pixels. Cut it into tiles.")
    small = cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    low, high = np.quantile(small, [0.002, 0.998])
    return np.asarray(np.clip((small - low) / (high - low + 1e-9), 0, 1), dtype=np.float32)


def as_input(picture: FloatArray) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(picture, dtype=np.float32)).to(device()).expand(3, -1, -1)


@dataclass(frozen=True)
class Detector:
    network: Any
    # From raw pixels to the network's.
    scale: float

    def scored(self, picture: FloatArray) -> tuple[FloatArray, FloatArray]:
        """A prepared picture's boxes in its own pixels, and their scores, best first."""
        with torch.inference_mode():
            (found,) = self.network([as_input(picture)])
        return found["boxes"].cpu().numpy(), found["scores"].cpu().numpy()

    def find(self, index: int, image: Image) -> FloatArray:
        picture = prepared(image, self.scale)
        boxes, scores = self.scored(picture)
        is_kept = (scores > MIN_SCORE) & ((boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 2)
        return np.asarray(boxes[is_kept] * np.tile(np.divide(image.shape, picture.shape)[::-1], 2))

    def save(self, folder: Path) -> None:
        weights = {name: value.contiguous() for name, value in self.network.state_dict().items()}
        save_file(weights | {"scale": torch.tensor(self.scale, dtype=torch.float64)}, folder / _FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        import timm

        weights = load_file(folder / _FILE)
        scale, network = float(weights.pop("scale")), new_network(timm.create_model("resnet18"), 0)
        network.load_state_dict(weights)
        return cls(network.eval(), scale)
