"""Celery workers, Redis and PostgreSQL, started by the same commands as the containers."""

import shutil
import subprocess
import time
from contextlib import ExitStack

import dagster as dg
import pytest
from dagster._core.execution.backfill import PartitionBackfill

from benchmarks import crashes
from benchmarks.harness import DEVTEMPO, wait_for
from devtempo_assets.assets.pipeline import JOBS
from devtempo_assets.graph import build_graph
from devtempo_assets.instance import open_instance
from devtempo_assets.settings import Home
from devtempo_assets.sheets.facility import Settings
from devtempo_assets.storage.experiments import register
from devtempo_assets.storage.home import lock
from tests.browser import finished_backfill
from tests.forked import ForkedCli
from tests.recordings import write_stack
from tests.servers import PASSWORD, cluster_servers

SETTINGS = """
cluster:
  broker: redis://:${{SECRET}}@127.0.0.1:{1}/0
  dagster_database: postgresql://devtempo:${{SECRET}}@127.0.0.1:{0}/dagster
  mlflow_database: postgresql://devtempo:${{SECRET}}@127.0.0.1:{0}/mlflow
  gpu_queue: true
  lost_after_s: 6
"""


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def test_a_backfill_that_loses_a_worker_gives_the_embedded_tables(finished, tmp_path, monkeypatch, installed, stack):
    embedded = ForkedCli(shutil.copytree(finished.home, tmp_path / "embedded"))
    write_stack(embedded.home / "raw" / "warm" / "a.tif", tempo=1.2)
    (embedded.home / "raw" / "warm" / "experiment.yaml").write_text("frame_interval_min: 30\ntemperature_c: 31")
    cli = ForkedCli(shutil.copytree(embedded.home, tmp_path / "shared"))
    embedded("run", embedded.home / "raw" / "warm")
    # Its own reference and model stay, so that the registry has something to bring along.
    shutil.rmtree(cli.home / "ledger" / "cold")
    register(home := Home(cli.home), cli.home / "raw" / "warm", {}, Settings(), has_moved=lambda *_: False)
    monkeypatch.setenv("SECRET", PASSWORD)
    monkeypatch.setenv("DEVTEMPO_DAGSTER_DATABASE", "")
    home.settings.write_text(SETTINGS.format(*stack.enter_context(cluster_servers())))
    assert "no worker serves" in cli("run", code=1)

    def start(name, *arguments):
        log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
        process = subprocess.Popen([DEVTEMPO, *arguments, "--home", cli.home], stdout=log, stderr=log)
        stack.callback(process.wait)
        stack.callback(crashes.kill, process)
        return process

    workers = {own.pid: own for own in (start("first", "worker"), start("second", "worker"))}
    instance = stack.enter_context(open_instance(home))
    keys, graph = [dg.AssetKey(step.name) for step in JOBS["read_experiment"]], build_graph(home).resolve_asset_graph()
    runs = ["cold", "reference", "warm"]
    instance.add_backfill(
        PartitionBackfill.from_asset_partitions(
            "all", graph, runs, keys, time.time(), {}, instance, False, None, None, None
        )
    )
    # Otherwise the sensor would do the same work beside the backfill.
    (held := lock(home, "run")).acquire()
    daemon = start("daemon", "up", "--only=daemon")

    def takers(step):
        """The workers that began it."""
        runs = instance.get_runs(dg.RunsFilter(tags={"dagster/partition": "cold"}))
        events = [own.dagster_event for run in runs for own in instance.all_logs(run.run_id) if own.step_key == step]
        notes = [own.event_specific_data.metadata for own in events if own and own.is_engine_event]
        return [int(own["Celery worker"].value.partition("@")[0]) for own in notes if "Celery worker" in own]

    (victim,) = wait_for(lambda: takers("embeddings"), step_s=0.05)
    crashes.kill(workers[victim])
    assert finished_backfill(instance) == "COMPLETED_SUCCESS"
    assert takers("embeddings") == [victim, *workers.keys() - {victim}]
    crashes.kill(daemon)
    held.release()
    cli("run")
    assert len(takers("trajectories")) == 1
    assert crashes.differing(cli.home, crashes.tables(embedded.home)) == []

    assert "PostgreSQL, Redis and the workers answer" in cli("doctor")
    cli("backup", tmp_path / "backup.zip")
    assert not [path for path in tmp_path.glob("*.log") if PASSWORD in path.read_text()]
    (restored := ForkedCli(tmp_path / "restored"))("restore", tmp_path / "backup.zip")
    assert "already up to date" in restored("run")
    assert restored.rows("FROM tempo_slopes ORDER BY ALL") == embedded.rows("FROM tempo_slopes ORDER BY ALL")
    home.settings.write_text("")
    assert "models are in PostgreSQL" in cli("run", code=1)
