"""Immutable Parquet files, and the record of which ones make up each table now.

A file is named by its content and never rewritten: replacing Parquet under a running query can give
a wrong answer with no error. What changes is the ledger, one small JSON file per step and experiment.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from devtempo_assets.settings import Home
from devtempo_assets.storage.home import digest, names_in, read_json, write_json
from devtempo_models.errors import DevtempoError

if TYPE_CHECKING:
    import pandas as pd

    from devtempo_assets.tables.declaration import Chunks, Rows, Table

# The partition of steps that span experiments. No slug has an underscore.
WHOLE_HOME = "_all"


@dataclass(frozen=True)
class Problem:
    path: str
    reason: str
    experiment: str | None = None

    @classmethod
    def of(cls, error: DevtempoError, folder: Path) -> Problem:
        """The path is kept relative to the experiment's folder, which may move."""
        path = Path(error.path or folder)
        return cls(str(path.relative_to(folder) if path.is_relative_to(folder) else path), error.reason)


@dataclass(frozen=True)
class Part:
    """What one unit of work (a field, a study) made."""

    key: str
    # Fingerprint of all that it depended on; empty if it failed and should be tried again.
    inputs: str
    files: dict[str, str] = field(default_factory=dict)
    n_rows: dict[str, int] = field(default_factory=dict)
    # Small values that later steps plan with, so that planning opens no table.
    facts: dict[str, Any] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    waiting: str | None = None


@dataclass(frozen=True)
class Entry:
    """The current output of one step for one partition."""

    parts: list[Part] = field(default_factory=list)
    # The versions of the same partition's steps that it was made from.
    upstream: dict[str, str] = field(default_factory=dict)
    # Why the last attempt gave nothing new.
    failure: Problem | None = None
    # The detail of each check that fails on this output, by check name.
    failed_checks: dict[str, str] = field(default_factory=dict)

    @cached_property
    def version(self) -> str:
        return digest([(part.files, part.facts) for part in self.parts])

    @property
    def facts(self) -> dict[str, Any]:
        """Of a step that has a single part."""
        return self.parts[0].facts if self.parts else {}

    @property
    def problems(self) -> list[Problem]:
        found = [self.failure, *(problem for part in self.parts for problem in part.problems)]
        return list(dict.fromkeys(problem for problem in found if problem))

    @property
    def waiting(self) -> str | None:
        return next((part.waiting for part in self.parts if part.waiting), None)

    @property
    def complete(self) -> bool:
        return self.failure is None and all(part.inputs for part in self.parts)

    def n_rows(self, table: Table) -> int:
        return sum(part.n_rows.get(table.name, 0) for part in self.parts)


@dataclass(frozen=True)
class Ledger:
    home: Home

    def entry(self, step: str, partition: str) -> Entry | None:
        try:
            # On NFS, only opening a file is sure to see what another host has written.
            descriptor = os.open(path := f"{self.home.root}/ledger/{partition}/{step}.json", os.O_RDONLY)
        except FileNotFoundError:
            return None
        stat = os.fstat(descriptor)
        os.close(descriptor)
        return _stored_entry(path, stat.st_ino, stat.st_size, stat.st_mtime_ns)

    def output(self, step: str, partition: str) -> Entry:
        """As `entry`, but a step that has not run has simply made nothing."""
        return self.entry(step, partition) or Entry()

    def entries(self, partition: str) -> dict[str, Entry]:
        steps = [name.removesuffix(".json") for name in names_in(self.folder(partition)) if name.endswith(".json")]
        return {step: entry for step in steps if (entry := self.entry(step, partition))}

    def files(self, partition: str) -> set[str]:
        """Those that make up its tables now."""
        return {file for own in self.entries(partition).values() for part in own.parts for file in part.files.values()}

    def commit(self, step: str, partition: str, entry: Entry) -> None:
        write_json(self.folder(partition) / f"{step}.json", asdict(entry))

    def settled(self, partition: str) -> set[str]:
        """The steps whose output was made from the current output of all steps before them."""
        entries = self.entries(partition)
        versions = {step: entry.version for step, entry in entries.items()}
        settled: set[str] = set()
        while ready := {
            step
            for step, entry in entries.items()
            if step not in settled and all(u in settled and versions[u] == v for u, v in entry.upstream.items())
        }:
            settled |= ready
        return settled

    def remember(self, step: str, partition: str, part: Part) -> None:
        """Keep a finished part at once, so that a crash later in the step does not lose it."""
        write_json(self.folder(partition) / step / f"{part.inputs}.json", asdict(part))

    def recall(self, step: str, partition: str, inputs: str) -> Part | None:
        stored = read_json(self.folder(partition) / step / f"{inputs}.json")
        part = _part(stored) if stored else None
        return part if part and self.has_files(part) else None

    def has_files(self, part: Part) -> bool:
        return all(os.path.exists(f"{self.home.root}/{file}") for file in part.files.values())

    def write(self, table: Table, partition: str, rows: Rows | Chunks) -> str:
        """Validate and store rows; return their file, relative to the home."""
        from devtempo_assets.storage.parquet import write_rows

        folder = f"tables/{table.name}/{partition}"
        return f"{folder}/{write_rows(self.home.root / folder, table, rows)}"

    def read(
        self, table: Table, parts: Iterable[Part], columns: Sequence[str] | None = None, where: Any = None
    ) -> pd.DataFrame:
        """The rows of these parts; `where` is a pyarrow filter."""
        from devtempo_assets.storage.parquet import read_rows

        files = [f"{self.home.root}/{part.files[table.name]}" for part in parts if table.name in part.files]
        return read_rows(files, table, columns, where)

    def read_in_turn(self, table: Table, part: Part, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """A field's rows, a few whole embryos at a time."""
        from devtempo_assets.storage.parquet import whole_embryos

        return whole_embryos(self.home.root / part.files[table.name], columns)

    def folder(self, partition: str) -> Path:
        return self.home.root / "ledger" / partition


@lru_cache(maxsize=50_000)
def _stored_entry(path: str, *identity: int) -> Entry | None:
    """Entries are replaced whole, so one that has the same `identity` need not be parsed again."""
    stored = read_json(Path(path))
    return _entry(stored) if stored else None


def _part(stored: dict[str, Any]) -> Part:
    return Part(**{**stored, "problems": [Problem(**problem) for problem in stored["problems"]]})


def _entry(stored: dict[str, Any]) -> Entry:
    failure = stored["failure"] and Problem(**stored["failure"])
    return Entry(
        [_part(part) for part in stored["parts"]], stored["upstream"], failure, stored.get("failed_checks", {})
    )
