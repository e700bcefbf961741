"""What a stage of the pipeline declares. `graph.py` turns each Step into a Dagster asset."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from devtempo_assets.storage.home import digest
from devtempo_assets.storage.ledger import Entry, Ledger, Part, Problem
from devtempo_assets.tables.declaration import Chunks, Rows, Table
from devtempo_models.learning.workshop import Advance as Advance


@dataclass(frozen=True)
class Result:
    rows: Mapping[Table, Rows | Chunks] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    problems: Sequence[Problem] = ()
    waiting: str | None = None


@dataclass(frozen=True)
class Task:
    """A unit of work, skipped if it was ever done with the same `inputs`."""

    key: str
    # All that the result depends on, as JSON values.
    inputs: object
    compute: Callable[[Advance], Result]
    # Units of progress that `compute` reports; 0 for quick work.
    size: int = 0
    # For what `inputs` cannot see: whether a part that was made from them is still right.
    still_holds: Callable[[Part], bool] = lambda part: True


@dataclass(frozen=True)
class Scope:
    """One partition of one home."""

    ledger: Ledger
    partition: str
    # Whether to look through the raw folder again. Otherwise its last listing stands.
    look: bool = False

    def output(self, step: Step) -> Entry:
        return self.ledger.output(step.name, self.partition)

    def read(self, step: Step, columns: Sequence[str] | None = None, *, table: Table | None = None) -> pd.DataFrame:
        return self.ledger.read(table or step.table, self.output(step).parts, columns)


@dataclass(frozen=True)
class Verdict:
    passed: bool
    detail: str


@dataclass(frozen=True)
class Step:
    table: Table
    # Raise it when the same inputs would give other rows; stored results are then recomputed.
    code_version: str
    # Each plan lists tasks, cheaply. A later plan is made only once the tasks of the one before are done.
    plans: tuple[Callable[[Scope], list[Task]], ...]
    after: tuple[Step, ...] = ()
    per_experiment: bool = True
    side_tables: tuple[Table, ...] = ()
    # Each becomes a Dagster asset check, with the function's name and docstring.
    checks: tuple[Callable[[Scope], Verdict], ...] = ()
    metadata: Callable[[Scope], Mapping[str, str | float]] | None = None
    # It reads the user's folder, so its last output stands while that is offline or mistyped.
    reads_outside: bool = False
    parallel: bool = False
    # False for steps that only read what earlier ones have accepted. It spares Dagster a check on each run.
    sets_aside: bool = True
    # On a cluster, it can be sent to the workers with a GPU.
    runs_a_network: bool = False
    # With no task, it need not run even once.
    is_optional: bool = False

    @property
    def name(self) -> str:
        return self.table.name

    def list_ancestors(self) -> list[Step]:
        """Return the steps that it depends on, directly or through others."""
        ancestors: dict[str, Step] = {}
        pending = list(self.after)
        while pending:
            if (step := pending.pop()).name not in ancestors:
                ancestors[step.name] = step
                pending += step.after
        return list(ancestors.values())

    def fingerprint(self, task: Task) -> str:
        return digest(self.code_version, task.key, task.inputs)
