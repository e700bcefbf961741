import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from benchmarks.harness import REAL_DATA
from benchmarks.nuclei import real_embryos
from devtempo_models.clouds.changes import turned
from devtempo_models.clouds.counting import counting_error
from devtempo_models.clouds.descriptors import COUNT, SHAPE, describe
from devtempo_models.learning.workshop import Workshop
from devtempo_models.simulation.epiboly import Epiboly
from devtempo_models.staging import limits
from devtempo_models.staging.foldingnet import neighbours
from devtempo_models.staging.foldingnet.coder import Coder
from devtempo_models.staging.foldingnet.model import between_envelopes
from devtempo_models.staging.foldingnet.network import Autoencoder, regression
from devtempo_models.staging.foldingnet.recipe import PRESETS
from devtempo_models.staging.interface import ReferenceEmbryo
from devtempo_models.staging.methods import staging_method
from devtempo_models.staging.shape.model import UNLIKE
from devtempo_models.staging.training import train
from devtempo_models.staging.validation import Trial, cross_validate, pictures_of_clouds

real = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="needs the real data")


def as_reference(clouds, name="a"):
    """With frames a minute apart, from an age of 0."""
    return ReferenceEmbryo(pictures_of_clouds(name, clouds), np.arange(len(clouds)) / 60)


def staged(model, clouds):
    return model.stage("", np.arange(len(clouds)) / 60, model.embed(pictures_of_clouds("", clouds))[0])


@pytest.fixture(scope="module")
def worms():
    embryos = real_embryos("worm-nuclei")
    return embryos, staging_method("shape").fit([as_reference(embryos[0].clouds)], [["a"]], None)[0]


@given(st.sampled_from([1, 2, 4, 30, 3000]), st.integers(0, 1000))
def test_descriptors_ignore_pose_and_order(count, seed):
    rng = np.random.default_rng(seed)
    cloud = rng.uniform(size=(count, 3)) * (30, 20, 10)
    moved = rng.permutation(turned(cloud, 180, rng)) + 1000
    assert describe(moved) == pytest.approx(describe(cloud), abs=1e-4)
    assert np.exp(describe(cloud)[COUNT]) == pytest.approx(count, rel=1e-5)


def test_stray_detections_leave_the_shape_alone():
    cloud = Epiboly(0).cloud(100)[:300]
    assert describe(np.r_[cloud, [[5000, 0, 0], [0, 0, -3000]]])[SHAPE] == pytest.approx(describe(cloud)[SHAPE])


@pytest.mark.parametrize("sizes", [(4, 256), (700, 500)])
@pytest.mark.parametrize("k", [1, 20])
def test_chamfer_distances_equal_their_definition_by_tree_and_by_blocks(sizes, k, monkeypatch):
    first, second = (np.random.default_rng(n).normal(500, 1, size=(n, 3)) for n in sizes)
    distances = cdist(first, second)
    expected = sum(np.sort(own)[:, :k].mean() for own in (distances, distances.T))
    monkeypatch.setattr(neighbours, "_MAX_DISTANCES", 1000)
    for tree_from in (0, np.inf):
        monkeypatch.setattr(neighbours, "_TREE_FROM", tree_from)
        found = neighbours.chamfer_distance(torch.tensor(first), torch.tensor(second), k)
        assert float(found) == pytest.approx(expected, rel=1e-4)


def test_the_papers_network_takes_any_size_and_its_shortcut_changes_no_gradient():
    torch.manual_seed(0)
    network, clouds = Autoencoder(PRESETS["paper"]), [torch.randn(n, 3) for n in (4, 20_000, 1)]
    with torch.no_grad():
        assert network(clouds).shape == (3, 2025, 3)
        assert network.encoder(clouds)[0] == pytest.approx(network.encoder(clouds[:1])[0], abs=1e-4)
    assert [layer.in_features for layer in regression()[::2]] == [256, 128, 64, 32, 16, 8]
    features = torch.randn(50, 128, requires_grad=True)
    short, plain = network.encoder._most(features), network.encoder.second_graph(features).amax(dim=0)
    gradients = [torch.autograd.grad(own.square().sum(), features)[0] for own in (short, plain)]
    assert torch.allclose(*gradients, atol=1e-3)


def test_default_codes_ignore_pose():
    torch.manual_seed(0)
    coder = Coder(PRESETS["default"], Autoencoder(PRESETS["default"]), np.array([0, 0, 0, 400.0]))
    rng, cloud = np.random.default_rng(0), Epiboly(0).cloud(200)
    same, moved, later = coder.codes([cloud, turned(cloud, 180, rng) + 500, Epiboly(0).cloud(300)])
    assert np.abs(moved - same).max() < 0.01 * np.abs(later - same).max()


