"""Drive the installed command as a user does. The tests use this too."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil

DEVTEMPO = Path(sys.executable).parent / "devtempo"
# Real data with known answers. It is not ours to publish, so it lies outside the repository.
REAL_DATA = Path(os.environ.get("DEVTEMPO_REAL_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Cli:
    home: Path

    def __call__(self, *arguments, code=0):
        """Returns what the command printed, having checked its exit code (None takes any)."""
        done = self.execute([str(own) for own in (DEVTEMPO, *arguments, "--home", self.home)])
        printed = done.stdout + done.stderr
        assert "Traceback" not in printed, printed
        assert code in (None, done.returncode), printed
        return printed

    def execute(self, command):
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def rows(self, query):
        return json.loads(self("sql", query, "--format", "json"))

    def frame(self, query):
        return pd.DataFrame(self.rows(query))

    def value(self, query):
        (row,) = self.rows(query)
        (value,) = row.values()
        return value

    def start(self, *arguments):
        """In a process group of its own, so that all that it starts can be killed at once."""
        command = [DEVTEMPO, *map(str, arguments), "--home", self.home]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, process_group=0)

    @contextmanager
    def serving(self, *, wait=True):
        """`devtempo up` on free ports. Gives its process, and the addresses of Dagster and MLflow."""
        ports = free_port(), free_port()
        with self.start("up", f"--port={ports[0]}", f"--mlflow-port={ports[1]}") as server:
            try:
                assert not wait or any("Ctrl-C" in line for line in server.stdout)
                yield server, [f"http://127.0.0.1:{port}" for port in ports]
            finally:
                server.terminate()


def show(table):
    print(table.round(3).to_string(), flush=True)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, timeout_s=300, step_s=1):
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(step_s)
    return found


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def report(label, taken_s, baseline, baseline_s):
    print(f"{label:<52}{taken_s:7.2f} s  {taken_s / baseline_s:7.3f} x {baseline} ({baseline_s:.2f} s)", flush=True)


def measured(cli, *arguments):
    """A command's seconds, and its peak memory in GB."""
    start, peak = time.perf_counter(), 0
    with cli.start(*arguments) as process, ThreadPoolExecutor() as pool:
        printed = pool.submit(process.communicate)
        while not wait([printed], 0.1).done:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
    assert process.returncode == 0, printed.result()
    return time.perf_counter() - start, peak / 1e9
