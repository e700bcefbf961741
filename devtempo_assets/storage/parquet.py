"""Rows to Parquet files and back."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from devtempo_assets.storage.home import name_by_content, scratch_file
from devtempo_assets.tables.declaration import Chunks, Rows, Table

# So that one embryo's rows can be read without the others'.
_ROW_GROUP_ROWS = {"crops": 256, "embeddings": 2048}
_ROWS_IN_TURN = 4096


def write_rows(folder: Path, table: Table, rows: Rows | Chunks) -> str:
    """Returns the file's name."""
    # Dictionaries only slow down columns whose values never repeat.
    repeating = [column.name for column in table.columns if column.type in (str, int)]
    with scratch_file(folder) as scratch:
        with pq.ParquetWriter(scratch, table.schema, compression="zstd", use_dictionary=repeating) as writer:
            for chunk in rows.chunks if isinstance(rows, Chunks) else [rows]:
                writer.write_table(table.to_arrow(chunk), _ROW_GROUP_ROWS.get(table.name))
        return name_by_content(scratch)


def read_rows(files: Sequence[str], table: Table, columns: Sequence[str] | None, where: Any) -> pd.DataFrame:
    names = list(columns or table.schema.names)
    if not files:
        return pd.DataFrame(table.schema.empty_table().select(names).to_pandas())
    found = pq.read_table(files, columns=names, schema=table.schema, filters=where, partitioning=None)
    return pd.DataFrame(found.to_pandas(use_threads=False))


def whole_embryos(path: Path, columns: Sequence[str] | None) -> Iterator[pd.DataFrame]:
    held: list[pd.DataFrame] = []
    with pq.ParquetFile(path, pre_buffer=False) as file:
        n_left = file.metadata.num_rows
        for batch in file.iter_batches(_ROWS_IN_TURN, columns=columns):
            rows, n_left = batch.to_pandas(), n_left - len(batch)
            # The last embryo may go on in the next batch.
            end = int((rows["embryo_id"] == rows["embryo_id"].iloc[-1]).argmax()) if n_left else len(rows)
            if end or (held and held[-1]["embryo_id"].iloc[-1] != rows["embryo_id"].iloc[0]):
                yield pd.concat([*held, rows[:end]], ignore_index=True)
                held = []
            held.append(rows[end:])
