from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis.extra.numpy import arrays

from benchmarks.plain_etf import lively, window_by_window
from devtempo_models.errors import InputError, TooLittleDataError
from devtempo_models.learning.workshop import Workshop
from devtempo_models.simulation.well import Planted, Well, draw_well
from devtempo_models.staging.etf.augmentation import augmented
from devtempo_models.staging.etf.checkpoint import read_checkpoint
from devtempo_models.staging.etf.clips import ClipShape
from devtempo_models.staging.etf.network import Network
from devtempo_models.staging.etf.pixels import as_published, stack_limits
from devtempo_models.staging.etf.predictor import Predictor
from devtempo_models.staging.etf.recipe import FAMILIES, PRESETS
from devtempo_models.staging.etf.saliency import smooth_grad
from devtempo_models.staging.etf.teaching import consistency_weight, pair_loss
from devtempo_models.staging.interface import Pictures, ReferenceEmbryo
from devtempo_models.staging.methods import staging_method
from devtempo_models.staging.trained import TrainedModel
from devtempo_models.staging.training import train

MODES = {"cnn_single": "identity", "meanpool": "meanpool", "full": "transformer"}
FRAMES = np.stack([own[:64, :64] >> 4 for own in draw_well(Well([Planted()], interval_min=30, radius_px=20))]).astype(
    np.uint8
)


def paper(**changes):
    return PRESETS["paper"].model_copy(update={"clip_interval_min": 15, **changes})


def write_checkpoint(path, variant="full", size_px=64, clip_len=24, **parts):
    torch.manual_seed(0)
    weights = lively(Network(paper(variant=variant))).state_dict()
    config = {"temporal_mode": MODES[variant], "img_size": size_px, "clip_len": clip_len, "cnn_base": 32, "lr": 6e-4}
    torch.save({"model": Network(paper(variant=variant)).state_dict(), "ema": weights, "cfg": config, **parts}, path)
    return weights


def published_shapes(depth):
    shapes = {"frame_enc.stem.0": (32, 1, 3, 3), "frame_enc.stem.1*": (32,), "frame_enc.proj*": (128, 160)}
    for number, (i, c) in enumerate([(32, 32), (32, 64), (64, 64), (64, 128), (128, 128), (128, 160)]):
        m, h = 2 * i, c // 4
        own = {"pw1": (m, i, 1, 1), "gn1*": (m,), "dw": (m, 1, 3, 3), "gn2*": (m,), "pw2": (c, m, 1, 1), "gn3*": (c,)}
        shapes |= {
            f"frame_enc.blocks.{number}.{k}": v for k, v in (own | {"se.fc1*": (h, c), "se.fc2*": (c, h)}).items()
        }
    own = {"norm1*": (128,), "norm2*": (128,), "qkv": (384, 128), "out": (128, 128), "mlp.0*": (256, 128)}
    shapes |= {f"blocks.{n}.{k}": v for n in range(depth) for k, v in (own | {"mlp.3*": (128, 256)}).items()}
    shapes |= {"norm*": (128,), "head.0*": (128, 128), "head.3*": (1, 128)}
    biases = {f"{name[:-1]}.bias": shape[:1] for name, shape in shapes.items() if name.endswith("*")}
    return {f"{name.rstrip('*')}.weight": shape for name, shape in shapes.items()} | biases | {"cls_token": (1, 1, 128)}


@pytest.mark.parametrize(
    ("variant", "depth", "n_tensors", "n_parameters"),
    [
        ("cnn_single", 0, 90, 275_761),
        ("meanpool", 0, 90, 275_761),
        ("nocons", 4, 130, 803_633),
        ("full", 4, 130, 803_633),
    ],
)
def test_the_published_tensors(variant, depth, n_tensors, n_parameters):
    weights = Network(staging_method("etf", "paper", {"variant": variant}).recipe).state_dict()
    assert {name: tuple(value.shape) for name, value in weights.items()} == published_shapes(depth)
    assert (len(weights), sum(value.numel() for value in weights.values())) == (n_tensors, n_parameters)


def test_the_freezing_stages_train_the_published_numbers_of_parameters():
    network = Network(paper())
    published = {"head_only": 16_641, "proj_head": 37_249, "frame_tail1": 127_625, "frame_tail2": 205_097}
    published |= {"temporal_last1": 148_993, "temporal_last2": 280_961, "temporal_head": 544_897}
    for stage, count in (published | {"full_trainable": 803_633}).items():
        network.train_only(stage)
        assert sum(own.numel() for own in network.parameters() if own.requires_grad) == count


