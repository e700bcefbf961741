"""A home as one ZIP file, and back."""

import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from devtempo_assets.settings import Home
from devtempo_assets.sheets.keys import key_of
from devtempo_assets.storage.databases import cluster_of, moved_path, sqlite_path
from devtempo_assets.storage.experiments import experiment_ids
from devtempo_assets.storage.home import MARKER, lock, names_in, open_home, put_in_place, scratch_file
from devtempo_assets.storage.ledger import WHOLE_HOME, Ledger
from devtempo_assets.storage.opening import open_with_views
from devtempo_assets.storage.registry_store import snapshot
from devtempo_models.errors import InputError, StoredDataError

# Made anew when they are needed, or else added in a way of their own.
_LEFT_OUT = (
    *("bundles", "catalogue.json", "devtempo.duckdb", "locks", "logs", "stamps.json", "training"),
    *("dagster", "ledger", "migrations", "settings.yaml", "tables"),
)


def back_up(home: Home, path: Path) -> None:
    if path.exists():
        raise InputError("this exists already. Name a new file.", path)
    ledger = Ledger(home)
    with lock(home, "run"), scratch_file(path.resolve().parent) as scratch:
        # The webhook's address is a secret.
        scratch.touch(0o600)
        with zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive:

            def add(file: Path) -> None:
                archive.write(file, file.relative_to(home.root))

            # The registry follows the ledger, and the models' files the registry, so that all that is named is there.
            for partition in (*experiment_ids(home), WHOLE_HOME):
                with lock(home, f"partition-{partition}"):
                    for file in [*_files(ledger.folder(partition)), *map(home.root.joinpath, ledger.files(partition))]:
                        add(file)
            with scratch_file(home.mlflow) as registry:
                snapshot(home, registry)
                if registry.exists():
                    archive.write(registry, sqlite_path(home).relative_to(home.root))
            rest = [own for name in names_in(home.root) if name not in _LEFT_OUT for own in _files(home.root / name)]
            for file in [*rest, *_files(home.dagster / "dagster.yaml")]:
                if file != moved_path(home) and not str(file).startswith(str(sqlite_path(home))):
                    add(file)
            if home.settings.exists():
                archive.writestr(home.settings.name, _without_cluster(home))
        put_in_place(scratch, path)


def _files(path: Path) -> Iterator[Path]:
    """Those in a folder, without unfinished ones; or the file itself."""
    below = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    return (own for own in (below if path.is_dir() else [path]) if own.is_file() and own.suffix != ".tmp")


def _without_cluster(home: Home) -> bytes:
    """A restored home must not write into the first one's databases."""
    if not cluster_of(home):
        return home.settings.read_bytes()
    root: Any = yaml.compose(home.settings.read_bytes())
    root.value = [(key, value) for key, value in root.value if key_of(key.value) != "cluster"]
    return str(yaml.serialize(root, allow_unicode=True)).encode()


def restore_into(home: Home, path: Path) -> None:
    if set(names_in(home.root)) - {"lost+found"}:
        raise InputError("this folder is not empty. Name a new one with --home.", home.root)
    home.root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".restoring-", dir=home.root) as scratch:
        try:
            with zipfile.ZipFile(path) as archive:
                archive.getinfo(MARKER)
                archive.extractall(scratch)
        except (zipfile.BadZipFile, KeyError, EOFError) as error:
            raise StoredDataError("this is no devtempo backup, or it is damaged.", path) from error
        open_home(Home(Path(scratch)))
        # Until the marker is there, nothing takes the folder for a home.
        for name in sorted(names_in(scratch), key=MARKER.__eq__):
            Path(scratch, name).replace(home.root / name)
    open_with_views(home)
