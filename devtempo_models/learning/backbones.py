"""Pretrained networks: where their weights come from, and how they are made ready."""

import hashlib
import shutil
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from devtempo_models.errors import StoredDataError

WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Backbone:
    name: str
    sha256: str
    # Where its weights lie within a folder that the user names.
    subfolder: str


MOBILENET = Backbone(
    "timm/mobilenetv3_small_100.lamb_in1k", "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697", ""
)
RESNET18 = Backbone(
    "timm/resnet18.a1_in1k", "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612", "resnet18"
)
RESNET50 = Backbone(
    "timm/resnet50.a1_in1k", "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb", "resnet50"
)


BACKBONES = (MOBILENET, RESNET18, RESNET50)


@cache
def device() -> str:
    # Importing PyTorch takes seconds, and with no driver there is no need to ask it.
    if not shutil.which("nvidia-smi"):
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def local_path(backbone: Backbone, folder: Path | None) -> Path | None:
    """None if it has yet to be downloaded."""
    if folder:
        return folder / backbone.subfolder / WEIGHTS_FILE
    from huggingface_hub import try_to_load_from_cache

    return Path(cached) if isinstance(cached := try_to_load_from_cache(backbone.name, WEIGHTS_FILE), str) else None


def weights_of(backbone: Backbone, folder: Path | None) -> bytes:
    path = local_path(backbone, folder) or _download(backbone)
    weights = path.read_bytes()
    if hashlib.sha256(weights).hexdigest() != backbone.sha256:
        raise StoredDataError(
            f"these are not the weights of {backbone.name}. Delete the file and fetch it again.", path
        )
    return weights


def pretrained(backbone: Backbone, folder: Path | None) -> Any:
    import timm
    from safetensors.torch import load

    network: Any = timm.create_model(backbone.name.removeprefix("timm/"))
    network.load_state_dict(load(weights_of(backbone, folder)))
    return network.eval()


def fold_batch_norms(network: Any) -> Any:
    """Merge each normalisation into the convolution before it, which nearly halves the time on a CPU."""
    from torch import nn

    for module in list(network.modules()):
        for (first, convolution), (second, norm) in pairwise(list(module.named_children())):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(module, first, nn.utils.fuse_conv_bn_eval(convolution, norm))
                # Some of timm's networks keep the activation inside the normalisation layer.
                setattr(module, second, getattr(norm, "act", nn.Identity()))
    return network


def _download(backbone: Backbone) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(backbone.name, WEIGHTS_FILE))
    except Exception as error:  # The hub and its HTTP client share no base error.
        raise StoredDataError(
            f"the backbone {backbone.name} could not be fetched from huggingface.co ({type(error).__name__}). Connect "
            f"once, or set DEVTEMPO_BACKBONE_DIR to a folder that holds it as {Path(backbone.subfolder, WEIGHTS_FILE)}."
        ) from error