@pytest.mark.parametrize("variant", MODES)
def test_a_checkpoint_encoded_once_gives_what_each_window_gives(variant, tmp_path):
    weights = write_checkpoint(tmp_path / "best.pt", variant)
    predictor = Predictor(*read_checkpoint(tmp_path / "best.pt", 15))
    found = predictor.ages_hpf(predictor.tokens(FRAMES), predictor.clip.rows(np.arange(41) / 4))
    expected = window_by_window(weights, FRAMES, [0, 8, 16], mode=MODES[variant])
    assert np.ptp(expected) > 0.05
    assert found[:17:8] == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"meta": Fraction(1, 2)}, "will not run"),
        ({"cfg": None}, "no EmbryoTempoFormer checkpoint"),
        ({"cfg": {"temporal_mode": "lstm"}}, "temporal_mode"),
        ({"cfg": {"temporal_mode": "transformer", "model_dim": 10**9}}, "model_dim"),
        ({"cfg": {"temporal_mode": "meanpool"}}, "none as `blocks.0"),
        ({"ema": {name: torch.full(shape, np.nan) for name, shape in published_shapes(4).items()}}, "not finite"),
    ],
)
def test_other_checkpoints_are_refused(parts, cause, tmp_path):
    write_checkpoint(tmp_path / "odd.pt", **parts)
    with pytest.raises(InputError, match=cause):
        read_checkpoint(tmp_path / "odd.pt", 15)


@given(arrays(np.uint16, (3, 5, 7)))
def test_the_limits_are_the_whole_stacks_percentiles(stack):
    assert stack_limits(iter(stack)) == pytest.approx(np.percentile(stack, [1, 99]))


def test_halves_round_up_and_shrinking_averages():
    (levels,) = as_published([np.array([[5, 11], [15, 600]], np.uint16)], (10, 520), 2)
    assert levels.tolist() == [[0, 1], [3, 255]]
    (shrunk,) = as_published([np.tile([255, 0, 0, 0], (32, 8))], (0, 255), 8)
    assert shrunk[4, 4] == pytest.approx(64, abs=1)


def test_clips_follow_the_clock_and_nothing_is_padded():
    clip = ClipShape(4, 0.5)
    assert clip.rows(np.arange(9) / 4).tolist() == [[0, 2, 4, 6], [1, 3, 5, 7], [2, 4, 6, 8]]
    assert clip.rows(np.array([0, 0.5, 1, 1.5, 6, 6.5, 7, 7.5]))[:, 0].tolist() == [0, 1, 4]
    assert len(clip.rows(np.array([0, 0.5, 1]))) == len(clip.rows(np.zeros(1))) == 0


def test_the_consistency_loss_ramps_up_and_ignores_a_shared_offset():
    true_hpf = torch.tensor([[5.0, 9.0]])
    assert pair_loss(true_hpf + 2, true_hpf, 1).item() == 2
    assert pair_loss(true_hpf + torch.tensor([-2, 2]), true_hpf, 0.5).item() == 2 + 0.5 * 3.5
    assert [consistency_weight(paper(), done) for done in (0.1, 0.9)] == [0.5, 1]
    assert consistency_weight(paper(variant="nocons"), 0.9) == 0


@pytest.mark.parametrize("family", [*FAMILIES, None])
def test_each_family_of_augmentation_is_switched_alone(family):
    recipe, rng = paper(**{name: name == family for name in FAMILIES}), np.random.default_rng(0)
    changed = [not np.allclose(augmented(FRAMES[:4], recipe, rng), FRAMES[:4] / 255) for _ in range(40)]
    assert any(changed) == (family is not None)


def test_smooth_grad_without_noise_is_the_gradient():
    predictor = Predictor(paper(), lively(Network(paper())))
    clip = torch.tensor(FRAMES[None, :3] / 255, dtype=torch.float32, requires_grad=True)
    predictor.network(clip).backward()
    found = smooth_grad(predictor, FRAMES[:3], n_copies=1, noise_sd=0)
    np.testing.assert_allclose(found.gradient, clip.grad[0].abs(), atol=1e-4)
    assert sorted(found.importance)[::2] == [0, 1]


def test_the_papers_preset_runs_loads_again_and_leaves_the_last_frames_unstaged(tmp_path):
    pictures = Pictures("a", np.zeros((41, 1)), lambda rows: list(FRAMES if rows is None else FRAMES[rows]))
    reference = [ReferenceEmbryo(replace(pictures, embryo_id=name), 2 + np.arange(41) / 2) for name in "ab"]
    method = staging_method("etf", "paper", {"size_px": "32", "epochs": "2", "pairs": "2", "batch": "2"})
    model, _ = train(method, reference, Workshop(tmp_path))
    model.save(tmp_path)
    loaded = TrainedModel.load(method, tmp_path)
    np.testing.assert_allclose(embeddings := loaded.embed(pictures), model.embed(pictures), atol=1e-5)
    assert loaded.fits[0].predictor.clip == ClipShape(24, 0.5)
    assert loaded.stage("c", np.arange(41) / 2, embeddings[0]).begins_no_clip.tolist() == [False] * 18 + [True] * 23
    assert "clips of 11.5 h" in loaded.stage("c", np.arange(9) / 2, embeddings[0, :9]).misfit
    with pytest.raises(TooLittleDataError, match="lower `clip_len`"):
        train(staging_method("etf", "paper", {"clip_len": "40"}), reference, Workshop(tmp_path))
