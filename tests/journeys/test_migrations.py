"""Databases of an older MLflow or Dagster, made with the libraries' own downgrade scripts."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from devtempo_assets.settings import Home
from devtempo_assets.storage.databases import cursor_on
from devtempo_assets.storage.home import lock
from tests.servers import PASSWORD, cluster_servers

# The revisions before MLflow's skill registry, and before Dagster's `concurrency_limits.using_default_limit`.
MLFLOW_REVISION, DAGSTER_REVISION = "dc11669786a5", "6b7fb194ff9c"
DOWNGRADE_SCRIPT = f"""
import sys
import sqlalchemy
from alembic.command import downgrade
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from dagster._core.storage.sql import get_alembic_config
from mlflow.store.db.utils import _get_alembic_config

for uri in sys.argv[1:]:
    is_mlflow = uri.endswith(("mlflow", "mlflow.db"))
    config = _get_alembic_config(uri) if is_mlflow else get_alembic_config(sqlite_run_storage.__file__)
    with sqlalchemy.create_engine(uri).begin() as config.attributes["connection"]:
        downgrade(config, "{MLFLOW_REVISION}" if is_mlflow else "{DAGSTER_REVISION}")
"""


def downgrade_databases(uris):
    subprocess.run([sys.executable, "-c", DOWNGRADE_SCRIPT, *uris], check=True)


def query_values(uri, sql):
    with cursor_on(uri) as cursor:
        cursor.execute(sql)
        return [value for (value,) in cursor.fetchall()]


def list_sqlite_uris(directory):
    return [f"sqlite:///{path}" for path in sorted(directory.rglob("*.db"))]


def read_revisions(uris):
    return {revision for uri in uris for revision in query_values(uri, "SELECT * FROM alembic_version")}


def test_old_databases_are_reported_copied_and_migrated_once(copied):
    copied("run")
    uris = list_sqlite_uris(copied.home / "mlflow") + list_sqlite_uris(copied.home / "dagster")
    runs_uri = f"sqlite:///{copied.home}/dagster/history/runs.db"
    current_revisions, run_ids = read_revisions(uris), query_values(runs_uri, "SELECT run_id FROM runs ORDER BY 1")
    tempos = copied.rows("FROM tempo_slopes ORDER BY ALL")
    downgrade_databases(uris)

    assert re.search(r"schemas +FAILED .*MLflow and Dagster.*`devtempo run`", copied("doctor", code=1))
    assert copied.rows("FROM tempo_slopes ORDER BY ALL") == tempos
    with lock(Home(copied.home), "up-mlflow"):
        assert "`devtempo up` is using it" in copied("run", code=1)
    assert read_revisions(uris) == {MLFLOW_REVISION, DAGSTER_REVISION}

    for process in [copied.start("run") for _ in range(2)]:
        output = process.communicate()[0]
        assert (process.returncode, "already up to date" in output) == (0, True), output
    assert read_revisions(uris) == current_revisions
    assert query_values(runs_uri, "SELECT run_id FROM runs ORDER BY 1") == run_ids
    copies = list_sqlite_uris(copied.home / "migrations")
    assert (len(copies), read_revisions(copies)) == (len(uris), {MLFLOW_REVISION, DAGSTER_REVISION})
    assert "FAILED" not in copied("doctor")
    copied("train", "--method=atlas", "--set=copies=100", "--promote")
    assert copied.value("SELECT version FROM models WHERE is_champion") == 2


def test_a_failed_migration_and_a_newer_schema_leave_the_registry_unchanged(copied):
    copied("status")
    uri = f"sqlite:///{(path := copied.home / 'mlflow' / 'mlflow.db')}"
    # The first revision is applied to tables that have it already, and so fails.
    for revision, message in ((MLFLOW_REVISION, "could not be migrated"), ("ffffffffffff", "Upgrade devtempo")):
        with cursor_on(uri) as cursor:
            cursor.execute("UPDATE alembic_version SET version_num = ?", (revision,))
        content = path.read_bytes()
        assert message in copied("run", code=1)
        assert path.read_bytes() == content


@pytest.fixture
def postgres_uris(copied):
    with cluster_servers() as (postgres_port, redis_port):
        server = f"postgresql+psycopg2://devtempo:{PASSWORD}@127.0.0.1:{postgres_port}"
        Path(copied.home, "settings.yaml").write_text(
            f"cluster:\n  broker: redis://:{PASSWORD}@127.0.0.1:{redis_port}/0\n"
            f"  mlflow_database: {server}/mlflow\n  dagster_database: {server}/dagster"
        )
        yield f"{server}/mlflow", f"{server}/dagster"


def test_a_clusters_databases_are_copied_into_a_schema_and_migrated(copied, postgres_uris, tmp_path):
    mlflow_uri, _ = postgres_uris
    downgrade_databases(list_sqlite_uris(copied.home / "mlflow"))
    (copied.home / "raw" / "cold" / "experiment.yaml").write_text("temperature_c: 23")
    assert "no worker serves" in copied("run", code=1)
    current_revisions = read_revisions(postgres_uris)
    assert len(current_revisions - {MLFLOW_REVISION}) == 2
    downgrade_databases(postgres_uris)

    assert re.search(r"schemas +FAILED .*MLflow and Dagster", copied("doctor", code=1))
    copied("backup", tmp_path / "backup.zip")
    assert read_revisions(postgres_uris) == current_revisions
    assert query_values(mlflow_uri, f"SELECT * FROM mlflow_{MLFLOW_REVISION}.alembic_version") == [MLFLOW_REVISION]
    for schema in ("public", f"mlflow_{MLFLOW_REVISION}"):
        assert query_values(mlflow_uri, f"SELECT alias FROM {schema}.registered_model_aliases") == ["champion"]
