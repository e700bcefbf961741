import numpy as np
import pytest
import torch

from devtempo_assets.settings import backbone_dir
from devtempo_models.segmentation.rings import shrink
from devtempo_models.simulation.well import Planted, Well, draw_well
from devtempo_models.staging import features


def test_the_exported_network_or_the_gpu_gives_pytorchs_features_on_the_cpu(tmp_path, monkeypatch):
    # A cached graph would hide a broken export.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    features._on_cpu.cache_clear()
    crops = [(shrink(frame, 224, 224) >> 4).astype(np.uint8) for frame in draw_well(Well([Planted()], span_h=2))]
    with torch.inference_mode():
        plain = features.network_of(backbone_dir())(
            torch.from_numpy(np.concatenate(list(map(features.unrolled, crops))))
        )
    assert features.embed(len(crops), crops.__getitem__, backbone_dir()) == pytest.approx(plain.numpy(), abs=1e-3)
