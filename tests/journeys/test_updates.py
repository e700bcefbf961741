"""Each change recomputes what depends on it, and nothing else."""

import json
import os
import shutil
import signal
import subprocess
from dataclasses import replace

import dagster as dg
import duckdb
import pandas as pd
import pytest

from benchmarks.harness import DEVTEMPO, wait_for
from devtempo_assets.assets.pipeline import JOBS
from devtempo_assets.automation import build_automation
from devtempo_assets.settings import Home
from devtempo_assets.sheets.facility import Settings
from devtempo_assets.storage import registry_store
from devtempo_assets.update import stale_work, update_is_due
from devtempo_models.simulation.well import Planted, Well
from tests.recordings import write_run, write_stack

STUDY_TABLES = ("arrhenius_fits", "arrhenius_points", "arrhenius_embryos", "comparisons", "survival", "figures")


def stored_files(cli):
    return {path: path.stat().st_mtime_ns for path in (cli.home / "tables").rglob("*.parquet")}


def n_runs(cli):
    with dg.DagsterInstance.from_config(str(cli.home / "dagster")) as instance:
        return instance.get_runs_count()


def written_by(cli, *arguments):
    """The (table, partition) pairs that got new files. No old file may change."""
    cli("sql", "SELECT 1")
    before = stored_files(cli)
    cli(*arguments)
    after = stored_files(cli)
    assert before.items() <= after.items()
    new = {(path.parts[-3], path.parts[-2]) for path in after.keys() - before.keys()}
    return {(table, partition) for table, partition in new if table != "experiments"}


def test_a_second_run_does_nothing_even_in_a_copied_home(copied):
    runs = n_runs(copied)
    assert written_by(copied, "run", copied.home / "raw" / "cold") == set()
    assert n_runs(copied) == runs
    assert "Nothing is stale" in copied("status")
    assert "[[]copy]" in copied.value("SELECT sql FROM duckdb_views() WHERE view_name = 'embryos'")
    client = registry_store.connect(Home(copied.home))
    source = client.get_model_version_download_uri("zebrafish-images-default", "1")
    assert source == (copied.home / copied.value("SELECT path FROM models")).as_uri()


def test_a_changed_algorithm_or_champion_is_due_and_recomputes_from_its_step_on(copied, monkeypatch):
    home, settings = Home(copied.home), Settings()
    assert not update_is_due(home, settings)
    *before, last = JOBS["stage_experiment"]
    monkeypatch.setitem(JOBS, "stage_experiment", (*before, replace(last, code_version="new")))
    assert update_is_due(home, settings)
    (copied.home / "stamps.json").unlink()
    stale = [(scope.partition, [step.name for step in steps]) for _, own in stale_work(home) for steps, scope in own]
    assert stale == [("cold", [last.name]), ("reference", [last.name])]
    monkeypatch.undo()
    registry_store.connect(home).delete_registered_model_alias("zebrafish-images-default", "champion")
    assert update_is_due(home, settings)


