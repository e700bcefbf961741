"""Migrate the databases of MLflow and Dagster after a library upgrade. Neither library does that by itself."""

import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from devtempo_assets.settings import Home, build_child_environment, turn_off_telemetry
from devtempo_assets.storage.databases import cluster_of, copy_sqlite, cursor_on, sqlite_path
from devtempo_assets.storage.home import alias_without_glob, lock, lock_is_held, read_json, write_json
from devtempo_models.errors import StoredDataError

SERVER_LOCKS = {"daemon": "up", "webserver": "up-webserver", "mlflow": "up-mlflow"}
# Each library's Alembic scripts, relative to site-packages.
_SCRIPT_DIRECTORIES = {"MLflow": "mlflow/store/db_migrations", "Dagster": "dagster/_core/storage/alembic"}
# Dagster also has one file for each run. Those are written back first, so these three show an unfinished migration.
_DAGSTER_FILES = ("history/runs/index.db", "history/runs.db", "schedules/schedules.db")
# Some Dagster releases create tables and record no revision.
_UNVERSIONED = "unversioned"
# The address can hold a password, so it is passed in the environment and not as an argument.
_URI_VARIABLE = "DEVTEMPO_MIGRATED_DATABASE"


@dataclass(frozen=True)
class Database:
    # "MLflow" or "Dagster".
    title: str
    # The directory of its SQLite files, or its PostgreSQL URI.
    location: Path | str
    # The URIs that each hold an Alembic revision.
    uris: list[str]

    @property
    def library(self) -> str:
        return self.title.lower()


def list_databases(home: Home) -> list[Database]:
    """Return the SQLite databases that exist in the home, and those of its cluster."""
    cluster, databases = cluster_of(home), []
    sqlite_files = {"MLflow": (home.mlflow, [sqlite_path(home).name]), "Dagster": (home.dagster, _DAGSTER_FILES)}
    for title, (directory, names) in sqlite_files.items():
        if uris := [f"sqlite:///{directory / name}" for name in names if (directory / name).exists()]:
            databases.append(Database(title, directory, uris))
    if cluster:
        postgres_uris = {"MLflow": cluster.mlflow_database, "Dagster": cluster.dagster_database}
        databases += [Database(title, uri, [uri]) for title, uri in postgres_uris.items()]
    return databases


def read_revisions(database: Database) -> list[str]:
    """Return its distinct Alembic revisions: none if it is empty, and several if a migration was interrupted."""
    revisions: set[str] = set()
    for uri in database.uris:
        try:
            with cursor_on(uri) as cursor:
                if "alembic_version" in (tables := _list_tables(cursor, uri)):
                    cursor.execute("SELECT version_num FROM alembic_version")
                    revisions.update([revision for (revision,) in cursor.fetchall()] or [_UNVERSIONED])
                elif tables:
                    revisions.add(_UNVERSIONED)
        except sqlite3.DatabaseError as error:
            raise StoredDataError(
                f"{database.title}'s database cannot be read ({error}). Restore the home from a backup.",
                uri.removeprefix("sqlite:///"),
            ) from error
    return sorted(revisions)


def _list_tables(cursor: Any, uri: str) -> list[str]:
    if uri.startswith("sqlite"):
        cursor.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    else:
        cursor.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    return [name for (name,) in cursor.fetchall()]


def is_outdated(database: Database) -> bool:
    """Return whether its schema is older than the installed library's. Raise `StoredDataError` if it is newer."""
    turn_off_telemetry()
    from alembic.script import ScriptDirectory

    installed = distribution(database.library)
    scripts = ScriptDirectory(str(installed.locate_file(_SCRIPT_DIRECTORIES[database.title])))
    revisions = set(read_revisions(database))
    if unknown := revisions - {_UNVERSIONED, *(script.revision for script in scripts.walk_revisions())}:
        raise StoredDataError(
            f"{database.title}'s database has schema revision {min(unknown)}, which is newer than {database.title} "
            f"{installed.version} can read. Upgrade devtempo."
        )
    return bool(revisions - set(scripts.get_heads()))


