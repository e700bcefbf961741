"""Know that a partition is up to date without planning its steps, which is slow to start and grows with the home.

A stamp covers all that plans read. It is stored only after they found nothing to do, so losing it costs only time.
"""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from devtempo_assets.settings import Home, backbone_dir
from devtempo_assets.storage.experiments import experiment_ids, load_experiment
from devtempo_assets.storage.home import digest, names_in, read_json, write_json
from devtempo_assets.storage.ledger import WHOLE_HOME
from devtempo_assets.storage.registry import registry_state

# Of images, a plain run looks only at the names.
_IMAGES = (".tif", ".tiff", ".jpg", ".jpeg", ".png")


class Stamps:
    """As things stand when it is made. Each partition's is taken when it is first asked for."""

    def __init__(self, home: Home) -> None:
        self._home, self._stored = home, read_json(home.root / "stamps.json") or {}
        self._tables = names_in(home.root / "tables")
        shared_entries = [
            _identity(f"{home.root}/ledger/{WHOLE_HOME}/{step}.json") for step in ("duplicates", "models")
        ]
        self._shared = digest(_code(), registry_state(home), shared_entries, str(backbone_dir()), self._tables)
        self.of = cache(self._stamp)

    def is_current(self, partition: str) -> bool:
        return partition in self._stored and self._stored[partition] == self.of(partition)

    def all_are_current(self) -> bool:
        return all(map(self.is_current, [*experiment_ids(self._home), WHOLE_HOME]))

    def store(self, partitions: list[str]) -> None:
        write_json(self._home.root / "stamps.json", {partition: self.of(partition) for partition in partitions})

    def _stamp(self, partition: str) -> str:
        root = self._home.root
        # A folder's time changes when a file is deleted from it.
        stored = [_identity(f"{root}/tables/{table}/{partition}") for table in self._tables]
        stored += _identities(f"{root}/ledger/{partition}")
        if partition == WHOLE_HOME:
            pages = [(str(page), _identity(page)) for depth in range(3) for page in root.glob("reports" + "/*" * depth)]
            stored.append(_identity(self._home.catalogue))
            return digest(self._shared, stored, pages, [self.of(own) for own in experiment_ids(self._home)])
        decided = [_identity(f"{root}/{kind}/{partition}.json") for kind in ("experiments", "exclusions")]
        return digest(self._shared, stored, decided, _identities(load_experiment(self._home, partition).folder))


@cache
def _code() -> str:
    packages = Path(__file__).parents[2]
    sources = (path for name in ("devtempo_assets", "devtempo_models") for path in os.walk(packages / name))
    return digest([_identities(folder) for folder, _, _ in sorted(sources) if not folder.endswith("__pycache__")])


def _identities(folder: Path | str) -> list[object]:
    with suppress(OSError), os.scandir(folder) as entries:
        found = sorted((entry.name, entry.is_dir() or entry.name.endswith(_IMAGES)) for entry in entries)
        return [name if by_name else [name, _identity(f"{folder}/{name}")] for name, by_name in found]
    return []


def _identity(path: Path | str) -> object:
    """A copy can keep a file's size and modification time, but not the time of its last change."""
    with suppress(OSError):
        stat = os.stat(path)
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    return None
