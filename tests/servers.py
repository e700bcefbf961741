"""Real PostgreSQL and Redis servers, on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from benchmarks.harness import free_port

PASSWORD = "s3cret-of-the-test"


@contextmanager
def cluster_servers():
    """Gives their ports."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not (initdb and shutil.which("redis-server")) and not os.environ.get("CI"):
        pytest.skip("PostgreSQL or Redis is not installed")
    # PostgreSQL refuses to run as root.
    user, ports = "postgres" if os.geteuid() == 0 else None, (free_port(), free_port())
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:

        def run(program, *arguments):
            environment = {**os.environ, "PGPASSWORD": PASSWORD, "PGDATA": f"{scratch}/data", "PGPORT": str(ports[0])}
            command = [initdb.with_name(program), *arguments]
            subprocess.run(command, user=user, cwd=scratch, env=environment, check=True, stdout=subprocess.DEVNULL)

        Path(scratch, "password").write_text(PASSWORD)
        if user:
            shutil.chown(scratch, user)
        run(
            "initdb", "--username=devtempo", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"
        )
        run("pg_ctl", "start", "--log=log", f"--options=-h 127.0.0.1 -k {scratch} -F")
        stack.callback(run, "pg_ctl", "stop", "--mode=immediate")
        for name in ("dagster", "mlflow"):
            run("createdb", "--host=127.0.0.1", "--username=devtempo", name)
        options = ["--bind", "127.0.0.1", "--port", str(ports[1]), "--save", "", "--requirepass", PASSWORD]
        redis = stack.enter_context(
            subprocess.Popen(["redis-server", *options], cwd=scratch, stdout=subprocess.DEVNULL)
        )
        stack.callback(redis.terminate)
        yield ports
