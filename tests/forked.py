"""Run each command in a fork of a process that has imported the large libraries, which spares seconds a command.

Servers, killed runs and the demo use the installed script.
"""

import gc
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Cli
from devtempo_assets.settings import turn_off_telemetry

_LIBRARIES = [
    "dagster",
    "dagster._core.storage.event_log",
    "dagster._core.storage.runs",
    "dagster._core.storage.schedules",
    "devtempo_assets.cli.main",
    "devtempo_assets.cli.run",
    "devtempo_assets.instance",
    "huggingface_hub.file_download",
    "matplotlib.backends.backend_agg",
    "matplotlib.figure",
    "mlflow",
    "mlflow.store.model_registry.sqlalchemy_store",
    "mlflow.store.tracking.sqlalchemy_store",
    "openpyxl",
    "pyarrow.dataset",
    "statsmodels.stats.multitest",
    "timm",
    "torch._dynamo",
]
_MAX_S = 600
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(_LIBRARIES)


class ForkedCli(Cli):
    def execute(self, command):
        turn_off_telemetry()
        with TemporaryDirectory() as scratch:
            outputs = [Path(scratch, name) for name in ("stdout", "stderr")]
            process = _CONTEXT.Process(target=_main, args=(command, dict(os.environ), os.getcwd(), outputs))
            process.start()
            process.join(_MAX_S)
            process.kill()
            return subprocess.CompletedProcess(command, process.exitcode, *(path.read_text() for path in outputs))


def _main(command, environment, folder, outputs):
    gc.freeze()
    os.chdir(folder)
    for descriptor, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.environ.update(environment)
    sys.argv = command
    from devtempo_assets.cli.main import main

    main()
