"""Run a Step: reuse what is unchanged, and store the rest."""

import errno
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from threading import Event

from joblib import cpu_count

from devtempo_assets.assets.status import record_status
from devtempo_assets.assets.step import Advance, Scope, Step, Task, Verdict
from devtempo_assets.storage.experiments import load_experiment
from devtempo_assets.storage.home import lock
from devtempo_assets.storage.ledger import Entry, Part, Problem
from devtempo_models.errors import DevtempoError, InputError, UnreachableError, unreadable
from devtempo_models.learning.workshop import Progress, no_progress

MAX_WORKERS = 8


@dataclass(frozen=True)
class Outcome:
    entry: Entry
    n_computed: int
    # By check name.
    verdicts: dict[str, Verdict]


def is_stale(step: Step, scope: Scope) -> bool:
    """Whether running the step now would change anything."""
    entry = scope.ledger.entry(step.name, scope.partition)
    entry = entry or (Entry() if step.is_optional else None)
    if entry is None or entry.upstream != _upstream(step, scope) or not all(map(scope.ledger.has_files, entry.parts)):
        return True
    try:
        tasks = [task for plan in step.plans for task in plan(scope)]
    except Exception as error:  # Running the step records it, and other experiments go on.
        return entry.failure != _problem(error)
    if entry.failure or [step.fingerprint(task) for task in tasks] != [part.inputs for part in entry.parts]:
        return True
    return not all(task.still_holds(part) for task, part in zip(tasks, entry.parts, strict=True))


def run_step(step: Step, scope: Scope, progress: Progress = no_progress) -> Outcome:
    """Run the tasks of `step` that are not cached, and commit its entry.

    A step that fails keeps its last output, and the entry records the error. An unexpected error is also raised.
    """
    ledger, partition = scope.ledger, scope.partition
    with lock(ledger.home, f"partition-{partition}"):
        if step.per_experiment:
            load_experiment(ledger.home, partition)
        upstream, last = _upstream(step, scope), scope.output(step)
        if _follows_failed_staging(step, scope):
            return Outcome(last, 0, _run_checks(step, scope))
        # Joining new frame times to old boxes would give wrong numbers that look right.
        if behind := set(upstream) - ledger.settled(partition):
            if any(entry.failure for entry in ledger.entries(partition).values() if entry.upstream):
                return Outcome(last, 0, _run_checks(step, scope))
            raise InputError(f"{partition} needs {', '.join(sorted(behind))} first. Materialise what lies upstream.")
        parts: list[Part] = []
        errors: list[Exception] = []
        n_computed = 0
        try:
            for plan in step.plans:
                done, n_new = _run_tasks(step, scope, plan(scope), progress, errors)
                parts, n_computed = parts + done, n_computed + n_new
            entry = Entry(parts, upstream, _problem(errors[0]) if errors else None)
        except Exception as error:
            if _is_full_disk(error):
                raise
            errors.insert(0, error)
            # With its old upstream versions, the kept output holds back later steps if it no longer fits.
            is_derived = bool(last.parts) and not step.reads_outside
            entry, n_computed = Entry(last.parts, last.upstream if is_derived else upstream, _problem(error)), 0
        verdicts = _commit(step, scope, entry)
        if unexpected := [error for error in errors if not isinstance(error, DevtempoError | OSError)]:
            raise unexpected[0]
        return Outcome(entry, n_computed, verdicts)


def _follows_failed_staging(step: Step, scope: Scope) -> bool:
    """Return whether a failed step upstream may have kept the output of a former champion.

    `Entry.upstream` covers only the steps of one experiment, so it would not show that.
    """
    return step.per_experiment and any(
        ancestor.per_experiment
        and scope.output(ancestor).failure
        and not all(dependency.per_experiment for dependency in ancestor.after)
        for ancestor in step.list_ancestors()
    )


