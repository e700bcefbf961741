"""From a folder to its positions, reading names and headers only."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from devtempo_models.errors import InputError
from devtempo_models.formats.acquifer import ACQUIFER
from devtempo_models.formats.files import is_zarr, list_folder, list_subfolders, require_folder, require_text
from devtempo_models.formats.frame_names import MIN_SERIES
from devtempo_models.formats.keyence import KEYENCE
from devtempo_models.formats.leica import LIF
from devtempo_models.formats.movie import MOVIE, MOVIE_SUFFIXES
from devtempo_models.formats.nikon import ND2
from devtempo_models.formats.numbered import NUMBERED, scan_by_pattern
from devtempo_models.formats.ome_zarr import OME_ZARR
from devtempo_models.formats.pictures import PICTURE_SUFFIXES
from devtempo_models.formats.points import POINT_SUFFIXES, POINTS
from devtempo_models.formats.recording import Format, Found, Position
from devtempo_models.formats.stills import STILLS
from devtempo_models.formats.tiff_stack import TIFF_STACK
from devtempo_models.formats.zeiss import CZI

# A file goes to the first format that claims it.
_INSTRUMENTS = (ACQUIFER, KEYENCE, TIFF_STACK, OME_ZARR, ND2, CZI, LIF)
FORMATS = {reader.name: reader for reader in (*_INSTRUMENTS, NUMBERED, MOVIE, STILLS, POINTS)}
IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, *MOVIE_SUFFIXES, ".zarr", ".nd2", ".czi", ".lif")
_WORD = re.compile("[a-z]{4,}")
_DERIVED = {
    "mask",
    "masks",
    "overlay",
    "montage",
    "substack",
    "overview",
    "preview",
    "export",
    "exports",
    "segmentation",
}
_SECOND_COPY = re.compile(r" (- copy|copy)( \(?\d\)?)?\.|\d\d \(\d\)\.")


@dataclass(frozen=True)
class Listing:
    positions: list[Position]
    problems: list[InputError]
    # Files, and subfolders that were not entered, which no reader took.
    ignored: list[Path]
    junk: list[Path]


def scan_folder(folder: Path, *, format: str | None = None, file_pattern: str | None = None) -> Listing:
    """List the fields of one imaging run. A field that cannot be used becomes a problem; the rest go on."""
    require_folder(folder)
    top, subfolders, junk = ([folder], [], []) if is_zarr(folder) else list_folder(folder)

    @cache
    def everything() -> list[Path]:
        below, junk_below = list_subfolders(subfolders)
        junk.extend(junk_below)
        return top + below

    if file_pattern:
        found = scan_by_pattern(folder, everything(), file_pattern)
    elif format:
        found = _scan(folder, [FORMATS[format]], everything())
    else:
        found = _without_copies(folder, top, everything if subfolders else None)
    if not found.positions and not found.problems:
        raise InputError(_nothing_found(format, everything()), folder)
    seen = everything() if everything.cache_info().currsize else top + subfolders
    for path in found.claimed:
        require_text(path)
    counts = Counter(position.field for position in found.positions)
    found.problems += [
        InputError(f"two sets of files make the field {field}. Rename or remove one.", folder)
        for field, count in counts.items()
        if count > 1
    ]
    positions = sorted((p for p in found.positions if counts[p.field] == 1), key=lambda position: position.field)
    return Listing(positions, found.problems, [path for path in seen if path not in found.claimed], junk)


def _without_copies(folder: Path, top: list[Path], everything: Callable[[], list[Path]] | None) -> Found:
    """Files whose names say that they were made from others are read only if there is nothing else."""

    def originals(paths: list[Path]) -> list[Path]:
        start = len(str(folder))
        return [path for path in paths if not _is_derived(str(path)[start:].lower())]

    found = _first_kind(folder, originals(top), everything and (lambda: originals(everything())))
    return found if found.positions or found.problems else _first_kind(folder, top, everything)


def _is_derived(relative: str) -> bool:
    return bool(set(_WORD.findall(relative)) & _DERIVED or _SECOND_COPY.search(relative))


def _first_kind(folder: Path, top: list[Path], everything: Callable[[], list[Path]] | None) -> Found:
    """Raw images often have copies beside or below them (exports, crops, previews), which must not count twice.

    So only the first of these is read: an instrument's files, then numbered frames, in the folder itself; the same
    in its subfolders; movies; single pictures.
    """
    reaches = [lambda: top, *([everything] if everything else [])]
    fallback = Found()
    for reach in reaches:
        for readers in (_INSTRUMENTS, (NUMBERED,)):
            found = _scan(folder, readers, [path for path in reach() if path not in fallback.claimed])
            longest = max((len(position.planes) for position in found.positions), default=0)
            if longest >= (MIN_SERIES if NUMBERED in readers else 1):
                found.problems += fallback.problems
                found.claimed |= fallback.claimed
                return found
            if found.problems:
                fallback.problems = list({str(p): p for p in fallback.problems + found.problems}.values())
                fallback.claimed |= found.claimed
    if fallback.problems:
        return fallback
    movies = (_scan(folder, (MOVIE,), reach()) for reach in reaches)
    found = next((each for each in movies if each.claimed), found)
    return found if found.claimed else _scan(folder, (STILLS,), reaches[-1]())


def _scan(folder: Path, readers: Sequence[Format], paths: Sequence[Path]) -> Found:
    found = Found()
    for reader in readers:
        own = reader.scan(folder, paths)
        found.positions += own.positions
        found.problems += own.problems
        found.claimed |= own.claimed
        paths = [path for path in paths if path not in own.claimed] if own.claimed else paths
    return found


def _nothing_found(format: str | None, paths: list[Path]) -> str:
    if format == POINTS.name:
        return (
            "this folder has no table of points. Put in a CSV, TSV or Parquet file for each embryo, whose header "
            "names the columns t, x, y and z."
        )
    if format:
        return f"this folder has no files of format {format}. Correct or remove `format`."
    has_tables = any(path.name.lower().endswith(POINT_SUFFIXES) for path in paths)
    points = " If its tables hold the positions of nuclei, set `modality: points`." * has_tables
    return f"this folder has no images that devtempo reads. Put one run's images in it.{points}"