@given(st.lists(st.floats(-100, 100), min_size=1))
def test_envelopes_never_fall_and_keep_what_rises(values):
    assert (np.diff(between_envelopes(np.array(values))) >= 0).all()
    assert between_envelopes(np.sort(values)).tolist() == pytest.approx(sorted(values))
    assert between_envelopes(np.array([0.0, 4, 2, 6])).tolist() == [0, 3, 3, 6]


def test_simulated_zebrafish_are_aligned_within_half_a_percent(tmp_path):
    # Every fourth frame, so half a percent is under half a frame.
    embryo, trial = as_reference(Epiboly(0).recording(interval_min=4)), Trial(n_repeats=1, poses=["any"])
    rows = list(cross_validate(staging_method("shape"), [embryo], trial, Workshop(tmp_path)))
    errors = {by: np.mean([row["frames"] for row in rows if row["by"] == by]) for by in ("method", "counting")}
    assert errors["method"] < 0.005 * len(embryo.age_hpf) < errors["counting"]


@real
def test_the_simulator_lies_among_the_real_embryos():
    known = [json.loads(path.read_text()) for path in (REAL_DATA / "zebrafish-nuclei-counts").iterdir()]
    for frame in (0, 100, 200, 300):
        clouds = [Epiboly(seed).cloud(frame) for seed in range(8)]
        for key, measure in {"number_of_points": len, "size": lambda cloud: np.ptp(cloud[:, 1])}.items():
            values = [own[key][frame] for own in known]
            assert 0.97 * min(values) < np.median(list(map(measure, clouds))) < 1.03 * max(values)


@real
@pytest.mark.parametrize(("loss", "most"), [("none", 2), ("growing", 3), ("waving", 3)])
def test_other_worms_are_aligned_whatever_they_lose(worms, loss, most):
    (reference, *others), model = worms
    errors, counted = [], []
    for seed, own in enumerate(others[::3]):
        shared, clouds = own.births.index.intersection(reference.births.index), own.copy(seed, loss)
        rows, true = own.births[shared].to_numpy(), reference.births[shared].to_numpy()
        errors.append(np.nanmean(np.abs(60 * staged(model, clouds).stage_hpf[rows] - true)))
        counted.append(counting_error(*(np.log(list(map(len, c))) for c in (clouds, reference.clouds)), rows, true))
    assert np.mean(errors) < most
    assert np.mean(counted) < 2 if loss == "none" else np.mean(counted) > np.mean(errors)


@real
def test_what_is_not_a_developing_worm_gets_no_stage(worms):
    (_, other, *_), model = worms
    clouds, rng = other.clouds, np.random.default_rng(0)
    unusable = {
        "in pixels": [cloud / (0.22, 0.22, 1) for cloud in clouds],
        "halved": [cloud[cloud[:, 0] <= np.median(cloud[:, 0])] for cloud in clouds],
        "an ascidian": real_embryos("ascidian-cells")[1].clouds,
        "reversed": clouds[::-1],
        "shuffled": [clouds[row] for row in rng.permutation(len(clouds))],
        "static": [clouds[100]] * 100,
    }
    reasons = {name: staged(model, own).misfit for name, own in unusable.items()}
    assert all(reasons.values()), reasons
    assert (reasons["in pixels"], reasons["shuffled"]) == (UNLIKE, limits.DISORDERED)


@real
@pytest.mark.parametrize(("known", "seen"), [(slice(90, None), slice(130)), (slice(100), slice(60, None))])
def test_frames_beyond_the_reference_get_no_stage_and_bend_no_other(worms, known, seen):
    (reference, *others), whole = worms
    model = staging_method("shape").fit([as_reference(reference.clouds[known])], [["a"]], None)[0]
    for own in others[:4]:
        found = 60 * staged(model, own.clouds[seen]).stage_hpf + (known.start or 0)
        error = np.abs(found - 60 * staged(whole, own.clouds).stage_hpf[seen])
        assert 20 < np.isfinite(found).sum() < 65
        assert np.nanmean(error) < 3


@real
def test_an_arrested_embryo_is_left_out_of_a_small_reference(worms, tmp_path):
    embryos = [own.clouds for own in worms[0][:3]]
    embryos[2] = embryos[2][:80] + [embryos[2][80]] * 120
    reference = [as_reference(clouds, name) for clouds, name in zip(embryos, "abc", strict=True)]
    assert train(staging_method("shape", changes={"copies": "600"}), reference, Workshop(tmp_path))[1].left_out == ["c"]
