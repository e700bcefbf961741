"""Delete the table files that nothing names any more."""

from pathlib import Path

from devtempo_assets.assets.pipeline import JOBS
from devtempo_assets.settings import Home
from devtempo_assets.storage.catalogue import publish
from devtempo_assets.storage.experiments import experiment_ids, load_experiment
from devtempo_assets.storage.home import lock, names_in
from devtempo_assets.storage.ledger import WHOLE_HOME, Ledger
from devtempo_assets.tables import ALL_TABLES
from devtempo_models.errors import InputError


def clean_home(home: Home, *, dry_run: bool) -> tuple[int, int, list[str]]:
    """Returns the number of files, their bytes, and the experiments that were left alone."""
    ledger, sizes = Ledger(home), list[int]()
    with lock(home, "run"):
        known = experiment_ids(home)
        # Their earlier files may be finished work that is yet to be used, or all that is left of their images.
        spared = [name for name in known if not _is_whole(ledger, name)]
        # Every experiment depends on the models, and a failed step may have left their results unreferenced.
        if failed := [step for step, entry in ledger.entries(WHOLE_HOME).items() if not entry.complete]:
            raise InputError(f"the step `{failed[0]}` has failed, so nothing was deleted. `devtempo status` says why.")
        stored = {name for table in ALL_TABLES for name in names_in(home.root / "tables" / table.name)}
        # A table with no rows is a view of one of these.
        empty = {ledger.write(table, WHOLE_HOME, []) for table in ALL_TABLES}
        publish(home)
        # A study's fit leaves out an experiment that has failed, so its earlier fit is kept too.
        has_failure = any(entry.failure for name in spared for entry in ledger.entries(name).values())
        for partition in sorted(stored - {*spared, *([WHOLE_HOME] if has_failure else [])}):
            with lock(home, f"partition-{partition}"):
                if unused := _unused(ledger, partition, ledger.files(partition) | empty):
                    sizes += [path.stat().st_size for path in unused]
                    for path in () if dry_run else unused:
                        path.unlink()
        # A run by hand may have replaced files since.
        publish(home)
    return len(sizes), sum(sizes), spared


def _is_whole(ledger: Ledger, experiment: str) -> bool:
    steps = {step.name for own in JOBS.values() for step in own if step.per_experiment}
    is_settled = steps <= ledger.settled(experiment) and all(
        entry.complete and not entry.waiting for entry in ledger.entries(experiment).values()
    )
    return is_settled and bool(names_in(load_experiment(ledger.home, experiment).folder))


def _unused(ledger: Ledger, partition: str, kept: set[str]) -> list[Path]:
    """With the notes by which a step would recall them."""
    root = ledger.home.root
    files = (
        f"tables/{t.name}/{partition}/{name}"
        for t in ALL_TABLES
        for name in names_in(root / "tables" / t.name / partition)
    )
    current = {part.inputs for entry in ledger.entries(partition).values() for part in entry.parts}
    notes = [path for path in ledger.folder(partition).glob("*/*.json") if path.stem not in current]
    return [*(root / file for file in files if file not in kept), *notes]
