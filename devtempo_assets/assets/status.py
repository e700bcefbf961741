"""The `experiments`, `problems` and `failed_checks` tables, which sum up a partition's ledger after every step."""

from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.pipeline import JOBS
from devtempo_assets.assets.raw_images import raw_images, temperature_c
from devtempo_assets.assets.sheets import sheets
from devtempo_assets.assets.step import Scope
from devtempo_assets.assets.tempo_slopes import tempo_slopes
from devtempo_assets.storage.experiments import load_experiment
from devtempo_assets.storage.ledger import WHOLE_HOME, Entry, Part
from devtempo_assets.tables import EXPERIMENTS, FAILED_CHECKS, PROBLEMS
from devtempo_assets.tables.declaration import Rows, Table

_STEP = "status"
_PER_EXPERIMENT = {step.name for steps in JOBS.values() for step in steps if step.per_experiment}
_EXPECTATIONS = {
    (step.name, check.__name__): " ".join(str(check.__doc__).split())
    for steps in JOBS.values()
    for step in steps
    for check in step.checks
}


def record_status(scope: Scope) -> None:
    ledger, partition = scope.ledger, scope.partition
    entries = ledger.entries(partition)
    experiment = None if partition == WHOLE_HOME else load_experiment(ledger.home, partition)
    problems = {
        (problem.experiment, problem.path, problem.reason): {
            "experiment": experiment.id if experiment else problem.experiment,
            "path": str((experiment.folder if experiment else ledger.home.root) / problem.path),
            "reason": problem.reason,
            "step": step,
        }
        for step, entry in entries.items()
        for problem in entry.problems
    }
    rows: dict[Table, Rows] = {
        PROBLEMS: list(problems.values()),
        FAILED_CHECKS: [
            {
                "experiment": experiment and experiment.id,
                "step": step,
                "check_name": name,
                "expectation": _EXPECTATIONS[step, name],
                "detail": detail,
            }
            for step, entry in entries.items()
            for name, detail in entry.failed_checks.items()
            if (step, name) in _EXPECTATIONS
        ],
    }
    if experiment:
        sheet = scope.output(sheets).facts
        status, detail = _status(scope, entries)
        rows[EXPERIMENTS] = [
            {
                "experiment": experiment.id,
                "folder": experiment.stored_folder,
                "study": sheet.get("study"),
                "species": sheet.get("species"),
                "temperature_c": temperature_c(scope, sheet),
                **scope.output(embryos).facts.get("shared", {}),
                "status": status,
                "detail": detail,
                "watch": experiment.watch,
                "n_passed_over": scope.output(raw_images).facts.get("n_passed_over"),
            }
        ]
    files = {table.name: ledger.write(table, partition, found) for table, found in rows.items() if len(found)}
    ledger.commit(_STEP, partition, Entry([Part("", _STEP, files)]))


def _status(scope: Scope, entries: dict[str, Entry]) -> tuple[str, str | None]:
    failures = [entry.failure for entry in entries.values() if entry.failure]
    problems = [*failures, *(problem for entry in entries.values() for problem in entry.problems)]
    problem = problems[0].reason if problems else None
    waiting = next((entry.waiting for entry in entries.values() if entry.waiting), None)
    if failures:
        return "failed", problem
    if _PER_EXPERIMENT - scope.ledger.settled(scope.partition):
        return "pending", problem
    if waiting:
        return "waiting", waiting
    if problem:
        return "partial" if scope.output(tempo_slopes).n_rows(tempo_slopes.table) else "failed", problem
    return "done", None