def migrate_databases(home: Home) -> None:
    """Bring each outdated database to the installed library's schema, after copying it.

    Finding the latest revision imports the library, which takes seconds. So the library versions and revisions that
    last matched are stored, and while they hold this returns at once.
    """
    databases, state_path = list_databases(home), home.root / "migrations" / "verified.json"

    def read_state() -> list[list[str]]:
        return [[distribution(database.library).version, *read_revisions(database)] for database in databases]

    if read_json(state_path) == read_state():
        return
    with lock(home, "migrations"):
        for database in filter(is_outdated, databases):
            if any(lock_is_held(home, name) for name in SERVER_LOCKS.values()):
                raise StoredDataError(
                    f"{database.title}'s database needs a migration, but `devtempo up` is using it. Restart that.",
                    home.root,
                )
            with lock(home, database.library):
                _migrate(home, database)
        write_json(state_path, read_state())


def _migrate(home: Home, database: Database) -> None:
    copy_name = "_".join([database.library, *read_revisions(database)])
    if isinstance(database.location, Path):
        _migrate_sqlite(database, database.location, home.root / "migrations" / copy_name)
    else:
        _copy_to_schema(database.location, copy_name)
        # PostgreSQL rolls a failed migration back.
        _UPGRADES[database.title](database.location)


def _migrate_sqlite(database: Database, directory: Path, copy_directory: Path) -> None:
    """SQLite's migrations are not transactional, so they run on a scratch copy that is then written back."""
    versioned = [Path(uri.removeprefix("sqlite:///")) for uri in database.uris]
    paths = [*sorted(set(directory.glob("history/runs/*.db")) - set(versioned)), *versioned]
    names = [path.relative_to(directory) for path in paths]
    scratch = copy_directory.with_name("scratch")
    for target in (copy_directory, scratch):
        shutil.rmtree(target, ignore_errors=True)
        for name in names:
            copy_sqlite(directory / name, target / name)
    _UPGRADES[database.title](scratch)
    for name in names:
        copy_sqlite(scratch / name, directory / name)
    shutil.rmtree(scratch)


def _copy_to_schema(uri: str, schema: str) -> None:
    """Copy each table into `schema` of the same PostgreSQL database."""
    with cursor_on(uri) as cursor:
        from psycopg2.sql import SQL, Identifier

        cursor.execute(SQL("DROP SCHEMA IF EXISTS {0} CASCADE; CREATE SCHEMA {0}").format(Identifier(schema)))
        for table in _list_tables(cursor, uri):
            cursor.execute(SQL("CREATE TABLE {} AS TABLE {}").format(Identifier(schema, table), Identifier(table)))


def _upgrade_mlflow(location: Path | str) -> None:
    uri = f"sqlite:///{location / 'mlflow.db'}" if isinstance(location, Path) else location
    code = f"import os, mlflow.db; mlflow.db.upgrade([os.environ['{_URI_VARIABLE}']])"
    _run_upgrade("MLflow", ["-c", code], {_URI_VARIABLE: uri})


def _upgrade_dagster(location: Path | str) -> None:
    arguments = ["-m", "dagster", "instance", "migrate"]
    if isinstance(location, Path):
        with alias_without_glob(location) as alias:
            _run_upgrade("Dagster", arguments, {"DAGSTER_HOME": str(alias)})
        return
    with TemporaryDirectory() as dagster_home:
        config = {"storage": {"postgres": {"postgres_url": {"env": _URI_VARIABLE}}}}
        write_json(Path(dagster_home, "dagster.yaml"), config)
        _run_upgrade("Dagster", arguments, {"DAGSTER_HOME": dagster_home, _URI_VARIABLE: location})


def _run_upgrade(title: str, arguments: list[str], variables: Mapping[str, str]) -> None:
    """Run the library's own command. In this process it would print, and reconfigure logging."""
    result = subprocess.run(
        [sys.executable, "-P", *arguments],
        env=build_child_environment(variables),
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode:
        cause = next((line for line in reversed(result.stderr.splitlines()) if "Error" in line), result.returncode)
        raise StoredDataError(f"{title}'s database could not be migrated, and is unchanged: {cause}")


_UPGRADES: dict[str, Callable[[Path | str], None]] = {"MLflow": _upgrade_mlflow, "Dagster": _upgrade_dagster}
