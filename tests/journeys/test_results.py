"""What a finished home holds, seen through SQL, Dagster and MLflow."""

import json
import subprocess
import sys

import dagster as dg
import pytest

from benchmarks.harness import Cli
from devtempo_assets.assets.pipeline import JOBS
from devtempo_assets.settings import Home
from devtempo_assets.storage import registry_store


def test_planted_tempo_delay_and_death_are_recovered(finished):
    cold = finished.frame("FROM tempo_slopes WHERE experiment = 'cold'")
    assert cold["tempo"].tolist() == pytest.approx([0.7, 0.7], abs=0.04)
    assert cold["delay_h"].tolist() == pytest.approx([2, 2], abs=0.4)
    assert (cold["m_anchor"] < cold["tempo"] - 0.1).all()
    assert finished.value("SELECT list(death_elapsed_h) FROM embryos WHERE death_elapsed_h IS NOT NULL") == [10]
    assert finished.value("SELECT list(temperature_c ORDER BY experiment) FROM experiments") == [24, 28.5]


def test_the_dead_embryo_stays_but_its_dead_frames_are_not_staged(finished):
    frames = finished.frame("FROM trajectories JOIN embryos USING (embryo_id) WHERE death_elapsed_h IS NOT NULL")
    assert len(frames) == 33
    assert (frames["stage_hpf"].isna() == (frames["elapsed_h"] >= 10)).all()
    assert not frames["in_sample"].any()
    assert frames.loc[frames["age_hpf"] == 7, "stage_name"].tolist() == ["shield"]


def test_two_temperatures_give_a_reason_and_no_number(finished):
    (fit,) = finished.rows("FROM arrhenius_fits")
    assert (fit["ea_kj_mol"], fit["n_embryos"], fit["n_dead"]) == (None, 6, 1)
    assert "Too few temperatures (24.0, 28.5 °C)" in fit["withheld_reason"]


def test_every_table_and_column_has_a_comment(finished):
    for listing in ("duckdb_views()", "duckdb_columns()"):
        comments = finished.value(f"SELECT list(comment) FROM {listing} WHERE NOT internal")
        assert len(comments) > 10
        assert all(comments)


def test_the_model_is_registered_with_its_evidence(finished):
    client = registry_store.connect(Home(finished.home))
    champion = client.get_model_version_by_alias("zebrafish-images-default", "champion")
    run = client.get_run(champion.run_id)
    assert run.data.params["method"] == "atlas"
    staged = "SELECT avg(abs(stage_hpf - age_hpf)) FROM trajectories WHERE experiment = 'reference'"
    assert run.data.metrics["holdout_mae_h"] == pytest.approx(finished.value(staged))
    with open(client.download_artifacts(champion.run_id, "model/training_embryos.json")) as file:
        trained_on = json.load(file)["fit_of"]
    assert sorted(trained_on) == finished.value(
        "SELECT list(embryo_id ORDER BY embryo_id) FROM embryos WHERE reference"
    )


def test_dagster_has_row_counts_and_pictures(finished):
    with dg.DagsterInstance.from_config(str(finished.home / "dagster")) as instance:
        events = instance.get_latest_materialization_events(
            [dg.AssetKey(step.name) for steps in JOBS.values() for step in steps]
        )
    metadata = {key.path[0]: event.asset_materialization.metadata for key, event in events.items()}
    assert metadata["segments"]["dagster/partition_row_count"].value == 4 * 33
    assert metadata["models"]["dagster/row_count"].value == 1
    assert "data:image/jpeg" in metadata["segments"]["contact_sheet"].value
    assert "data:image/png" in metadata["trajectories"]["trajectory_plot"].value


def test_sql_only_reads_and_keeps_text_as_text(finished, tmp_path):
    for statement in ("DROP VIEW embryos", f"COPY embryos TO '{tmp_path}/out.csv'", "SELECT 1; SELECT 2"):
        assert "only reads" in finished("sql", statement, code=1)
    assert not (tmp_path / "out.csv").exists()
    assert "nonsense" in finished("sql", "FROM nonsense", code=1)
    assert "tempo_slopes" in finished("sql", "SHOW TABLES")
    assert finished("sql", "SELECT '=1+1' a, -2 b, '[red]' c", "--format", "csv") == "a,b,c\n'=1+1,-2,[red]\n"
    assert finished.rows("SELECT 'nan'::double a, 1.5 a") == [{"a": None, "a_1": 1.5}]


def test_a_home_that_is_missing_or_newer_is_refused_untouched(cli):
    assert "no devtempo home" in cli("status", code=1)
    assert not cli.home.exists()
    assert "cannot contain" in Cli(cli.home / "why?")("demo", code=1)
    cli.home.mkdir()
    (cli.home / "devtempo.json").write_text('{"format_version": 99}')
    assert "Upgrade devtempo" in cli("run", cli.home, code=1)
    assert [path.name for path in cli.home.iterdir()] == ["devtempo.json"]


def test_help_imports_nothing_heavy():
    script = "import sys, devtempo_assets.cli.main; print({'numpy', 'dagster', 'duckdb'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_table_of_rates_is_fitted_for_each_group(cli, tmp_path):
    rows = [f"{name};{t};{q10 ** (t / 10)}" for name, q10 in (("AB", 2), ("TL", 3)) for t in (22, 25, 28)]
    (tmp_path / "rates.csv").write_text("\n".join(["Strain;Temp (C);Rate", *rows]))
    fits = json.loads(cli("arrhenius", tmp_path / "rates.csv", "--format", "json"))
    assert {fit["genotype"]: fit["q10"] for fit in fits} == pytest.approx({"AB": 2, "TL": 3})
