"""One plain message for each fault, and everything else carries on. `Cli` fails on any traceback."""

import shutil
from dataclasses import replace

import dagster as dg
import numpy as np
import pytest
import tifffile

from tests.recordings import SAMPLE, write_run, write_stack


def statuses(cli):
    return {row["experiment"]: row["status"] for row in cli.rows("FROM experiments")}


def test_faults_are_named_the_rest_goes_on_and_mending_clears_them(copied, tmp_path):
    torn = write_run(tmp_path / "torn", replace(SAMPLE, seed=3), 24)
    frame = sorted(torn.glob("*.tif"))[7]
    whole = frame.read_bytes()
    frame.write_bytes(whole[:300])
    (empty := tmp_path / "empty").mkdir()
    no_clock = write_stack(tmp_path / "no-clock" / "a.tif").parent
    typo = write_run(tmp_path / "typo", replace(SAMPLE, seed=4), 24, "temprature_c: 24")
    medaka = write_run(tmp_path / "medaka", SAMPLE, 24, "species: medaka")
    (blank := tmp_path / "blank").mkdir()
    noise = np.random.default_rng(0).integers(100, 110, (8, 200, 200), dtype=np.uint8)
    tifffile.imwrite(blank / "a.tif", noise, imagej=True, metadata={"axes": "TYX", "finterval": 600})

    printed = copied("run", empty, torn, no_clock, typo, medaka, blank, tmp_path / "absent", code=1)

    assert statuses(copied) == {
        **dict.fromkeys(["cold", "reference"], "done"),
        **dict.fromkeys(["empty", "no-clock", "typo", "blank"], "failed"),
        "torn": "partial",
        "medaka": "waiting",
    }
    expected = {
        frame: "Copy it again",
        empty: "is empty",
        no_clock / "a.tif": "frame_interval_min",
        typo / "experiment.yaml": "Did you mean `temperature_c`",
        blank: "no embryo was found",
    }
    problems = {row["path"]: row["reason"] for row in copied.rows("FROM problems")}
    assert problems.keys() == set(map(str, expected))
    for path, mend in expected.items():
        assert mend in problems[str(path)]
        assert printed.count(f"{path}: {problems[str(path)]}") == 1
    assert "no medaka reference" in printed
    assert "absent: this is not a folder" in printed
    assert copied.value("SELECT avg(tempo) FROM tempo_slopes WHERE experiment = 'torn'") == pytest.approx(0.7, abs=0.04)
    with dg.DagsterInstance.from_config(str(copied.home / "dagster")) as instance:
        key = dg.AssetCheckKey(dg.AssetKey("segments"), "frames_read_equal_frames_listed")
        history = instance.event_log_storage.get_asset_check_execution_history(key, limit=20)
    assert [record.partition for record in history if not record.evaluation.passed] == ["torn"]

    assert "already up to date" in copied("run", code=1)
    frame.write_bytes(whole)
    copied("run", torn, no_clock, "--set", "frame_interval_min=30")
    assert copied.value("SELECT list(experiment ORDER BY experiment) FROM problems") == ["blank", "empty", "typo"]


def test_a_folder_that_goes_offline_keeps_its_results(copied):
    before = copied.rows("FROM tempo_slopes")
    folder = copied.home / "raw" / "cold"
    away = folder.rename(copied.home / "away")
    assert "share is mounted" in copied("run", code=1)
    assert copied.rows("FROM tempo_slopes") == before
    away.rename(folder)
    cached_fields = {path: path.stat().st_mtime_ns for path in copied.home.glob("ledger/cold/segments/*")}
    copied("run")
    assert cached_fields
    assert {path: path.stat().st_mtime_ns for path in copied.home.glob("ledger/cold/segments/*")} == cached_fields
    assert statuses(copied)["cold"] == "done"

    # Links into a share that is down: the names are there, and the bytes are not.
    frame = min(folder.glob("*.tif"))
    frame.unlink()
    frame.symlink_to(copied.home / "offline.tif")
    assert "No such file" in copied("run", folder, code=1)
    assert copied.rows("FROM tempo_slopes") == before


def test_a_hole_in_a_stack_sets_it_aside_until_it_is_copied_again(copied, tmp_path):
    stack = write_stack(tmp_path / "holed" / "a.tif", compression="zlib")
    with tifffile.TiffFile(stack) as tiff:
        offsets = [tiff.pages[index].dataoffsets[0] + 500 for index in (10, 11)]
    whole = stack.read_bytes()
    holed = bytearray(whole)
    for offset in offsets:
        holed[offset : offset + 40] = bytes(40)
    stack.write_bytes(holed)
    assert "half-made copy" in copied("run", stack.parent, "--set", "frame_interval_min=30", code=1)
    fingerprint = copied.value("SELECT pixel_fingerprint FROM fields WHERE experiment = 'holed'")
    stack.write_bytes(whole)
    copied("run")
    # No sampled block saw the holes.
    assert copied.value("SELECT pixel_fingerprint FROM fields WHERE experiment = 'holed'") == fingerprint
    assert copied.value("SELECT count(tempo) FROM tempo_slopes WHERE experiment = 'holed'") == 1


def test_references_at_two_temperatures_make_no_model(copied):
    assert "one temperature" in copied("run", copied.home / "raw" / "cold", "--set", "reference=true", code=1)
    assert copied.value("SELECT count(*) FROM models") == 1
    copied("run", copied.home / "raw" / "cold", "--set", "reference=")


def test_a_sample_waits_for_its_reference_and_a_missing_backbone_is_tried_again(cli, tmp_path, monkeypatch):
    sample = write_stack(tmp_path / "sample" / "a.tif", tempo=0.8).parent
    monkeypatch.setenv("DEVTEMPO_BACKBONE_DIR", str(tmp_path))
    assert "model.safetensors" in cli("run", sample, "--set", "frame_interval_min=30", code=1)
    monkeypatch.delenv("DEVTEMPO_BACKBONE_DIR")
    assert "--set reference=true" in cli("run", code=1)
    assert statuses(cli) == {"sample": "waiting"}
    reference = write_stack(tmp_path / "one" / "a.tif", seed=6).parent
    cli("run", reference, *(f"--set={pair}" for pair in ("frame_interval_min=30", "reference=yes", "start_age_hpf=2")))
    # With one reference embryo nothing can be held out, so no error figure is claimed.
    assert cli.value("SELECT holdout_mae_h FROM models") is None
    one, slow = cli.rows("FROM tempo_slopes ORDER BY experiment")
    assert (one["in_sample"], slow["in_sample"]) == (True, False)
    assert slow["tempo"] == pytest.approx(0.8, abs=0.08)


def test_a_damaged_model_stages_nothing(copied):
    next((copied.home / "mlflow").rglob("fit-0.safetensors")).write_bytes(b"")
    folder = shutil.copytree(copied.home / "raw" / "cold", copied.home / "raw" / "again")
    assert "missing or changed" in copied("run", folder, code=1)
    assert copied.value("SELECT count(*) FROM tempo_slopes WHERE experiment = 'again'") == 0
