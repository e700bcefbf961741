"""Open a home, and write into it so that a crash leaves no half file."""

import glob
import hashlib
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from devtempo_assets.settings import Home
from devtempo_models.errors import InputError, StoredDataError

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT_VERSION = 1
MARKER = "devtempo.json"
_MIN_FREE_BYTES = 20_000_000


def open_home(home: Home, *, create: bool = False) -> Home:
    """Check that this devtempo can read the home, before anything in it is touched."""
    # Dagster and MLflow put the path in a URL unescaped, and would open their databases somewhere else.
    if odd := re.search(r"\?|%[0-9a-fA-F]{2}", str(home.root)):
        raise InputError(f"a home's path cannot contain {odd[0]!r}. Rename the folder.", home.root)
    marker = home.root / MARKER
    if not marker.exists():
        if not create:
            raise InputError(
                "there is no devtempo home here. Start with `devtempo run FOLDER`, or give --home.", home.root
            )
        write_json(marker, {"format_version": FORMAT_VERSION})
    try:
        version = int(json.loads(marker.read_bytes())["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise StoredDataError("this file is damaged. Restore it from a backup.", marker) from error
    if version > FORMAT_VERSION:
        raise StoredDataError(
            f"this home has format {version}, and this devtempo reads up to {FORMAT_VERSION}. Upgrade devtempo.",
            home.root,
        )
    return home


def require_space(home: Home) -> None:
    if shutil.disk_usage(home.root).free < _MIN_FREE_BYTES:
        raise StoredDataError("its disk is full. Free some space and run again; finished work is kept.", home.root)


@contextmanager
def naming_a_full_disk(home: Home) -> Iterator[None]:
    """SQLite, DuckDB and Dagster each have errors of their own for it."""
    try:
        yield
    except Exception:
        require_space(home)
        raise


def lock(home: Home, name: str) -> BaseFileLock:
    """A lock across processes, which the system frees if its holder dies."""
    from filelock import FileLock

    (home.root / "locks").mkdir(exist_ok=True)
    return FileLock(home.root / "locks" / f"{name}.lock")


def lock_is_held(home: Home, name: str) -> bool:
    try:
        with lock(home, name).acquire(blocking=False):
            return False
    except TimeoutError:
        return True


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    scratch = folder / f".{uuid.uuid4().hex}.tmp"
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def alias_without_glob(directory: Path) -> Iterator[Path]:
    """Yield `directory`, or a symbolic link to it if Dagster would misread its path as a glob pattern."""
    if glob.escape(str(directory)) == str(directory):
        yield directory
        return
    with tempfile.TemporaryDirectory() as scratch:
        (alias := Path(scratch) / directory.name).symlink_to(directory)
        yield alias


def write_whole(path: Path, content: bytes) -> None:
    with scratch_file(path.parent) as scratch:
        scratch.write_bytes(content)
        put_in_place(scratch, path)


def name_by_content(scratch: Path) -> str:
    """Keep a Parquet file under a name that no other content has."""
    if not (path := scratch.with_name(f"{sha256(scratch)[:24]}.parquet")).exists():
        put_in_place(scratch, path)
    return path.name


def put_in_place(scratch: Path, path: Path) -> None:
    with scratch.open("rb+") as file:
        os.fsync(file.fileno())
    scratch.replace(path)


def names_in(folder: Path | str) -> list[str]:
    """Sorted; none if there is no such folder."""
    try:
        return sorted(os.listdir(folder))
    except FileNotFoundError:
        return []


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_json(path: Path) -> Any:
    """None if there is no such file."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None


def write_json(path: Path, value: object) -> None:
    """Leaves the file alone if it already says this."""
    content = json.dumps(value, indent=1, sort_keys=True).encode()
    if not path.exists() or path.read_bytes() != content:
        write_whole(path, content)
