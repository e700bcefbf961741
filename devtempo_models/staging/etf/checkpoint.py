"""Read a checkpoint in the layout of EmbryoTempoFormer's authors."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from devtempo_models.errors import InputError
from devtempo_models.learning.recipes import choose_recipe
from devtempo_models.staging.etf.network import Network
from devtempo_models.staging.etf.recipe import ARCHITECTURE, PRESETS, EtfRecipe

# The authors' networks have under a million parameters, and their files hold four copies.
MAX_BYTES = 500_000_000
_VARIANTS = {"identity": "cnn_single", "meanpool": "meanpool", "transformer": "full"}
_SIZES = {name: name for name in (*ARCHITECTURE[3:], "clip_len")} | {"img_size": "size_px"}


def read_checkpoint(path: Path, interval_min: float) -> tuple[EtfRecipe, Network]:
    """Takes the averaged weights, as the published results do, where there are any. No code in the file is run."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is over {MAX_BYTES // 10**6} MB, far more than any such checkpoint.", path)
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # A damaged file raises whatever its bytes lead to.
        raise InputError(
            "it is damaged, or holds more than tensors and plain values, which devtempo will not run.", path
        ) from None
    config, weights = _parts(stored, path)
    if (variant := _VARIANTS.get(str(config.get("temporal_mode")))) is None:
        raise InputError(f"its `cfg` needs a `temporal_mode` of {', '.join(_VARIANTS)}.", path)
    # The two differ only in how they were trained, which the authors put in the file's name.
    variant = "nocons" if variant == "full" and "nocons" in path.name.lower() else variant
    sizes = {ours: config[theirs] for theirs, ours in _SIZES.items() if theirs in config}
    changes = {**sizes, "variant": variant, "view": "frame", "clip_interval_min": interval_min}
    network = Network(recipe := choose_recipe("etf", PRESETS, "paper", changes))
    # Training on several GPUs puts this before each name.
    weights = {str(name).removeprefix("module."): value for name, value in weights.items()}
    _require_fit(weights, network.state_dict(), path)
    network.load_state_dict(weights)
    return recipe, network


def _parts(stored: Any, path: Path) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    parts = (stored.get("cfg"), stored.get("ema") or stored.get("model")) if isinstance(stored, dict) else (None, None)
    if not (isinstance(parts[0], dict) and isinstance(parts[1], dict)):
        raise InputError("it is no EmbryoTempoFormer checkpoint, which has `cfg`, and `ema` or `model`.", path)
    return parts[0], parts[1]


def _require_fit(weights: Mapping[str, Any], wanted: Mapping[str, torch.Tensor], path: Path) -> None:
    for name in sorted(weights.keys() | wanted.keys()):
        found, shape = (tuple(getattr(own[name], "shape", ())) if name in own else "none" for own in (weights, wanted))
        if found != shape:
            raise InputError(f"its `cfg` calls for {shape} as `{name}`, but it has {found}.", path)
        if not weights[name].isfinite().all():
            raise InputError(f"its `{name}` is not finite, as after a training that diverged.", path)
