"""devtempo.duckdb: views over the current Parquet files, swapped in whole.

Nothing ever opens it for writing in place, so outside clients can hold it open during a run.
"""

import os
from collections import defaultdict

import duckdb

from devtempo_assets.settings import Home
from devtempo_assets.storage.bundles import literal, rows_of
from devtempo_assets.storage.experiments import experiment_ids
from devtempo_assets.storage.home import digest, lock, scratch_file, write_json
from devtempo_assets.storage.ledger import WHOLE_HOME, Ledger
from devtempo_assets.storage.query import OFFLINE, layout, published, published_path
from devtempo_assets.tables import ALL_TABLES
from devtempo_assets.tables.declaration import Table


def publish(home: Home) -> None:
    """Make SQL show what the ledger holds. Does nothing if it already does."""
    ledger = Ledger(home)
    with lock(home, "catalogue"):
        files = current_files(home)
        state = {**layout(home), "content": digest(files)}
        if published(home) == state:
            return
        with scratch_file(home.root) as scratch:
            # The old storage format is the one that every client reads.
            config = {**OFFLINE, "storage_compatibility_version": "v1.0.0"}
            with duckdb.connect(scratch, config=config) as database:
                # A view can only name those that are made before it.
                ordered = sorted(ALL_TABLES, key=lambda table: any(column.source for column in table.columns))
                views = (_view(home, t, files[t.name] or [ledger.write(t, WHOLE_HOME, [])]) for t in ordered)
                database.execute(f"BEGIN; {' '.join(views)} COMMIT;")
            # If this process dies between the two, the next one must not take the catalogue for current.
            write_json(published_path(home), {**published(home), "content": ""})
            scratch.replace(home.catalogue)
        write_json(published_path(home), state)


def current_files(home: Home) -> dict[str, list[str]]:
    """By table."""
    ledger, files = Ledger(home), defaultdict[str, list[str]](list)
    for partition in (*experiment_ids(home), WHOLE_HOME):
        for part in (part for entry in ledger.entries(partition).values() for part in entry.parts):
            for table, file in part.files.items():
                if os.path.exists(f"{home.root}/{file}"):
                    files[table].append(file)
    return files


def _view(home: Home, table: Table, files: list[str]) -> str:
    # The empty, typed row source supplies any column that was added after the files were written.
    columns = ", ".join(f'{column.source or "own"}."{column.name}"' for column in table.columns)
    key = ", ".join(column.name for column in table.key)
    joins = "".join(
        f" LEFT JOIN {name} USING ({key})" for name in sorted({c.source for c in table.columns if c.source})
    )
    typed = ", ".join(f'NULL::{column.sql_type} AS "{column.name}"' for column in table.columns)
    statements = [
        f"CREATE VIEW {table.name} AS SELECT {columns} FROM "
        f"((SELECT {typed} WHERE false) UNION ALL BY NAME {rows_of(home, table, files)}) AS own{joins};",
        f"COMMENT ON VIEW {table.name} IS {literal(table.doc)};",
        *(f'COMMENT ON COLUMN {table.name}."{c.name}" IS {literal(c.doc)};' for c in table.columns),
    ]
    return " ".join(statements)
