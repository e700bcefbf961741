"""Where things are. The only module that reads the environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_QUIET_AND_OFFLINE = {
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "HF_HUB_VERBOSITY": "error",
    # Each of our threads has a core, and OpenCV's own would only compete with them.
    "OPENCV_FOR_THREADS_NUM": "1",
    "OPENCV_LOG_LEVEL": "ERROR",
    "OPENCV_FFMPEG_LOGLEVEL": "-8",
}
# Marks a server, and all that it starts, with its name and its home's path.
SERVICE_MARK = "DEVTEMPO_SERVING"


@dataclass(frozen=True)
class Home:
    """The folder that holds all state."""

    root: Path

    @property
    def catalogue(self) -> Path:
        return self.root / "devtempo.duckdb"

    @property
    def settings(self) -> Path:
        return self.root / "settings.yaml"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @property
    def mlflow(self) -> Path:
        return self.root / "mlflow"


def find_home(path: Path | None = None) -> Home:
    return Home((path or Path(os.environ.get("DEVTEMPO_HOME") or "devtempo-home")).expanduser().resolve())


def backbone_dir() -> Path | None:
    folder = os.environ.get("DEVTEMPO_BACKBONE_DIR")
    return Path(folder).expanduser() if folder else None


def with_variables(text: str) -> str:
    """Fills in each ${NAME}, so that a password need not stand in a file."""
    return os.path.expandvars(text)


def announce_home(home: Home) -> None:
    """For the definitions that this process loads later."""
    os.environ["DEVTEMPO_HOME"] = str(home.root)


def announce_database(url: str) -> dict[str, str]:
    """Dagster's configuration is stored and sent to workers, so it only names a variable."""
    os.environ["DEVTEMPO_DAGSTER_DATABASE"] = url
    return {"env": "DEVTEMPO_DAGSTER_DATABASE"}


def turn_off_telemetry() -> None:
    """Call before importing MLflow, Hugging Face or OpenCV, which read these once."""
    for name, value in _QUIET_AND_OFFLINE.items():
        os.environ.setdefault(name, value)


def build_child_environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Return this process's environment, with telemetry off and with `variables`."""
    return {**_QUIET_AND_OFFLINE, **os.environ, **variables}


def service_environment(home: Home, dagster_home: Path, registry_uri: str) -> dict[str, str]:
    """For the Dagster and MLflow servers of a home."""
    variables = {
        "DEVTEMPO_HOME": str(home.root),
        "MLFLOW_LOGGING_LEVEL": "ERROR",
        "MLFLOW_BACKEND_STORE_URI": registry_uri,
        "DAGSTER_HOME": str(dagster_home),
        # The UI alone needs none of MLflow's background workers.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    return build_child_environment(variables)
