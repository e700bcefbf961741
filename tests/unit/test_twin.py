"""The Twin Network's parts, and the training loop."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from devtempo_models.analysis.profiles import Anchors
from devtempo_models.errors import InputError
from devtempo_models.learning.loop import Lesson, Schedule, teach
from devtempo_models.learning.workshop import Workshop
from devtempo_models.simulation.well import Planted, Well, draw_well
from devtempo_models.staging import readings
from devtempo_models.staging.interface import Pictures, ReferenceEmbryo
from devtempo_models.staging.methods import staging_method
from devtempo_models.staging.trained import TrainedModel
from devtempo_models.staging.training import train
from devtempo_models.staging.twin.method import matched
from devtempo_models.staging.twin.network import Trunk
from devtempo_models.staging.twin.recipe import PRESETS
from devtempo_models.staging.twin.teaching import triplet_loss
from devtempo_models.staging.twin.triplets import Pool

AGE_HPF = np.linspace(2, 26, 97)


def look(stage_hpf, rng):
    bumps = np.exp(-0.5 * ((np.asarray(stage_hpf)[:, None] - np.arange(0, 40, 2)) / 2) ** 2)
    return bumps + rng.normal(0, 0.04, bumps.shape)


def test_the_papers_configuration_trains_the_papers_parameters():
    member = Trunk(PRESETS["paper"], None).new_member()
    # Keras gives the two bottlenecks' convolutions a bias each, which their batch norms make redundant.
    assert sum(own.numel() for own in member.parameters()) == 60_510_720 - 2 * (512 + 512 + 2048)


def test_the_loss_is_the_papers():
    anchor, positive, negatives = torch.zeros(2), torch.tensor([1.0, 0]), torch.tensor([[1.0, 0.5], [0, 2]])
    assert triplet_loss(anchor, positive, negatives).tolist() == [0.25, 0]


@given(st.integers(2, 300), st.integers(1, 4), st.sampled_from(["v1", "v2"]))
def test_triplets_follow_their_samplers_rule(n_steps, n_runs, sampler):
    frame = np.repeat(np.arange(n_steps * n_runs), 2)
    pool = Pool(frame % n_steps, frame // n_steps, frame)
    anchor, positive, negative = pool.draw(sampler, 200, np.random.default_rng(n_steps)).T
    apart = np.abs(pool.step[anchor] - pool.step[negative])
    if sampler == "v1":
        assert np.abs(pool.step[anchor] - pool.step[positive]).max() == 1
        assert apart.min() >= 1
        assert n_runs == 1 or (pool.run[anchor] != pool.run[positive]).any()
    else:
        assert (frame[anchor] == frame[positive]).all()
        assert (pool.run[anchor] == pool.run[negative]).all()
        assert apart.min() >= 20 / 299 * (n_steps - 1)


def regression(stop_at=None, **how):
    torch.manual_seed(0)
    network, seen = torch.nn.Sequential(torch.nn.Dropout(0.1), torch.nn.Linear(3, 1)), []

    def loss(batch, done=0):
        seen.append(batch)
        if len(seen) == stop_at:
            raise KeyboardInterrupt
        inputs = torch.randn(8, 3, generator=torch.Generator().manual_seed(abs(batch)))
        # A negative seed asks for the opposite, so such a batch gets worse as the others get better.
        return (network(inputs)[:, 0] - np.sign(batch) * inputs.sum(1)).square().mean()

    return network, Lesson("line", 8, 5, lambda rng: rng.integers(1, 99, 5).tolist(), loss, 0.1, **how), seen


def test_a_stopped_training_goes_on_to_the_same_weights(tmp_path_factory):
    whole, lesson, _ = regression(schedule=Schedule(), ema_decay=0.5)
    teach(whole, lesson, 1, Workshop(tmp_path_factory.mktemp("whole")))
    logged = []
    workshop = Workshop(tmp_path_factory.mktemp("stopped"), lambda name, value, epoch: logged.append((epoch, value)))
    with pytest.raises(KeyboardInterrupt):
        teach(*regression(stop_at=18, schedule=Schedule(), ema_decay=0.5)[:2], 1, workshop)
    resumed, lesson, seen = regression(schedule=Schedule(), ema_decay=0.5)
    teach(resumed, lesson, 1, workshop)
    assert len(seen) == 25
    assert torch.equal(resumed[1].weight, whole[1].weight)
    assert [epoch for epoch, _ in logged] == list(range(8))
    assert logged[-1][1] < logged[0][1] / 3


def test_patience_stops_early_and_keeps_the_best_epoch(tmp_path):
    network, lesson, _ = regression(patience=2)
    lesson = replace(lesson, validate=lambda _, loss=lesson.loss: loss(-1).item())
    logged = []
    teach(network, lesson, 1, Workshop(tmp_path, lambda name, value, _: "validation" in name and logged.append(value)))
    assert len(logged) == np.argmin(logged) + 3 < 8
    assert lesson.loss(-1).item() == pytest.approx(min(logged))


@pytest.mark.parametrize("preset", ["paper", "paper-v2"])
def test_the_papers_presets_run_and_load_again(preset, tmp_path):
    crops = [
        (own[:224, :224] >> 4).astype(np.uint8) for own in draw_well(Well([Planted()], interval_min=120, radius_px=70))
    ]
    pictures = Pictures("a", np.zeros((11, 1)), lambda rows: [crops[row] for row in rows])
    reference = [ReferenceEmbryo(replace(pictures, embryo_id=name), 2 + 2.0 * np.arange(11)) for name in "ab"]
    method = staging_method("twin", preset, {"size_px": "64", "triplets": "8", "epochs": "1", "batch": "8"})
    model, _ = train(method, reference, Workshop(tmp_path))
    assert (model.in_sample("a"), model.in_sample("b")) == (True, False)
    assert len(list(tmp_path.glob("*.pt"))) == (3 if preset == "paper" else 1)
    model.save(tmp_path)
    np.testing.assert_allclose(TrainedModel.load(method, tmp_path).embed(pictures), model.embed(pictures), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("eft",), "has atlas, twin, etf"),
        (("twin", "papers"), "no preset"),
        (("twin", "default", {"rate": "1"}), "no setting `rate`"),
        (("twin", "default", {"sampler": "v3"}), "`sampler` cannot be 'v3'"),
    ],
)
def test_a_mistyped_training_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        staging_method(*arguments)


def test_anchors_stage_what_follows_them_and_withhold_the_rest():
    rng, time_h = np.random.default_rng(0), np.arange(0, 16, 0.25)
    anchors = Anchors(AGE_HPF, np.stack([look(AGE_HPF, rng) for _ in "abc"], axis=1), np.tile(list("abc"), (97, 1)))
    calibration = readings.calibrate(AGE_HPF, 1, [matched(anchors, name, AGE_HPF, look(AGE_HPF, rng)) for name in "de"])

    def staged(embeddings, name="other"):
        return readings.stage(AGE_HPF, 1, calibration, matched(anchors, name, time_h[: len(embeddings)], embeddings))

    slow = staged(look(true_hpf := 4 + 0.7 * time_h, rng))
    assert slow.in_range.all()
    assert np.abs(slow.stage_hpf - true_hpf).mean() < 0.2
    assert np.mean(np.abs(slow.stage_hpf - true_hpf) <= 1.96 * slow.sd_h) > 0.9
    assert "time order" in staged(look(rng.permutation(true_hpf), rng)).misfit
    assert "unlike the reference" in staged(rng.normal(size=(64, 20))).misfit
    assert "too little development" in staged(look(np.full(64, 9), rng)).misfit
    assert staged(look(true_hpf[::-1], rng)).misfit
    assert staged(look(true_hpf[:3], rng)).as_stills
    assert (
        anchors.profiles(anchors.embeddings[:, 0], "a")[0].max()
        < 0.9999
        < anchors.profiles(anchors.embeddings[:, 0], "b")[0].max()
    )
