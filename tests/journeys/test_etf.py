"""EmbryoTempoFormer from training to a new site, and from its authors' layout to stages."""

import cv2
import numpy as np
import pytest
import tifffile

from benchmarks.etf import table
from benchmarks.plain_etf import window_by_window
from devtempo_assets.etf_lifecycle import load_version
from devtempo_assets.settings import Home
from devtempo_assets.storage import registry_store
from devtempo_models.staging.etf.pixels import as_published
from tests.recordings import write_stack
from tests.unit.test_etf import write_checkpoint

SMALL = ["--epochs=5", "--set=pairs=320", "--set=size_px=48", "--set=clip_len=2", "--set=reimaged_share=0"]


def test_a_model_is_trained_promoted_explained_and_fine_tuned(copied, tmp_path):
    copied("train", "--method", "etf", *SMALL, "--set=model_depth=1", "--set=ema_decay=0.9", "--promote")
    cold = copied.frame("FROM tempo_slopes WHERE experiment = 'cold'")
    assert (cold["tempo"].tolist(), set(cold["model_version"])) == (pytest.approx([0.7, 0.7], abs=0.15), {2})
    reasons = copied.frame("FROM trajectories WHERE experiment = 'cold' AND frame = 32")["unstaged_reason"]
    assert reasons.str.contains("too few usable frames follow").all()

    lengths = table(copied, "etf", "clip-length", 2)
    assert lengths["clip_len"].tolist() == [1, 2]
    assert lengths["mae_h"][1] < lengths["mean_age_mae_h"][1] / 3
    rows = table(copied, "etf", "saliency", 2, cold["embryo_id"][0], "--out", tmp_path / "out")
    assert (len(rows), rows.groupby("clip")["stage_hpf"].first().is_monotonic_increasing) == (10, True)
    assert cv2.imread(str(next((tmp_path / "out").iterdir()))).std() > 0

    assert "keeps its parent's `size_px`" in copied("etf", "fine-tune", 2, "--set", "size_px=64", code=1)
    assert "version 1 is atlas" in copied("etf", "fine-tune", 1, code=1)
    errors = table(copied, "etf", "fine-tune", 2, "--stage", "head_only", "--epochs", 1, "--set", "pairs=16")
    assert errors["version"].tolist() == [2, 3]
    parent, child = (load_version(Home(copied.home), version) for version in (2, 3))
    before, after = (own.model.predictor.network.state_dict() for own in (parent, child))
    assert {name.split(".")[0] for name in before if not before[name].equal(after[name])} == {"head"}
    client = registry_store.connect(Home(copied.home))
    runs = [client.get_run(client.get_model_version("zebrafish-images-default", own).run_id) for own in "23"]
    assert runs[1].data.tags["mlflow.parentRunId"] == runs[0].info.run_id
    assert copied.value("SELECT list(parent_version ORDER BY version) FROM models") == [None, None, 2]


def test_the_ladder_trains_each_rung_once(copied):
    brief = ["--epochs=1", "--set=pairs=8", "--set=size_px=32"]
    rungs = table(copied, "etf", "ladder", "--only", "variants", *brief)
    assert rungs["n_parameters"].tolist() == [275_761, 275_761, 803_633, 803_633]
    rungs = table(copied, "etf", "ladder", *brief).set_index("rung")["version"]
    assert (len(rungs), rungs["full"], rungs["full, no temporal"]) == (8, 5, 9)
    assert copied.value("SELECT list(version) FROM models WHERE is_champion") == [1]


def test_an_imported_checkpoint_reads_the_raw_stack_as_its_authors_do(copied, tmp_path):
    weights = write_checkpoint(tmp_path / "full_best.pt", clip_len=4)
    stack = write_stack(tmp_path / "one" / "a.tif")
    copied("run", stack.parent, "--set", "frame_interval_min=30")
    copied("etf", "import", tmp_path / "full_best.pt", "--interval-min", 30, "--promote")
    (row,) = copied.rows("FROM models WHERE is_champion")
    assert (row["n_embryos"], row["first_age_hpf"], row["imported_from"][:13]) == (0, 4.5, "full_best.pt ")

    model = load_version(Home(copied.home), 2).model
    tokens = np.array(
        copied.frame("FROM model_embeddings WHERE experiment = 'one' ORDER BY frame")["embedding"].tolist()
    )
    found = model.predictor.ages_hpf(tokens + model.centre, model.predictor.clip.rows(np.arange(33) / 2))
    frames = np.stack(list(as_published(raw := tifffile.imread(stack), np.percentile(raw, [1, 99]), 64)))
    assert found[::8] == pytest.approx(window_by_window(weights, frames, range(0, 30, 8), 4), abs=0.001)
    # These weights are random.
    assert copied.value("SELECT count(tempo) FROM tempo_slopes") == 0
