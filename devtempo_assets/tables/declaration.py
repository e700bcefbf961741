"""A table is declared once. Its Arrow schema, validation, SQL comments and docs all derive from that."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

Rows = pd.DataFrame | Sequence[Mapping[str, Any]]

_TYPES: dict[type, tuple[pa.DataType, str]] = {
    str: (pa.string(), "VARCHAR"),
    int: (pa.int64(), "BIGINT"),
    float: (pa.float64(), "DOUBLE"),
    bool: (pa.bool_(), "BOOLEAN"),
    bytes: (pa.binary(), "BLOB"),
    np.ndarray: (pa.list_(pa.float32()), "FLOAT[]"),
}


@dataclass(frozen=True)
class Chunks:
    """Rows that may be too many to hold at once. They come in the order of their key."""

    n_rows: int
    chunks: Iterable[Rows]

    def __len__(self) -> int:
        return self.n_rows


class InvalidRowsError(Exception):
    """A step made rows that break their table's declaration. This is a bug, never the user's doing."""


@dataclass(frozen=True)
class Column:
    name: str
    type: type
    doc: str
    nullable: bool = False
    minimum: float | None = None
    # A later table with the same key. The column is stored there, and SQL joins it in.
    source: str | None = None

    @property
    def sql_type(self) -> str:
        return _TYPES[self.type][1]

    def or_null(self) -> Column:
        return replace(self, nullable=True)


@dataclass(frozen=True)
class Table:
    name: str
    doc: str
    key: tuple[Column, ...]
    values: tuple[Column, ...]
    # Pairs of columns of which each row has exactly one, such as a number and the reason for having none.
    one_of: tuple[tuple[str, str], ...] = ()

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.key + self.values

    @property
    def is_bulky(self) -> bool:
        """Each row has a picture or a vector. Its files are read as they are, so it can gain no column."""
        return any(column.type in (bytes, np.ndarray) and not column.nullable for column in self.columns)

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([pa.field(column.name, _TYPES[column.type][0]) for column in self.columns])

    def to_arrow(self, rows: Rows) -> pa.Table:
        """Check rows against the declaration and sort them by key. NaN and absent columns become null."""
        frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
        if frame.empty:
            return self.schema.empty_table()
        if undeclared := set(frame.columns) - set(self.schema.names):
            raise InvalidRowsError(f"{self.name}: undeclared columns {sorted(undeclared)}")
        frame = frame.reindex(columns=self.schema.names)
        if faults := self._faults(frame):
            raise InvalidRowsError(f"{self.name}: {'; '.join(faults)}")
        arrays = [
            pa.nulls(len(frame), field.type)
            if frame[field.name].isna().all()
            else pa.array(frame[field.name], type=field.type, from_pandas=True)
            for field in self.schema
        ]
        return pa.table(arrays, schema=self.schema).sort_by([(column.name, "ascending") for column in self.key])

    def frame(self, rows: Rows) -> pd.DataFrame:
        """As the rows will be read back."""
        return pd.DataFrame(self.to_arrow(rows).to_pandas())

    def _faults(self, frame: pd.DataFrame) -> list[str]:
        faults = []
        for column in self.columns:
            values = frame[column.name].dropna()
            if not column.nullable and len(values) < len(frame):
                faults.append(f"{column.name} has nulls")
            if column.minimum is not None and (values < column.minimum).any():
                faults.append(f"{column.name} is below {column.minimum}")
            if column.type is float and np.isinf(values.astype(float)).any():
                faults.append(f"{column.name} is infinite")
        if frame.duplicated([column.name for column in self.key]).any():
            faults.append("a key repeats")
        faults += [f"needs either {a} or {b}" for a, b in self.one_of if (frame[a].isna() == frame[b].isna()).any()]
        return faults
