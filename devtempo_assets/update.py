"""Bring a home up to date, launching only the steps that would change something."""

import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path

from devtempo_assets.assets.models import mirrors_registry
from devtempo_assets.assets.pipeline import JOBS
from devtempo_assets.assets.raw_images import names_changed
from devtempo_assets.assets.runner import is_stale
from devtempo_assets.assets.sheets import all_values, sheets
from devtempo_assets.assets.status import record_status
from devtempo_assets.assets.step import Scope, Step
from devtempo_assets.settings import Home
from devtempo_assets.sheets.facility import Cluster, Settings
from devtempo_assets.storage.catalogue import publish
from devtempo_assets.storage.experiments import experiment_ids, follow_settings, load_experiment
from devtempo_assets.storage.home import digest, lock, naming_a_full_disk, read_json, require_space, write_json
from devtempo_assets.storage.ledger import WHOLE_HOME, Ledger
from devtempo_assets.storage.migrations import migrate_databases
from devtempo_assets.storage.mounts import sharing_fault
from devtempo_assets.storage.stamps import Stamps
from devtempo_models.errors import InputError
from devtempo_models.learning.workshop import Progress, no_progress

# During a long update, SQL gets what is finished this often.
_PUBLISH_EVERY_S = 60


def stale_work(home: Home, look_at: Collection[str] = ()) -> Iterator[tuple[str, list[tuple[list[Step], Scope]]]]:
    """Each job with work to do: its partitions, each from its first stale step on.

    Sheets are read for every experiment, but raw files only for those in `look_at`.
    It is lazy, so that each job is judged only after the caller has run the ones before it.
    """
    # Another process can register an experiment meanwhile. Its own update processes that one, from the first job on.
    ledger, stamps, experiments = Ledger(home), Stamps(home), experiment_ids(home)
    for job, steps in JOBS.items():
        found = []
        for partition in experiments if steps[0].per_experiment else [WHOLE_HOME]:
            scope = Scope(ledger, partition, look=partition in look_at)
            if (scope.look or not stamps.is_current(partition)) and (stale := _from_first_stale(steps, scope)):
                found.append((stale, scope))
        if found:
            yield job, found
            stamps = Stamps(home)


def _from_first_stale(steps: tuple[Step, ...], scope: Scope) -> list[Step]:
    return next((list(steps[index:]) for index, step in enumerate(steps) if is_stale(step, scope)), [])


def with_other_names(home: Home) -> list[str]:
    """Experiments whose own folder has gained or lost an image or a subfolder."""
    ledger, stamps = Ledger(home), Stamps(home)
    doubtful = (load_experiment(home, name) for name in experiment_ids(home) if not stamps.is_current(name))
    return [own.id for own in doubtful if names_changed(ledger, own)]


def update(
    home: Home, settings: Settings, look_at: Collection[str] = (), progress: Progress = no_progress
) -> tuple[int, list[str]]:
    """Returns the number of Dagster runs launched, and the partitions in which one broke down."""
    with naming_a_full_disk(home), lock(home, "run"):
        migrate_databases(home)
        # A run that is killed leaves its successor the folders that it was to look at.
        look_at = {*look_at, *(read_json(_state_path(home)) or {}).get("look_at", ())}
        write_json(_state_path(home), {"look_at": sorted(look_at)})
        follow_settings(home, settings)
        recipe = _recipe(settings)
        outcome = _run_stale(home, settings, look_at, progress)
        _finish(home)
        write_json(_state_path(home), {"finished_with": recipe})
        return outcome


def _run_stale(home: Home, settings: Settings, look_at: Collection[str], progress: Progress) -> tuple[int, list[str]]:
    n_runs, published_at = 0, time.monotonic()
    broken: list[str] = []
    with ExitStack() as stack:
        for job, stale in stale_work(home, look_at):
            require_space(home)
            # Importing Dagster takes longer than finding that there is nothing to do.
            from devtempo_assets.instance import fail_dead_runs, launch, launch_side_by_side, open_instance

            if not n_runs:
                instance = stack.enter_context(open_instance(home))
                fail_dead_runs(instance, from_cli=True)
                if settings.cluster:
                    _require_workers(home, settings.cluster)
            stale = [(steps, own) for steps, own in stale if own.partition == WHOLE_HOME or own.partition not in broken]
            n_runs += len(stale)
            runs = [(job, [step.name for step in steps], scope) for steps, scope in stale]
            if settings.cluster and len(runs) > 1:
                outcomes = launch_side_by_side(runs, settings.cluster.runs)
            else:
                outcomes = (launch(instance, *run, progress) for run in runs)
            for (_, scope), went_through in zip(stale, outcomes, strict=True):
                require_space(home)
                if not went_through:
                    broken.append(scope.partition)
                if time.monotonic() > published_at + _PUBLISH_EVERY_S:
                    publish(home)
                    published_at = time.monotonic()
    return n_runs, broken


def _require_workers(home: Home, cluster: Cluster) -> None:
    from devtempo_assets.cluster import unserved_queues

    if fault := sharing_fault(home):
        raise InputError(fault, home.root)
    if unserved := unserved_queues(cluster):
        raise InputError(f"no worker serves the queue `{unserved[0]}`. Start `devtempo worker`, and run again.")


def _finish(home: Home) -> None:
    ledger, stamps, partitions = Ledger(home), Stamps(home), [*experiment_ids(home), WHOLE_HOME]
    if not (changed := [partition for partition in partitions if not stamps.is_current(partition)]):
        return
    # A run that was killed may have stored a result without announcing it.
    for partition in changed:
        with lock(home, f"partition-{partition}"):
            record_status(Scope(ledger, partition))
    publish(home)
    # Each stamp is taken before its plans are made, so that it cannot cover a change that they missed.
    stamps = Stamps(home)
    stamps.of(WHOLE_HOME)
    stamps.store([own for own in partitions if stamps.is_current(own) or _is_at_rest(Scope(ledger, own))])


def _is_at_rest(scope: Scope) -> bool:
    is_run = scope.partition != WHOLE_HOME
    # Files of boxes can lie anywhere, and no stamp covers them.
    if is_run and (
        any(values.get("boxes") for values in all_values(scope.output(sheets).facts))
        or names_changed(scope.ledger, load_experiment(scope.ledger.home, scope.partition))
    ):
        return False
    return not any(_from_first_stale(steps, scope) for steps in JOBS.values() if steps[0].per_experiment == is_run)


def update_is_due(home: Home, settings: Settings) -> bool:
    """Whether the last one was cut short, or since then an algorithm, a champion or a share has changed."""
    finished_with = (read_json(_state_path(home)) or {}).get("finished_with")
    return bool(experiment_ids(home)) and (finished_with != _recipe(settings) or not mirrors_registry(Ledger(home)))


def _recipe(settings: Settings) -> str:
    versions = {step.name: step.code_version for steps in JOBS.values() for step in steps}
    return digest(versions, [(watch.defaults, watch.wait_for, watch.is_online) for watch in settings.watch])


def _state_path(home: Home) -> Path:
    return home.root / "update.json"
