"""The home's Dagster instance, which the CLI and the UI share."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from joblib.externals.loky import ProcessPoolExecutor

from devtempo_assets.assets.step import Scope
from devtempo_assets.graph import EXPERIMENTS, FROM_CLI, build_graph
from devtempo_assets.settings import Home, announce_database
from devtempo_assets.sheets.facility import Cluster
from devtempo_assets.storage.databases import cluster_of, cursor_on
from devtempo_assets.storage.experiments import experiment_ids
from devtempo_assets.storage.home import lock, write_whole
from devtempo_assets.storage.ledger import WHOLE_HOME
from devtempo_assets.storage.migrations import migrate_databases
from devtempo_models.learning.workshop import Progress, no_progress

_CONFIG = Path(__file__).parent / "dagster.yaml"
_UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]


def open_instance(home: Home) -> dg.DagsterInstance:
    """Create it on first use, and give it a partition for each experiment."""
    migrate_databases(home)
    with lock(home, "dagster"):
        config = home.dagster / "dagster.yaml"
        if not home.dagster.exists():
            _create(home)
        if not config.exists():
            write_whole(config, _CONFIG.read_bytes())
        if cluster := cluster_of(home):
            config = _with_postgres(home, config, cluster)
        instance = _open(config.parent, config)
        name, wanted = str(EXPERIMENTS.name), experiment_ids(home)
        instance.add_dynamic_partitions(name, wanted)
        for gone in set(instance.get_dynamic_partitions(name)) - set(wanted):
            instance.delete_dynamic_partition(name, gone)
    return instance


def _with_postgres(home: Home, config: Path, cluster: Cluster) -> Path:
    """The home's configuration, with the cluster's database and number of runs."""
    with cursor_on(cluster.dagster_database):
        chosen = yaml.safe_load(config.read_bytes()) or {}
    chosen["storage"] = {"postgres": {"postgres_url": announce_database(cluster.dagster_database)}}
    chosen.setdefault("concurrency", {}).setdefault("runs", {})["max_concurrent_runs"] = cluster.runs
    write_whole(path := home.dagster / "cluster" / config.name, yaml.safe_dump(chosen).encode())
    return path


def _open(folder: Path, config: Path) -> dg.DagsterInstance:
    chosen = yaml.safe_load(config.read_bytes()) or {}
    if not chosen.keys() & {"storage", "event_log_storage"}:
        place = {"base_dir": str(folder / "history" / "runs")}
        chosen["event_log_storage"] = {"module": "devtempo_assets.event_log", "class": "OpenEventLog", "config": place}
    # Dagster takes the file's path for a glob pattern, and would miss it in a home called "run [1]".
    return dg.DagsterInstance.local_temp(str(folder), overrides=chosen)


def _create(home: Home) -> None:
    """Aside, because Dagster takes a database that was killed halfway through its tables for a finished one."""
    scratch = home.root / ".dagster.tmp"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    with _open(scratch, _CONFIG) as instance:
        # Each store is made when it is first used.
        _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
    scratch.replace(home.dagster)


def fail_dead_runs(instance: dg.DagsterInstance, *, from_cli: bool) -> None:
    """A killed run stays "started" and blocks the queue. Call this holding the lock that such runs hold."""
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNDER_WAY)):
        if (FROM_CLI in run.tags) == from_cli:
            instance.report_run_failed(run, "Its process ended before it did.")


def job_of(root: str, job: str, look: bool, progress: Progress = no_progress) -> dg.JobDefinition:
    return build_graph(Home(Path(root)), progress, look=look).resolve_job_def(job)


def launch_side_by_side(runs: list[tuple[str, list[str], Scope]], most: int) -> Iterator[bool]:
    """Each in a process of its own: on threads, Dagster's runs deadlock as they set up their logs."""
    pool = ProcessPoolExecutor(min(most, len(runs)))
    try:
        yield from pool.map(_launch_alone, *zip(*runs, strict=True))
    finally:
        pool.shutdown(kill_workers=True)


def _launch_alone(job: str, steps: list[str], scope: Scope) -> bool:
    with open_instance(scope.ledger.home) as instance:
        return launch(instance, job, steps, scope, no_progress)


def launch(instance: dg.DagsterInstance, job: str, steps: list[str], scope: Scope, progress: Progress) -> bool:
    """Run steps of a job on the record, here or on the cluster. Returns whether all of them ran."""
    home = scope.ledger.home
    options: dict[str, Any] = {
        "instance": instance,
        "asset_selection": list(map(dg.AssetKey, steps)),
        "run_config": {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        "tags": {FROM_CLI: "true", "dagster/max_retries": "0"},
        "raise_on_error": False,
    }
    partition = None if scope.partition == WHOLE_HOME else scope.partition
    result: dg.ExecuteInProcessResult | dg.JobExecutionResult
    if cluster_of(home):
        options["tags"] |= {"dagster/partition": partition} if partition else {}
        # Workers import from this folder, which has no code in it.
        named = {"root": str(home.root), "job": job, "look": scope.look}
        recipe = dg.build_reconstructable_job(__name__, job_of.__name__, None, named, str(home.dagster))
        result = dg.execute_job(recipe, **options)
    else:
        result = job_of(str(home.root), job, scope.look, progress).execute_in_process(
            partition_key=partition, **options
        )
    # Dagster turns Ctrl-C into a failed run, after which the next experiment would start.
    errors = (getattr(event.event_specific_data, "error", None) for event in result.all_events)
    if any(error and "Interrupt" in (error.cls_name or "") for error in errors):
        raise KeyboardInterrupt
    return result.success
