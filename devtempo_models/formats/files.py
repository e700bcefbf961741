"""List a folder without its junk, and notice changes without reading files whole or trusting their dates."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from devtempo_models.errors import InputError, UnreachableError
from devtempo_models.formats.recording import MAX_PLANES, Format, Frame

MAX_DEPTH = 6
SAMPLE_BYTES = 2048
_SAMPLES_PER_FRAME = 4
_JUNK = re.compile(r"\.|~\$|[$#]recycle|(__macosx|@eadir|system volume information|lost\+found|desktop\.ini)$")
_THUMBNAIL = re.compile(r"(?<![a-z])thumb(s|nails?)?(?![a-z])|_thumb[0-9a-f]{8}-")
_ZARR_MARKERS = (".zattrs", "zarr.json")


def is_junk(name: str) -> bool:
    name = name.lower()
    return bool(_JUNK.match(name) or ("thumb" in name and _THUMBNAIL.search(name)))


def is_zarr(folder: Path) -> bool:
    return folder.suffix.lower() == ".zarr" or has_zarr_header(folder)


def has_zarr_header(folder: Path) -> bool:
    return any((folder / marker).exists() for marker in _ZARR_MARKERS)


def require_text(path: Path) -> None:
    """A name from an old Windows share can hold bytes that no table can store."""
    shown = str(path).encode(errors="replace").decode()
    if shown != str(path):
        raise InputError("its name has letters that cannot be read. Rename it, or mount its share as UTF-8.", shown)


def require_folder(folder: Path) -> None:
    """A share that is not mounted often shows as an empty folder."""
    require_text(folder)
    if folder.is_file():
        raise InputError("this is not a folder. Name the folder that holds it.", folder)
    if not folder.is_dir():
        raise UnreachableError("this folder is missing. Check the path, and that its share is mounted.", folder)
    if not os.listdir(folder):
        raise UnreachableError("this folder is empty. Put one run's images in it, or mount its share.", folder)


def list_folder(folder: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """Its files, its subfolders and its junk. A Zarr store counts as one file."""
    files: list[Path] = []
    folders: list[Path] = []
    junk: list[Path] = []
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            path = folder / entry.name
            if is_junk(entry.name):
                junk.append(path)
            else:
                (folders if entry.is_dir() and not is_zarr(path) else files).append(path)
    return files, folders, junk


def list_subfolders(folders: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The files and the junk of these folders and all below them."""
    files: list[Path] = []
    junk: list[Path] = []
    # Links can lead to one folder twice, or in a circle.
    seen = {folder.parent.resolve() for folder in folders}
    waiting = [(folder, 1) for folder in reversed(folders)]
    while waiting:
        folder, depth = waiting.pop()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        if depth > MAX_DEPTH or len(files) > MAX_PLANES:
            raise InputError(
                f"a run may be {MAX_DEPTH} folders deep and hold {MAX_PLANES:,} files. Name the folder of one run.",
                folder,
            )
        own, below, own_junk = list_folder(folder)
        files += own
        junk += own_junk
        waiting += [(subfolder, depth + 1) for subfolder in reversed(below)]
    return files, junk


def sampled_bytes(path: Path | str, n_frames: int = 1) -> Iterable[bytes]:
    """A file's size, and evenly spaced blocks from its first byte to its last."""
    n_samples = _SAMPLES_PER_FRAME * n_frames
    with open(path, "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        yield str(size).encode()
        last = max(size - SAMPLE_BYTES, 0)
        for offset in [*(int(index * (last / (n_samples - 1))) for index in range(n_samples - 1)), last]:
            file.seek(offset)
            yield file.read(SAMPLE_BYTES)


def pixel_fingerprint(format: Format, frames: Sequence[Frame]) -> str:
    """Changes when these frames do. Names play no part, so correcting a clock or moving a folder decodes nothing."""
    digest = hashlib.sha256(repr([frame.plane for frame in frames]).encode())
    for path, n_frames in Counter(format.files(frames)).items():
        for block in sampled_bytes(path, n_frames):
            digest.update(block)
    return digest.hexdigest()[:24]