def _is_full_disk(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _commit(step: Step, scope: Scope, entry: Entry) -> dict[str, Verdict]:
    """Store `entry` with the checks that fail on it, and return every verdict."""
    scope.ledger.commit(step.name, scope.partition, entry)
    try:
        verdicts = _run_checks(step, scope)
        if failed_checks := {name: verdict.detail for name, verdict in verdicts.items() if not verdict.passed}:
            scope.ledger.commit(step.name, scope.partition, replace(entry, failed_checks=failed_checks))
    finally:
        record_status(scope)
    return verdicts


def _run_checks(step: Step, scope: Scope) -> dict[str, Verdict]:
    return {check.__name__: check(scope) for check in step.checks}


def _upstream(step: Step, scope: Scope) -> dict[str, str]:
    return {u.name: scope.output(u).version for u in step.after if u.per_experiment and step.per_experiment}


def _run_tasks(
    step: Step, scope: Scope, tasks: list[Task], progress: Progress, errors: list[Exception]
) -> tuple[list[Part], int]:
    """Return each task's part, and how many were computed.

    The tasks of a step across experiments are independent studies or references. One that fails keeps its last part
    and adds to `errors`, and the others go on.
    """
    parts = {task.key: scope.ledger.recall(step.name, scope.partition, step.fingerprint(task)) for task in tasks}
    todo = [task for task in tasks if (part := parts[task.key]) is None or not task.still_holds(part)]
    last_parts = {part.key: part for part in scope.output(step).parts}
    has_results = {key for key, part in last_parts.items() if part.files}
    label = f"{scope.partition}: {step.name}" if step.per_experiment else step.name
    stopping = Event()
    with (
        progress(label, sum(task.size for task in todo)) as advance,
        ThreadPoolExecutor(min(cpu_count() + 1, MAX_WORKERS)) as pool,
    ):

        def advance_or_stop(amount: int) -> None:
            if stopping.is_set():
                raise KeyboardInterrupt
            advance(amount)

        def compute_part(task: Task) -> Part | None:
            try:
                return _compute(step, scope, task, advance_or_stop, has_results)
            except Exception as error:
                if step.per_experiment or _is_full_disk(error):
                    raise
                errors.append(error)
                return last_parts.get(task.key)

        try:
            run = pool.map if step.parallel else map
            parts |= zip((task.key for task in todo), run(compute_part, todo), strict=True)
        finally:
            # Ctrl-C reaches only this thread; the others stop at their next frame.
            stopping.set()
            pool.shutdown(cancel_futures=True)
    return [part for part in parts.values() if part], len(todo)


def _compute(step: Step, scope: Scope, task: Task, advance: Advance, has_results: set[str]) -> Part:
    try:
        result = task.compute(advance)
        filled = {table: rows for table, rows in result.rows.items() if len(rows)}
        files = {table.name: scope.ledger.write(table, scope.partition, rows) for table, rows in filled.items()}
    except (InputError, OSError) as error:
        # A share that goes offline must not take results with it.
        if _is_full_disk(error) or (isinstance(error, UnreachableError) and task.key in has_results):
            raise
        # A field's files can become invalid. A study's inputs are tables that earlier steps have accepted.
        if task.key in has_results and not step.per_experiment:
            raise
        if isinstance(error, OSError) and task.key in has_results:
            raise unreadable(error) from error
        return Part(task.key, inputs="", problems=[_problem(error)])
    part = Part(
        key=task.key,
        inputs=step.fingerprint(task),
        files=files,
        n_rows={table.name: len(rows) for table, rows in filled.items()},
        facts=result.facts,
        problems=list(result.problems),
        waiting=result.waiting,
    )
    scope.ledger.remember(step.name, scope.partition, part)
    return part


def _problem(error: Exception) -> Problem:
    if isinstance(error, DevtempoError):
        return Problem(error.path or "", error.reason)
    if isinstance(error, OSError):
        return _problem(unreadable(error))
    return Problem("", f"devtempo failed with {error!r}. The run in `devtempo up` has the details; please report it.")
