"""Checks of a computer and a home. They download nothing."""

import os
import platform
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version

from joblib import cpu_count

from devtempo_assets.settings import Home, backbone_dir
from devtempo_assets.sheets.facility import Cluster, read_settings
from devtempo_assets.storage import registry
from devtempo_assets.storage.databases import cursor_on
from devtempo_assets.storage.experiments import experiment_ids, load_experiment
from devtempo_assets.storage.home import MARKER, names_in, open_home
from devtempo_assets.storage.ledger import WHOLE_HOME, Ledger
from devtempo_assets.storage.migrations import is_outdated, list_databases
from devtempo_assets.storage.mounts import sharing_fault
from devtempo_models.errors import DevtempoError, InputError
from devtempo_models.learning.backbones import BACKBONES, MOBILENET, Backbone, device, local_path, weights_of

FINE, NOTE, FAILED = "ok", "note", "FAILED"
_LIBRARIES = ("devtempo", "dagster", "duckdb", "mlflow", "torch", "onnxruntime")
# About what one full plate stores.
_PLATE_GB = 12
Finding = tuple[str, str]


def examine(home: Home) -> Iterator[tuple[str, str, str]]:
    """Each check's name, state and detail."""
    checks: dict[str, Callable[[], Finding]] = {"versions": _versions, "device": _device, "disk": partial(_disk, home)}
    checks |= {own.name.removeprefix("timm/"): partial(_backbone, own) for own in BACKBONES}
    yield from _run(checks)
    if not (home.root / MARKER).exists():
        yield "home", NOTE, f"There is none at {home.root} yet."
        return
    ((name, state, detail),) = _run({"home": partial(_home, home)})
    yield name, state, detail
    if state != FAILED:
        home_checks = {"shares": _shares, "tables": _tables, "schemas": _check_schemas, "models": _models}
        checks = {name: partial(check, home) for name, check in home_checks.items()}
        cluster = read_settings(home).cluster
        yield from _run(checks | ({"cluster": partial(_cluster, home, cluster)} if cluster else {}))


def _run(checks: dict[str, Callable[[], Finding]]) -> Iterator[tuple[str, str, str]]:
    for name, check in checks.items():
        try:
            yield name, *check()
        except (DevtempoError, OSError) as error:
            yield name, FAILED, str(error)


def _versions() -> Finding:
    return FINE, ", ".join([*(f"{name} {version(name)}" for name in _LIBRARIES), f"Python {platform.python_version()}"])


def _device() -> Finding:
    if device() == "cuda":
        import torch

        return FINE, f"{torch.cuda.get_device_name()}, and {cpu_count()} cores"
    if shutil.which("nvidia-smi"):
        return NOTE, f"{cpu_count()} cores. There is an NVIDIA driver, but PyTorch finds no GPU."
    return FINE, f"{cpu_count()} cores, no GPU"


def _disk(home: Home) -> Finding:
    folder = next(own for own in (home.root, *home.root.parents) if own.exists())
    if not os.access(folder, os.W_OK):
        raise InputError("you may not write here.", folder)
    free_gb = shutil.disk_usage(folder).free / 1e9
    state = FAILED if free_gb < 0.5 else NOTE if free_gb < _PLATE_GB else FINE
    return state, f"{free_gb:,.1f} GB free; a full plate takes about {_PLATE_GB}."


def _backbone(backbone: Backbone) -> Finding:
    path = local_path(backbone, backbone_dir())
    if path is None or (backbone is not MOBILENET and not path.exists()):
        return NOTE, f"Not here yet; {'the first run' if backbone is MOBILENET else 'only training'} needs it."
    weights_of(backbone, backbone_dir())
    return FINE, "Here, with the right checksum."


def _home(home: Home) -> Finding:
    read_settings(open_home(home))
    return FINE, f"{home.root}, with {len(experiment_ids(home))} experiments"


def _shares(home: Home) -> Finding:
    watched = read_settings(home).watch
    if offline := [str(own.folder) for own in watched if not own.is_online]:
        return FAILED, f"Empty or offline: {', '.join(offline)}"
    if away := [name for name in experiment_ids(home) if not names_in(load_experiment(home, name).folder)]:
        return NOTE, f"The raw files of {len(away)} experiments are away, such as {away[0]}. Their results stand."
    return FINE, f"{len(watched)} watched folders and every experiment's own can be read."


def _tables(home: Home) -> Finding:
    files = [file for partition in (*experiment_ids(home), WHOLE_HOME) for file in Ledger(home).files(partition)]
    if missing := [file for file in files if not (home.root / file).exists()]:
        return FAILED, f"{len(missing)} files are missing, such as {missing[0]}. `devtempo run` makes them again."
    return FINE, f"All {len(files):,} files are there."


def _check_schemas(home: Home) -> Finding:
    if outdated := [database.title for database in list_databases(home) if is_outdated(database)]:
        return FAILED, f"The database schema of {' and '.join(outdated)} is out of date. `devtempo run` migrates it."
    return FINE, "The databases of MLflow and Dagster match the installed versions."


def _models(home: Home) -> Finding:
    rows = [*registry.model_rows(home), *registry.detector_rows(home)]
    for row in rows:
        registry.checked_folder(home, row)
    return FINE, f"{len(rows)} versions, each with the right checksum."


def _cluster(home: Home, cluster: Cluster) -> Finding:
    if fault := sharing_fault(home):
        raise InputError(fault, home.root)
    with cursor_on(cluster.dagster_database):
        from devtempo_assets.cluster import unserved_queues
    if unserved := unserved_queues(cluster):
        return FAILED, f"No worker serves the queue `{unserved[0]}`."
    return FINE, "PostgreSQL, Redis and the workers answer."
