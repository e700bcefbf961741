"""Keyence BZ-X exports: one plane a file, with the clock in an XML block near its end."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from devtempo_models.formats.pictures import open_pictures, pictures_among, unique_planes
from devtempo_models.formats.recording import Format, Found, Frame, PlaneKey, Position
from devtempo_models.formats.wells import parse_well

_NAME = re.compile(r"(?:^|_)(?:XY\d+|W\d+_P\d+)_(?:.*_)?(?:CH(\d+)|CHF|Overlay)$")
_TOKEN = re.compile(r"(XY|W|P|Z|T(?=\d{4}))(\d+)")
_TICKS = re.compile(rb"<ShootingDateTime[^>]*>\s*(\d+)")
_WIDTH = re.compile(rb"<Width[^>]*>\s*(\d+)")
_TICKS_PER_S = 10_000_000
_TILE_DIGITS = 5


def _scan(folder: Path, paths: Sequence[Path]) -> Found:
    found = Found()
    by_field: dict[str, list[tuple[PlaneKey, Frame]]] = defaultdict(list)
    for path in pictures_among(paths):
        if name := _NAME.search(path.stem):
            found.claimed.add(path)
            if name[1]:
                # Names repeat their folders' tokens, and come last so that they win over a prefix that looks like one.
                words = [*path.parent.parts[len(folder.parts) :], *path.stem.split("_")]
                tokens = {token[1]: token[2] for token in map(_TOKEN.fullmatch, words) if token}
                tile = re.search(rf"_XY\d+_(\d{{{_TILE_DIGITS}}})_", f"_{path.stem}")
                place = [f"XY{tokens['XY']}"] if "XY" in tokens else [f"W{tokens['W']}", f"P{tokens['P']}"]
                key = (int(tokens.get("T", 1)), int(name[1]), int(tokens.get("Z", 1)))
                by_field["-".join(place + ([tile[1]] if tile else []))].append((key, Frame(path)))
    # XY counts along a serpentine path, so only the empty file that marks a folder tells its well.
    markers = {path: well for path in paths if path.name[0] == "_" and (well := parse_well(path.name[1:]))}
    n_markers = Counter(path.parent for path in markers)
    marked = {path.parent: well for path, well in markers.items() if n_markers[path.parent] == 1}
    tiled = {field.rpartition("-")[0] for field in by_field}
    for field, planes in by_field.items():
        if field in tiled:
            # The stitched picture shows the tiles' embryos again.
            found.claimed -= {frame.path for _, frame in planes}
            continue
        with found.setting_aside():
            first = planes[0][1].path
            well = next((marked[parent] for parent in first.parents if parent in marked), None)
            found.positions.append(
                Position(field, well, KEYENCE, unique_planes(planes), pixel_size_um=_pixel_size_um(first))
            )
    found.claimed |= markers.keys() if by_field else set()
    return found


def _tail(path: Path) -> bytes:
    """From the XML block on; empty if there is none."""
    with path.open("rb") as file:
        for length in (2**14, 2**19):
            file.seek(max(os.fstat(file.fileno()).st_size - length, 0))
            if (start := (tail := file.read()).find(b"<Data")) >= 0:
                return tail[start:]
    return b""


def keyence_clock_s(frame: Frame) -> float:
    ticks = _TICKS.search(_tail(frame.path))
    return int(ticks[1]) / _TICKS_PER_S if ticks else math.nan


def _pixel_size_um(path: Path) -> float | None:
    """The block gives the frame's width twice: in pixels, and in nanometres."""
    widths = sorted({int(width) for width in _WIDTH.findall(_tail(path))} - {0})
    return widths[1] / widths[0] / 1000 if len(widths) == 2 else None


KEYENCE = Format("keyence", _scan, open_pictures, read_clock_s=keyence_clock_s, names_its_axes=True)
