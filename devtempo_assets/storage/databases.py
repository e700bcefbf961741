"""Locate and open the databases of MLflow and Dagster, without importing either library."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from devtempo_assets.settings import Home
from devtempo_models.errors import StoredDataError

if TYPE_CHECKING:
    from devtempo_assets.sheets.facility import Cluster


def cluster_of(home: Home) -> Cluster | None:
    if not home.settings.exists():
        return None
    from devtempo_assets.sheets.facility import read_settings

    return read_settings(home).cluster


def sqlite_path(home: Home) -> Path:
    return home.mlflow / "mlflow.db"


def moved_path(home: Home) -> Path:
    return home.mlflow / "in-postgresql"


@contextmanager
def cursor_on(uri: str) -> Iterator[Any]:
    """Within one transaction."""
    if uri.startswith("sqlite"):
        with closing(sqlite3.connect(uri.removeprefix("sqlite:///"), timeout=30)) as embedded, embedded:
            yield embedded.cursor()
        return
    try:
        import psycopg2
    except ImportError:
        raise StoredDataError("settings.yaml names a cluster. Install devtempo with its extra [cluster].") from None
    try:
        with closing(psycopg2.connect(uri.replace("+psycopg2", "", 1), connect_timeout=10)) as served, served:
            yield served.cursor()
    except psycopg2.ProgrammingError:
        # Its text can quote the address, and so the password.
        raise StoredDataError("a database in settings.yaml is mistyped, or is not this home's.") from None
    except psycopg2.Error as error:
        raise StoredDataError(f"PostgreSQL says: {' '.join(str(error).split())}") from None


def copy_sqlite(source_path: Path, target_path: Path) -> None:
    """Replace the target's content in one transaction. Other connections to either file can stay open."""
    target_path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(source_path)) as source, closing(sqlite3.connect(target_path)) as target:
        source.backup(target)
