"""Read-only SQL. It imports little, so that a query starts quickly."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from devtempo_assets.settings import Home
from devtempo_models.errors import InputError

OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}


def published_path(home: Home) -> Path:
    return home.root / "catalogue.json"


def published(home: Home) -> dict[str, str]:
    """Where the home was, and what it held, when its catalogue was written."""
    exists = published_path(home).exists() and home.catalogue.exists()
    return json.loads(published_path(home).read_bytes()) if exists else {}


def layout(home: Home) -> dict[str, str]:
    """What views depend on besides their files: the home's absolute path, and the tables' declarations."""
    # Their source stands in for the declarations, which take longer to import than a query takes to run.
    sources = sorted((Path(__file__).parents[1] / "tables").glob("*.py"))
    return {"root": str(home.root), "tables": hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:24]}


@contextmanager
def reading(home: Home, sql: str, parameters: Sequence[object] = ()) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with duckdb.connect(home.catalogue, read_only=True, config=OFFLINE) as database:
            statements = database.extract_statements(sql)
            # A read-only connection would still run COPY, which writes files.
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                raise InputError("give one query that only reads, such as SELECT, DESCRIBE or SHOW TABLES.")
            yield database.execute(statements[0], parameters)
    except duckdb.Error as error:
        raise InputError(str(error)) from error


def query(home: Home, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Column names and rows."""
    with reading(home, sql) as cursor:
        return [column[0] for column in cursor.description], cursor.fetchall()


def query_rows(home: Home, sql: str) -> list[dict[str, Any]]:
    names, rows = query(home, sql)
    return [dict(zip(names, row, strict=True)) for row in rows]