def test_the_nightly_job_finds_a_replaced_frame_that_a_plain_run_does_not_look_for(copied):
    frame = sorted((copied.home / "raw" / "cold").glob("*.tif"))[9]
    stamp = frame.stat()
    frame.write_bytes(bytes(stamp.st_size))
    os.utime(frame, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert "--rescan" in copied("run")
    assert build_automation(Home(copied.home)).resolve_job_def("reconcile").execute_in_process().success
    assert copied.value("SELECT path FROM problems") == str(frame)


def test_a_new_experiment_computes_itself_and_the_fits_while_a_client_is_connected(copied, tmp_path):
    # It shares a name with a registered folder, and must not take its place.
    folder = write_stack(tmp_path / "cold" / "it's A1.tif", tempo=1.2).parent
    runs = n_runs(copied)
    copied("sql", "SELECT 1")
    with duckdb.connect(copied.home / "devtempo.duckdb", read_only=True) as client:
        written = written_by(
            copied,
            "run",
            folder,
            "--set",
            "frame_interval_min=30",
            "--set",
            "temperature_c=31",
            "--set",
            "condition=warm",
        )
        assert client.execute("SELECT count(tempo) FROM tempo_slopes").fetchall() == [(6,)]
    (row,) = copied.rows("FROM tempo_slopes WHERE experiment LIKE 'cold-%'")
    assert (row["tempo"], row["delay_h"]) == (pytest.approx(1.2, abs=0.06), None)
    elsewhere = {pair for pair in written if pair[1] != row["experiment"]}
    assert elsewhere == {(table, "_all") for table in STUDY_TABLES}
    assert n_runs(copied) == runs + 3
    assert copied.value("SELECT ea_kj_mol FROM arrhenius_fits") == pytest.approx(58, abs=6)

    moved = folder.rename(tmp_path / "archived")
    assert written_by(copied, "run", moved) <= {("problems", row["experiment"])}
    copied("run", moved, "--set", "arrhenius_range_c=20 to 29")
    assert "between 20 and 29" in copied.value("SELECT withheld_reason FROM arrhenius_fits")
    copied("remove", row["experiment"])
    assert copied.value("SELECT list(DISTINCT experiment ORDER BY experiment) FROM arrhenius_points") == [
        "cold",
        "reference",
    ]


def test_editing_a_sheet_touches_no_image_and_genotypes_are_not_pooled(copied):
    (copied.home / "raw" / "cold" / "experiment.yaml").write_text("start_age_hpf: 3\ngenotype: mutant")
    assert "cold: from sheets on" in copied("status")
    tables = {table for table, _ in written_by(copied, "run")}
    assert tables == {
        "sheets",
        "embryos",
        "trajectories",
        "tempo_slopes",
        "growth_rates",
        "readouts",
        "stage_errors",
        "stage_times",
        *STUDY_TABLES,
    }
    assert copied.value("SELECT avg(delay_h) FROM tempo_slopes WHERE experiment = 'cold'") == pytest.approx(0, abs=0.4)
    assert copied.value("SELECT list(genotype ORDER BY genotype) FROM arrhenius_fits") == ["mutant", None]


def test_a_changed_reference_makes_a_model_that_waits_for_promotion(copied):
    stage = "SELECT avg(stage_hpf) FROM trajectories WHERE experiment = 'cold'"
    before = copied.value(stage)
    assert "devtempo promote 2" in copied("run", copied.home / "raw" / "Reference", "--set", "start_age_hpf=3")
    assert copied.value(stage) == before
    tables = {table for table, _ in written_by(copied, "promote", 2)}
    assert tables >= {"models", "model_embeddings", "trajectories", "tempo_slopes", "abnormalities", "arrhenius_fits"}
    assert not tables & {"raw_images", "segments", "crops", "embeddings", "embryos", "epochs"}
    assert copied.value(stage) == pytest.approx(before + 1, abs=0.05)


def test_ctrl_c_stops_the_whole_run_and_the_next_one_finishes_it(copied, tmp_path):
    folders = [write_stack(tmp_path / name / "a.tif", seed=seed).parent for name, seed in (("first", 5), ("second", 6))]
    command = [DEVTEMPO, "run", *folders, "--set", "frame_interval_min=30", "--home", copied.home]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        wait_for((copied.home / "ledger" / "first" / "segments.json").exists, step_s=0.02)
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 130
    assert copied.value("SELECT count(*) FROM segments WHERE experiment = 'second'") == 0
    (cached_field,) = copied.home.glob("ledger/first/segments/*.json")
    cached_at = cached_field.stat().st_mtime_ns
    copied("run")
    assert list(cached_field.parent.iterdir()) == [cached_field]
    assert cached_field.stat().st_mtime_ns == cached_at
    assert copied.value("SELECT count(tempo) FROM tempo_slopes") == 8


def test_a_deleted_table_file_or_model_is_made_again(copied):
    before = copied.frame("FROM tempo_slopes")
    shutil.rmtree(copied.home / "tables" / "embryos" / "cold")
    registry_store.connect(Home(copied.home)).delete_model_version("zebrafish-images-default", "1")
    copied("run")
    assert copied.value("SELECT count(*) FROM embryos") == 6
    pd.testing.assert_frame_equal(copied.frame("FROM tempo_slopes"), before.assign(model_version=2))


def test_a_champion_of_an_earlier_embedder_gives_way_to_one_of_several_runs(copied, tmp_path):
    client = registry_store.connect(Home(copied.home))
    row = json.loads(client.get_model_version("zebrafish-images-default", "1").tags["devtempo.row"])
    client.set_model_version_tag(
        "zebrafish-images-default", "1", "devtempo.row", json.dumps({**row, "embedder": "old"})
    )
    later = Well([Planted()] * 3, seed=7, start_age_hpf=12, span_h=14, interval_min=45, radius_px=48)
    copied("run", write_run(tmp_path / "later", later, 28.5, "reference: true\nstart_age_hpf: 12"))

    (champion,) = copied.rows("FROM models WHERE is_champion")
    assert (champion["version"], champion["first_age_hpf"], champion["last_age_hpf"]) == (2, 2, 26.25)
    assert "earlier devtempo" in copied("promote", 1, code=1)
    assert copied.value("SELECT avg(tempo) FROM tempo_slopes WHERE experiment = 'cold'") == pytest.approx(0.7, abs=0.04)
    by_run = copied.frame("FROM model_runs WHERE model_version = 2").set_index("experiment")["holdout_mae_h"]
    assert by_run.max() < 0.5
    staged = "SELECT experiment, avg(abs(stage_hpf - age_hpf)) AS mae_h FROM trajectories WHERE experiment != 'cold'"
    assert by_run.to_dict() == pytest.approx(dict(copied.frame(f"{staged} GROUP BY 1").to_numpy()))
