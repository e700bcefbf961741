"""The asset graph: one Dagster asset for each Step."""

import warnings
from collections.abc import Mapping
from typing import Any

import dagster as dg

from devtempo_assets.assets.pipeline import JOBS
from devtempo_assets.assets.runner import run_step
from devtempo_assets.assets.step import Scope, Step, Verdict
from devtempo_assets.reports.drawing import markdown
from devtempo_assets.settings import Home, turn_off_telemetry
from devtempo_assets.sheets.facility import Cluster
from devtempo_assets.storage.catalogue import publish
from devtempo_assets.storage.databases import cluster_of
from devtempo_assets.storage.home import open_home
from devtempo_assets.storage.ledger import WHOLE_HOME, Entry, Ledger
from devtempo_assets.tables import FIGURES
from devtempo_assets.tables.declaration import Table
from devtempo_models.errors import DevtempoError
from devtempo_models.learning.workshop import Progress, no_progress

EXPERIMENTS = dg.DynamicPartitionsDefinition(name="experiment")
_NO_PROBLEMS = "no_problems"
_MAX_PROBLEMS_SHOWN, _MAX_FIGURES_SHOWN = 5, 4
FROM_CLI = "devtempo/cli"


def build_graph(home: Home, progress: Progress = no_progress, *, look: bool = True) -> dg.Definitions:
    """Materialising an experiment by hand names it, so by default its raw folder is looked through again."""
    turn_off_telemetry()
    cluster = cluster_of(home)
    return dg.Definitions(
        assets=[_asset(step, home, progress, look, cluster) for steps in JOBS.values() for step in steps],
        jobs=[dg.define_asset_job(job, [step.name for step in steps]) for job, steps in JOBS.items()],
        executor=_executor(cluster),
    )


def _executor(cluster: Cluster | None) -> dg.ExecutorDefinition:
    if cluster is None:
        # A process for each step would spend most of its time on imports.
        return dg.in_process_executor
    from devtempo_assets.cluster import executor

    return executor(cluster)


def network_tags(cluster: Cluster | None) -> dict[str, str]:
    return {"dagster-celery/queue": "gpu"} if cluster and cluster.gpu_queue else {}


def _asset(step: Step, home: Home, progress: Progress, look: bool, cluster: Cluster | None) -> dg.AssetsDefinition:
    partitions = EXPERIMENTS if step.per_experiment else None
    check_docs = {check.__name__: check.__doc__ for check in step.checks}
    check_docs |= {_NO_PROBLEMS: "Nothing was set aside."} if step.sets_aside else {}
    with warnings.catch_warnings():
        # Without partitions on the checks, one experiment's pass would hide another's failure.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        checks = [
            dg.AssetCheckSpec(name, asset=step.name, description=doc, partitions_def=partitions)
            for name, doc in check_docs.items()
        ]

    @dg.asset(
        name=step.name,
        description=" ".join([step.table.doc, *(f"Also writes `{table.name}`." for table in step.side_tables)]),
        deps=[upstream.name for upstream in step.after],
        partitions_def=partitions,
        code_version=step.code_version,
        group_name="devtempo",
        kinds={"parquet"},
        metadata={"dagster/column_schema": _schema(step.table), "dagster/table_name": step.name},
        check_specs=checks,
        op_tags=network_tags(cluster) if step.runs_a_network else None,
    )
    def materialise(context: dg.AssetExecutionContext) -> dg.MaterializeResult:  # type: ignore[type-arg]
        ledger = Ledger(open_home(home, create=True))
        scope = Scope(ledger, context.partition_key if step.per_experiment else WHOLE_HOME, look)
        try:
            outcome = run_step(step, scope, progress)
        except DevtempoError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        finally:
            # An update publishes by itself, since a catalogue takes longer than most steps.
            if FROM_CLI not in context.run.tags:
                publish(home)
        return dg.MaterializeResult(
            data_version=dg.DataVersion(outcome.entry.version),
            metadata={"parts_computed": outcome.n_computed, **_metadata(step, scope, outcome.entry)},
            check_results=[
                *([_result(_NO_PROBLEMS, _no_problems(outcome.entry))] if step.sets_aside else []),
                *(_result(name, verdict) for name, verdict in outcome.verdicts.items()),
            ],
        )

    return materialise


def _schema(table: Table) -> dg.TableSchema:
    return dg.TableSchema(
        [
            dg.TableColumn(column.name, column.sql_type, column.doc, dg.TableColumnConstraints(column.nullable))
            for column in table.columns
        ]
    )


def _metadata(step: Step, scope: Scope, entry: Entry) -> Mapping[str, Any]:
    n_rows = entry.n_rows(step.table)
    found = dict(step.metadata(scope)) if step.metadata and n_rows else {}
    if drawn := [part for part in entry.parts if FIGURES.name in part.files][:_MAX_FIGURES_SHOWN]:
        for _, name, image in scope.ledger.read(FIGURES, drawn)[:_MAX_FIGURES_SHOWN].itertuples(index=False):
            found[name] = markdown(name.rpartition(".")[2], image)
    return {
        "dagster/partition_row_count" if step.per_experiment else "dagster/row_count": n_rows,
        **({"waiting": entry.waiting} if entry.waiting else {}),
        **{key: dg.MetadataValue.md(v) if isinstance(v, str) and v[:2] == "![" else v for key, v in found.items()},
    }


def _no_problems(entry: Entry) -> Verdict:
    lines = [f"{problem.path}: {problem.reason}" for problem in entry.problems[:_MAX_PROBLEMS_SHOWN]]
    return Verdict(not lines, "\n".join(lines) or "Nothing was set aside.")


def _result(name: str, verdict: Verdict) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(check_name=name, passed=verdict.passed, metadata={"detail": verdict.detail})
