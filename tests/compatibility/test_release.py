"""A home that a release wrote must open whole, and every name that the release documented must still exist.

These tests use only documented interfaces, so a refactoring must pass them unchanged. `write_fixtures.py` wrote the
home and the snapshots with the release itself.
"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import dagster as dg
import pytest
from mlflow import MlflowClient

FIXTURE_DIRECTORIES = sorted(path.parent for path in Path(__file__).parent.glob("*/home.tar.xz"))
# What needs raw images, a network or a person to make again.
PRIMARY_TABLES = ("crops", "detectors", "embeddings", "exclusions", "model_runs", "models", "point_clouds", "segments")


@pytest.fixture(params=FIXTURE_DIRECTORIES, ids=lambda directory: directory.name)
def fixture_directory(request):
    return request.param


@pytest.fixture
def home(fixture_directory, tmp_path):
    with tarfile.open(fixture_directory / "home.tar.xz") as archive:
        archive.extractall(tmp_path / "home")
    return tmp_path / "home"


@pytest.fixture
def observe(fixture_directory, home):
    """Return a function that gives the release's snapshot of a subject, and the current observation of it."""

    def observe_subject(subject):
        command = [sys.executable, Path(__file__).with_name("observe.py"), subject, home]
        output = subprocess.check_output(command, input=(fixture_directory / "names.json").read_bytes())
        return json.loads((fixture_directory / f"{subject}.json").read_bytes()), json.loads(output)

    return observe_subject


def build_command(home, *arguments):
    return [Path(sys.executable).with_name("devtempo"), *arguments, "--home", home]


def run_command(home, *arguments, exit_codes=(0,)):
    result = subprocess.run(build_command(home, *arguments), capture_output=True, text=True, check=False)
    assert result.returncode in exit_codes, result.stdout + result.stderr
    return result.stdout


def query_rows(home, sql):
    return json.loads(run_command(home, "sql", sql, "--format=json"))


def list_expensive_outputs(home):
    """Decoding, embedding and training each write one of these files, even if their result is unchanged."""
    patterns = [f"ledger/*/{step}/*" for step in ("segments", "point_clouds", "embeddings")] + ["mlflow/artifacts/*"]
    return {path: path.stat().st_mtime_ns for pattern in patterns for path in home.glob(pattern)}


def test_the_home_opens_with_identical_rows_and_run_decodes_and_trains_nothing(home, observe):
    expected, actual = observe("rows")
    assert actual == expected

    outputs = list_expensive_outputs(home)
    assert {path.parent.name for path in outputs} == {"segments", "point_clouds", "embeddings", "artifacts"}
    tempo_query = "SELECT tempo FROM tempo_slopes JOIN embryos USING (embryo_id) WHERE NOT excluded ORDER BY embryo_id"
    tempos = [row["tempo"] for row in query_rows(home, tempo_query)]
    run_command(home, "run", "--rescan")
    assert list_expensive_outputs(home) == outputs
    _, actual = observe("rows")
    assert [table for table in PRIMARY_TABLES if actual[table] != expected[table]] == []
    assert [row["tempo"] for row in query_rows(home, tempo_query)] == pytest.approx(tempos, rel=0.01)
    assert "FAILED" not in run_command(home, "doctor")


def test_results_outlast_an_upgrade_while_the_raw_files_are_archived(home, observe):
    query = "SELECT embryo_id FROM tempo_slopes WHERE tempo IS NOT NULL ORDER BY 1"
    embryo_ids = query_rows(home, query)
    shutil.rmtree(home / "raw")
    run_command(home, "run", exit_codes=(1,))
    expected, actual = observe("rows")
    assert [table for table in PRIMARY_TABLES if actual[table] != expected[table]] == []
    assert query_rows(home, query) == embryo_ids


def test_every_documented_name_still_exists(observe):
    expected, actual = observe("names")
    missing = {group: sorted(set(names) - set(actual.get(group, ()))) for group, names in expected.items()}
    assert {group: names for group, names in missing.items() if names} == {}


def test_every_stored_model_computes_what_it_did(home, observe):
    expected, actual = observe("staging")
    assert actual.keys() == expected.keys()
    for model, results in expected.items():
        assert actual[model]["embeddings"] == pytest.approx(results["embeddings"], rel=1e-3, abs=1e-3), model
        assert actual[model]["stages_hpf"] == pytest.approx(results["stages_hpf"], abs=0.05), model

    # Its weights are periodic, so it finds no embryo. It gets that far only if every tensor has its name and shape.
    output = run_command(home, "run", home / "raw" / "removed", "--set=detector=round", exit_codes=(1,))
    assert "no embryo was found" in output


def test_an_interrupted_training_resumes_from_its_checkpoint(home):
    (run_id,) = (json.loads(path.read_bytes()) for path in home.glob("training/*/run.json"))
    (model,) = query_rows(home, "SELECT settings FROM models WHERE method = 'etf'")
    settings = json.loads(model["settings"]) | {"epochs": 12, "clip_interval_min": None}
    run_command(home, "train", "--method=etf", *(f"--set={k}={v}" for k, v in settings.items() if v is not None))
    losses = MlflowClient(f"sqlite:///{home}/mlflow/mlflow.db").get_metric_history(run_id, "etf/loss")
    steps = [loss.step for loss in losses]
    assert (steps.count(0), max(steps)) == (1, 11)


def test_decisions_and_delivered_reports_carry_over(home):
    page = (home / "shared-report" / "cold" / "cold" / "index.html").read_text()
    # The browser keeps a pending mark under this id and code.
    mark = "@".join(re.search(r'"id":"(cold_A01-PO01_e01)","code":"(\w+)"', page).groups())
    run_command(home, "exclude", mark, "--reason=pending mark")
    run_command(home, "run", home / "raw" / "removed")
    excluded = query_rows(home, "SELECT embryo_id FROM embryos WHERE excluded ORDER BY 1")
    assert [row["embryo_id"] for row in excluded] == ["cold_A01-PO01_e01", "plate_A01-PO01_e03", "removed_A01-PO01_e01"]
    run_command(home, "report", "--study=cold", "--out", home / "shared-report")
    assert "pending mark" in (home / "shared-report" / "cold" / "cold" / "index.html").read_text()


def test_the_sensor_keeps_its_state_and_history(home):
    status = run_command(home, "status")
    assert re.search(r"incomplete\S*: held back", status)
    assert f"{home / 'share' / 'cold'}:" not in status

    run_command(home, "run")
    code = (
        "import dagster as dg; from devtempo_assets.definitions import defs; "
        "context = dg.build_sensor_context(instance=dg.DagsterInstance.get()); "
        "print(len(defs.resolve_sensor_def('watched_folders').evaluate_tick(context).run_requests))"
    )
    environment = {"DEVTEMPO_HOME": home, "DAGSTER_HOME": home / "dagster"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == "0"
    with dg.DagsterInstance.from_config(str(home / "dagster")) as instance:
        assert any(run.is_success for run in instance.get_runs(dg.RunsFilter(job_name="ingest")))
        states = {state.instigator_name: state for state in instance.all_instigator_state()}
        assert states["watched_folders"].instigator_data.cursor
