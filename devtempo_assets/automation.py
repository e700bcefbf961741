"""The sensor, the nightly schedule and the failure alarm. The first two start the same update as `devtempo run`."""

import math
import time
from collections.abc import Collection
from pathlib import Path

import dagster as dg
from tzlocal import get_localzone_name

from devtempo_assets.notify import post, report_new_trouble
from devtempo_assets.settings import Home
from devtempo_assets.sheets.facility import Settings, read_settings
from devtempo_assets.storage.experiments import experiments_by_folder
from devtempo_assets.storage.home import lock, lock_is_held, open_home
from devtempo_assets.update import update, update_is_due
from devtempo_assets.watch.intake import taking_in
from devtempo_assets.watch.state import load_seen
from devtempo_assets.watch.tick import is_arriving, look
from devtempo_models.errors import DevtempoError

TICK_S = 10
_RETRY_AFTER_S = 600
_START_S = 300
# The sensor offers unfinished work again by itself.
_NO_RETRIES = {"dagster/max_retries": "0"}
# These jobs wait for steps, so on a worker they could take the place that those need.
_HERE = dg.in_process_executor


class Sightings(dg.Config):
    changed_at: dict[str, float] = {}  # noqa: RUF012


def build_automation(home: Home) -> dg.Definitions:
    @dg.op
    def take_in(context: dg.OpExecutionContext, config: Sightings) -> None:
        settings = read_settings(open_home(home))
        sightings = {Path(folder): moment for folder, moment in config.changed_at.items()}
        with lock(home, "ingest"), taking_in(home, settings, sightings, time.time()) as look_at:
            _update(context, home, settings, look_at)

    @dg.op
    def look_at_everything(context: dg.OpExecutionContext) -> None:
        settings = read_settings(open_home(home))
        look_at = [
            known.id for folder, known in experiments_by_folder(home).items() if not is_arriving(home, settings, folder)
        ]
        _update(context, home, settings, look_at)

    @dg.job(
        executor_def=_HERE,
        tags=_NO_RETRIES,
        description="Registers settled runs that are whole, and brings the home up to date.",
    )
    def ingest() -> None:
        take_in()

    @dg.job(
        executor_def=_HERE, description="Looks through every experiment's files again, and brings the home up to date."
    )
    def reconcile() -> None:
        look_at_everything()

    @dg.sensor(
        job=ingest,
        minimum_interval_seconds=TICK_S,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Starts `ingest` when a run has settled, or a sheet, a champion or an algorithm has changed.",
    )
    def watched_folders(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        settings = read_settings(open_home(home))
        tick = look(home, settings, time.time(), context.cursor or "")
        context.update_cursor(tick.cursor)
        if busy := _why_not_now(context.instance, home, ingest.name):
            return dg.SkipReason(busy)
        if not tick.due and not update_is_due(home, settings):
            return dg.SkipReason("\n".join(map(str, tick.offline[:5])) or "Nothing new has settled.")
        sightings = Sightings(changed_at={str(folder): load_seen(home, folder).changed_at for folder in tick.due})
        return dg.RunRequest(run_config=dg.RunConfig({take_in.name: sightings}))

    @dg.run_failure_sensor(minimum_interval_seconds=TICK_S, default_status=dg.DefaultSensorStatus.RUNNING)
    def failed_runs(context: dg.RunFailureSensorContext) -> None:
        """Posts to the webhook in settings.yaml, if there is one."""
        run = context.dagster_run
        errors = [getattr(event.event_specific_data, "error", None) for event in context.get_step_failure_events()]
        cause = next(((error.cause or error).message for error in errors if error), context.failure_event.message)
        text = f"run {run.run_id[:8]} of {run.job_name} failed. {cause}".strip()
        post(read_settings(home), "run_failed", text, run_id=run.run_id, job=run.job_name)

    at = read_settings(home).nightly_at
    nightly = dg.ScheduleDefinition(
        name="nightly",
        job=reconcile,
        cron_schedule=f"{at.minute} {at.hour} * * *",
        execution_timezone=get_localzone_name() or "UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return dg.Definitions(jobs=[ingest, reconcile], sensors=[watched_folders, failed_runs], schedules=[nightly])


def _update(context: dg.OpExecutionContext, home: Home, settings: Settings, look_at: Collection[str]) -> None:
    n_runs, broken = update(home, settings, look_at)
    context.add_output_metadata({"looked_at": len(look_at), "runs_launched": n_runs})
    if broken:
        context.log.error(f"A step broke down in {', '.join(broken)}. Its own run has the details.")
    try:
        report_new_trouble(home, settings)
    except DevtempoError as error:
        context.log.warning(str(error))


def _why_not_now(instance: dg.DagsterInstance, home: Home, job: str) -> str | None:
    last = next(iter(instance.get_run_records(dg.RunsFilter(job_name=job), limit=1)), None)
    # Dagster does not notice a run that died together with the server that started it.
    is_overdue = last and not last.dagster_run.is_finished and time.time() > (last.start_time or math.inf) + _START_S
    if last and is_overdue and not lock_is_held(home, "ingest"):
        instance.report_run_failed(last.dagster_run, "Its process ended before it did.")
    if lock_is_held(home, "run") or (last and not last.dagster_run.is_finished):
        return "Another run is under way."
    # A run that was killed is taken up again at once. One that raised, as on a full disk, would only raise again.
    if last and last.dagster_run.is_failure_or_canceled and time.time() < (last.end_time or 0) + _RETRY_AFTER_S:
        was_cancelled = last.dagster_run.status == dg.DagsterRunStatus.CANCELED
        if was_cancelled or last.dagster_run.tags.get("dagster/failure_reason") == "STEP_FAILURE":
            return f"The last run did not finish. The next starts {_RETRY_AFTER_S // 60} minutes after it."
    return None
