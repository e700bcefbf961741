"""A digest of a folder's names, sizes and some of its bytes, in slices of time that fit a sensor's tick."""

import hashlib
import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from devtempo_assets.sheets.design import is_typed_file
from devtempo_models.formats.files import MAX_DEPTH, sampled_bytes

# A copy can reserve a file's whole size before it writes any of it, so sizes alone can stand still.
_SAMPLED_PER_FOLDER = 100
_BYTES_PER_SAMPLE = 2**20
_MAX_SAMPLES = 64
# These change when someone merely looks, or for as long as a program is open. rsync's hidden files do count.
_RESTLESS = re.compile(r"thumbs\.db|desktop\.ini|\.ds_store|@eadir|\._.*|~\$.*|\.~lock.*|.*\.log", re.IGNORECASE)


@dataclass
class Survey:
    """It can stop anywhere and go on later."""

    started_at: float
    digest: str = ""
    # Folders still to do, relative to the run's, and how many entries of the last are done.
    waiting: list[str] = field(default_factory=lambda: [""])
    n_done: int = 0


def advance(survey: Survey, folder: Path, deadline: float) -> bool:
    """Go on until `time.monotonic()` passes the deadline. Returns whether the survey is complete."""
    while survey.waiting:
        relative = survey.waiting[-1]
        with os.scandir(folder / relative) as found:
            entries = sorted((entry for entry in found if _counts(entry.name, relative)), key=lambda e: e.name)
        stride = len(entries) // _SAMPLED_PER_FOLDER + 1
        for index in range(survey.n_done, len(entries)):
            # Counted from the end, because copies go by name, and the last files are the ones in flight.
            sampled = (len(entries) - 1 - index) % stride == 0
            survey.digest = _hash([survey.digest.encode(), *_describe(entries[index], sampled)])
            survey.n_done += 1
            if time.monotonic() > deadline and survey.n_done < len(entries):
                return False
        survey.waiting.pop()
        survey.n_done = 0
        # Zarr stores nest a folder for each axis below those of the plate.
        if relative.count("/") < 2 * MAX_DEPTH:
            survey.waiting += [f"{relative}{e.name}/" for e in entries if e.is_dir() and not _leads_back(e)]
        if survey.waiting and time.monotonic() > deadline:
            return False
    return True


def _counts(name: str, relative: str) -> bool:
    return not _RESTLESS.fullmatch(name) and not (relative == "" and is_typed_file(name))


def _leads_back(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and Path(entry.path).parent.resolve().is_relative_to(Path(entry.path).resolve())


def _describe(entry: os.DirEntry[str], sampled: bool) -> list[bytes]:
    name = os.fsencode(entry.name)
    if not entry.is_file():
        return [name]
    try:
        return [name, file_digest(entry.path).encode() if sampled else str(entry.stat().st_size).encode()]
    except FileNotFoundError:
        return [name]


def file_digest(path: Path | str) -> str:
    """Of its size and sampled bytes; empty if it cannot be read."""
    try:
        return _hash(sampled_bytes(path, min(os.path.getsize(path) // _BYTES_PER_SAMPLE + 1, _MAX_SAMPLES)))
    except OSError:
        return ""


def _hash(blocks: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(blocks)).hexdigest()[:24]
