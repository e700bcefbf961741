"""Many small files of one table, merged for SQL: opening 500 takes longer than most queries do.

A bundle is only a copy. Each row names the file that it is from, so that files which were replaced since can be hidden.
"""

import glob
import json
from collections.abc import Iterable, Sequence

import duckdb

from devtempo_assets.settings import Home
from devtempo_assets.storage.home import name_by_content, read_json, scratch_file, write_whole
from devtempo_assets.storage.query import OFFLINE
from devtempo_assets.tables.declaration import Table

_FEWEST_FILES = 32
# A file's name is a hash and its suffix.
_NAME_LETTERS = 32


def rows_of(home: Home, table: Table, files: Sequence[str]) -> str:
    """SQL for the rows of these files."""
    if table.is_bulky:
        return _scan(home, files, "union_by_name = false")
    bundle, members = _current(home, table)
    # The wait for the next bundle grows with the table, so that bundling costs a steady share of each addition.
    if len(members ^ set(files)) > max(_FEWEST_FILES, len(members) // 16):
        bundle, members = _bundle(home, table, files, bundle), set(files)
    loose = [file for file in files if file not in members]
    selects = [_scan(home, loose)] if loose else []
    if members.intersection(files):
        gone = _listed(file[-_NAME_LETTERS:] for file in sorted(members.difference(files)))
        selects.append(_scan(home, [bundle]) + f" WHERE _file NOT IN ({gone})" * bool(gone))
    return " UNION ALL BY NAME ".join(selects)


def _current(home: Home, table: Table) -> tuple[str, set[str]]:
    stored = read_json(home.root / _folder(table) / "current.json")
    return (stored["file"], set(stored["members"])) if stored and (home.root / stored["file"]).exists() else ("", set())


def _bundle(home: Home, table: Table, files: Sequence[str], last: str) -> str:
    folder = home.root / _folder(table)
    with scratch_file(folder) as scratch, duckdb.connect(config=OFFLINE | {"memory_limit": "500MB"}) as database:
        rows = _scan(home, files, "union_by_name = true, filename = true")
        named = f"SELECT * EXCLUDE (filename), right(filename, {_NAME_LETTERS}) AS _file FROM ({rows})"
        database.execute(f"SET temp_directory = {literal(str(folder / '.spilled'))}")
        database.execute(f"COPY ({named}) TO {literal(str(scratch))} (FORMAT parquet, COMPRESSION zstd)")
        bundle = f"{_folder(table)}/{name_by_content(scratch)}"
    write_whole(folder / "current.json", json.dumps({"file": bundle, "members": files}).encode())
    # Connected clients may still be reading the last one.
    for path in set(folder.glob("*.parquet")) - {home.root / bundle, home.root / last}:
        path.unlink()
    return bundle


def _folder(table: Table) -> str:
    return f"bundles/{table.name}"


def _scan(home: Home, files: Sequence[str], options: str = "union_by_name = true") -> str:
    root = glob.escape(str(home.root))
    paths = _listed(f"{root}/{file}" for file in files)
    return f"SELECT * FROM read_parquet([{paths}], hive_partitioning = false, {options})"


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
