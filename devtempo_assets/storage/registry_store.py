"""The database behind MLflow's registry: SQLite in the home, or the cluster's PostgreSQL."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from devtempo_assets.settings import Home, turn_off_telemetry
from devtempo_assets.storage.databases import cluster_of, copy_sqlite, cursor_on, moved_path, sqlite_path
from devtempo_assets.storage.home import lock, scratch_file, write_whole
from devtempo_assets.storage.migrations import migrate_databases
from devtempo_models.errors import StoredDataError

if TYPE_CHECKING:
    from mlflow import MlflowClient


_LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def tracking_uri(home: Home) -> str:
    """With a registry that seemed empty, new models would quietly replace the champions."""
    if cluster := cluster_of(home):
        if not moved_path(home).exists():
            _move_to(home, cluster.mlflow_database)
        return cluster.mlflow_database
    if moved_path(home).exists():
        raise StoredDataError(
            "this home's models are in PostgreSQL. Put `cluster` back. To leave it, back up and restore.", home.settings
        )
    return f"sqlite:///{sqlite_path(home)}"


def connect(home: Home) -> MlflowClient:
    migrate_databases(home)
    uri = tracking_uri(home)
    # Two processes that create the store at once corrupt it, and so does one that is killed halfway.
    with lock(home, "mlflow"):
        if uri.startswith("sqlite") and not sqlite_path(home).exists():
            with scratch_file(home.mlflow) as scratch:
                _client(f"sqlite:///{scratch}").search_registered_models()
                scratch.replace(sqlite_path(home))
        return _client(uri)


def _client(uri: str) -> MlflowClient:
    turn_off_telemetry()
    from mlflow import MlflowClient

    return MlflowClient(uri, uri)


def peek(home: Home, sql: str) -> list[Any]:
    """Read the store directly: importing MLflow would add seconds to every look for stale work."""
    if (uri := tracking_uri(home)).startswith("sqlite") and not sqlite_path(home).exists():
        return []
    with lock(home, "mlflow"), cursor_on(uri) as cursor:
        cursor.execute(sql)
        return list(cursor.fetchall())


def relocate(home: Home) -> None:
    """MLflow stores absolute paths. Point them at this home, after it was moved or copied."""
    for table, column in _LOCATIONS:
        for (old,) in peek(home, f"SELECT DISTINCT {column} FROM {table}"):
            _, folder, rest = (old or "").rpartition("/mlflow/artifacts")
            if folder and old.startswith("file:") and old != (new := (home.mlflow / "artifacts").as_uri() + rest):
                mark = "?" if (uri := tracking_uri(home)).startswith("sqlite") else "%s"
                with lock(home, "mlflow"), cursor_on(uri) as cursor:
                    cursor.execute(f"UPDATE {table} SET {column} = {mark} WHERE {column} = {mark}", (new, old))


def snapshot(home: Home, path: Path) -> None:
    """Copy the registry into a new SQLite file, if there is one."""
    if not (uri := tracking_uri(home)).startswith("sqlite"):
        migrate_databases(home)
        _copy(uri, f"sqlite:///{path}")
    elif sqlite_path(home).exists():
        copy_sqlite(sqlite_path(home), path)


def _move_to(home: Home, uri: str) -> None:
    migrate_databases(home)
    with lock(home, "mlflow"):
        if moved_path(home).exists():
            return
        with cursor_on(uri):
            pass
        if _client(uri).search_registered_models():
            raise StoredDataError("`mlflow_database` already holds models. Give each home an empty one.", home.settings)
        if sqlite_path(home).exists():
            _copy(f"sqlite:///{sqlite_path(home)}", uri)
        write_whole(moved_path(home), b"")


def _copy(source_uri: str, target_uri: str) -> None:
    from sqlalchemy import MetaData, create_engine, select, text
    from sqlalchemy.pool import NullPool

    _client(target_uri).search_experiments()
    source, target = (create_engine(uri, poolclass=NullPool) for uri in (source_uri, target_uri))
    there, here = MetaData(), MetaData()
    there.reflect(source)
    here.reflect(target)
    tables = [table for table in here.sorted_tables if table.name in there.tables]
    with source.connect().execution_options(isolation_level="SERIALIZABLE") as reading, target.begin() as writing:
        for table in reversed(tables):
            writing.execute(table.delete())
        for table in tables:
            if rows := reading.execute(select(there.tables[table.name])).mappings().all():
                writing.execute(table.insert(), [dict(row) for row in rows])
        if not target_uri.startswith("sqlite"):
            counter = "pg_get_serial_sequence('experiments', 'experiment_id')"
            writing.execute(text(f"SELECT setval({counter}, max(experiment_id) + 1) FROM experiments"))
