"""A network from training to promotion and back, and a detector from boxes to segments."""

import json
import signal

import dagster as dg
import numpy as np
import pytest

from benchmarks import detector
from benchmarks.harness import REAL_DATA, wait_for
from devtempo_assets.settings import Home
from devtempo_assets.storage import registry_store
from devtempo_assets.training_jobs import build_training_jobs
from tests.journeys.test_updates import written_by
from tests.recordings import SAMPLE

SMALL = {"size_px": "64", "views": "200", "triplets": "192", "members": "2"}


def test_a_twin_is_stopped_resumed_compared_promoted_and_taken_back(copied):
    before, home = copied.frame("FROM tempo_slopes"), Home(copied.home)
    options = [f"--set={key}={value}" for key, value in SMALL.items()]
    with copied.start("train", "--method", "twin", "--epochs", 8, *options) as training:
        wait_for(lambda: list(copied.home.glob("training/*/member-1.pt")), step_s=0.02)
        training.send_signal(signal.SIGKILL)
    assert copied.value("SELECT count(*) FROM models") == 1

    config = dg.RunConfig({"fit_model": {"config": {"epochs": 8, "settings": SMALL, "promote": True}}})
    assert build_training_jobs(home).resolve_job_def("train_model").execute_in_process(config).success
    client = registry_store.connect(home)
    (run,) = client.search_runs([client.get_experiment_by_name("devtempo").experiment_id], "params.method = 'twin'")
    curve = client.get_metric_history(run.info.run_id, "member-1/validation_loss")
    assert (run.info.status, {point.step for point in curve}) == ("FINISHED", set(range(8)))
    assert not list(copied.home.glob("training/*"))

    tempos = copied.frame("FROM tempo_slopes")
    assert tempos["in_sample"].sum() == 3
    assert tempos.query("experiment == 'cold'")["tempo"].tolist() == pytest.approx([0.7, 0.7], abs=0.15)
    tables = ("model_embeddings", "trajectories", "similarities", "abnormalities", "growth_rates", "arrhenius_fits")
    assert copied.rows(" UNION ".join(f"SELECT model_version FROM {table}" for table in tables)) == [
        {"model_version": 2}
    ]
    twin, atlas = json.loads(copied("compare", "--format", "json"))
    assert (twin["method"], twin["n_embryos"], atlas["version"]) == ("twin", 1, 1)
    assert atlas["mae_gap_h"] == pytest.approx(atlas["mae_h"] - twin["mae_h"])
    assert twin["mae_h"] == pytest.approx(run.data.metrics["holdout_mae_h"], abs=0.1)

    assert written_by(copied, "promote", 1) == {("models", "_all")}
    assert copied.frame("FROM tempo_slopes").equals(before)


def test_boxes_from_files_become_the_segments(copied):
    folder, corners = copied.home / "raw" / "cold", ["x0", "y0", "x1", "y1"]
    query = "FROM segments JOIN raw_images USING (experiment, field, frame) WHERE experiment = 'cold' ORDER BY ALL"
    given = copied.frame(query).head(len(SAMPLE.elapsed_h))
    given[corners] += [-1, -1, 1, 1]
    (folder / "json").mkdir()
    for row in given.itertuples():
        # As EmbryoNet writes them: nothing in the first two frames, and inclusive corners.
        found = [{"tlx": row.x0, "tly": row.y0, "brx": row.x1 - 1, "bry": row.y1 - 1}] * (row.frame >= 2)
        (folder / "json" / f"{row.frame}.json").write_text(
            json.dumps({"source_name": row.file, "detection_list": found})
        )
    copied("run", folder, "--set", "boxes=json")
    found = copied.frame(query)
    assert np.array_equal(found[corners], given[corners].iloc[np.maximum(given["frame"], 2)])
    assert found["detected"].tolist() == (given["frame"] >= 2).tolist()
    assert copied.value("SELECT tempo FROM tempo_slopes WHERE experiment = 'cold'") == pytest.approx(0.7, abs=0.04)

    assert "no detector 'flise'" in copied("run", folder, "--set", "boxes=", "--set", "detector=flise", code=1)
    assert copied.frame(query).equals(found)


@pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the real data is not here; see docs/accuracy.md")
def test_a_briefly_trained_detector_finds_touching_fly_embryos(cli):
    learned, judged = detector.FLIES / "valid", detector.FLIES / "test"
    brief = ["--epochs", 2, "--set", "box_px=32", "--set", "tiles=200"]
    cli("train", "--method", "detector", "--name", "Flies", "--boxes", learned, "--validate", judged, *brief)
    (row,) = cli.rows("FROM detectors")
    assert (row["name"], row["is_champion"], row["n_boxes"]) == ("flies", True, 145)
    assert row["ap50"] >= 0.8
    assert "no fly reference" in cli("run", judged, "--set", "detector=flies", "--set", "species=fly", code=1)
    assert detector.scores_in_pipeline(cli, judged)["recall"] == pytest.approx(row["recall"], abs=0.03)
    assert cli.value("SELECT list(DISTINCT detector_version) FROM segments") == [1]
