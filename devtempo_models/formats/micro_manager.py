"""Micro-Manager's notes on each TIFF page: its place in the run, its position's name, and its time."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import tifffile

from devtempo_models.errors import DamagedFileError
from devtempo_models.formats.decoding import field_name, position_fields, seconds
from devtempo_models.formats.pictures import unique_planes
from devtempo_models.formats.recording import Format, Found, Frame, PlaneKey, Position, check_size
from devtempo_models.formats.tiff import open_whole, zero_filled
from devtempo_models.formats.wells import well_in

_TAG = 51123


def prefix(field: str) -> str:
    return field.partition("_MMStack")[0]


def _notes(tiff: tifffile.TiffFile, page: int) -> dict[str, Any]:
    tags = tiff.pages.get(page).aspage().tags
    if not tags:
        raise zero_filled(Path(tiff.filehandle.path))
    return dict(tags.valueof(_TAG) or {})


def _clock_s(notes: Mapping[str, Any]) -> float:
    return seconds(notes.get("ElapsedTime-ms"), "ms")


def position_name(frame: Frame) -> str | None:
    with open_whole(frame.path) as tiff:
        return str(_notes(tiff, frame.plane).get("PositionName") or "") or None


def with_page_clocks(planes: Mapping[PlaneKey, Frame]) -> dict[PlaneKey, Frame]:
    timed: dict[PlaneKey, Frame] = {}
    for path, in_file in groupby(sorted(planes.items(), key=lambda item: item[1]), key=lambda item: item[1].path):
        with open_whole(path) as tiff:
            timed |= {key: frame._replace(clock_s=_clock_s(_notes(tiff, frame.plane))) for key, frame in in_file}
    return timed


def read_pages(folder: Path, path: Path, tiff: tifffile.TiffFile, format: Format) -> list[Position]:
    """For a file with no OME-XML, which Micro-Manager writes only when a run ends well."""
    check_size(path, n_planes=len(tiff.pages))
    planes: dict[str, list[tuple[PlaneKey, Frame]]] = defaultdict(list)
    channel_names, pixel_size_um = {}, None
    for page in range(len(tiff.pages)):
        notes = _notes(tiff, page)
        own = planes[str(notes.get("PositionName") or notes.get("PositionIndex", ""))]
        time = int(notes.get("FrameIndex", notes.get("Frame", len(own))))
        channel, z = (int(notes.get(name, 0)) + 1 for name in ("ChannelIndex", "SliceIndex"))
        own.append(((time, channel, z), Frame(path, page, _clock_s(notes))))
        channel_names[channel] = str(notes.get("Channel", ""))
        pixel_size_um = float(notes.get("PixelSizeUm") or 0) or None
    field = field_name(folder, path)
    fields = position_fields(prefix(field) if len(planes) > 1 else field, list(planes))
    return [
        Position(field, well_in(name, path.stem), format, unique_planes(own), channel_names, None, pixel_size_um)
        for field, (name, own) in zip(fields, planes.items(), strict=True)
    ]


def join_continuations(found: Found) -> list[Position]:
    """A file that reaches 4 GB goes on in NAME_1, NAME_2, ...; without OME-XML, only the names say so."""
    by_field = {position.field: position for position in found.positions}
    pieces: dict[str, list[Position]] = defaultdict(list)
    joined = []
    for position in found.positions:
        if "_MMStack" in next(iter(position.planes.values())).path.name:
            base = re.sub(r"_\d+$", "", position.field)
            pieces[base if base in by_field and _goes_on(by_field[base], position) else position.field].append(position)
        else:
            joined.append(position)
    # The pieces that are whole would pass for a shorter recording.
    torn = {re.sub(r"(_\d+)?\.ome\.tif$", "", problem.path or "") for problem in found.problems}
    torn |= {(problem.path or "").removesuffix(".ome.tif") for problem in found.problems}
    for field, parts in pieces.items():
        if any(str(part.planes[min(part.planes)].path).removesuffix(".ome.tif") in torn for part in parts):
            continue
        with found.setting_aside():
            joined.append(replace(parts[0], field=field, planes=_joined_planes(parts)))
    return joined


def _goes_on(first: Position, piece: Position) -> bool:
    """Positions called wt and wt_2 are imaged side by side, not one after the other."""
    return not piece.planes[min(piece.planes)].clock_s <= first.planes[max(first.planes)].clock_s


def _joined_planes(parts: list[Position]) -> dict[PlaneKey, Frame]:
    planes: dict[PlaneKey, Frame] = {}
    for part in sorted(parts, key=lambda part: (min(part.planes), part.planes[min(part.planes)].clock_s)):
        # A piece that describes only itself counts its time points from 0 again.
        shift = max(planes)[0] + 1 if planes.keys() & part.planes.keys() else 0
        planes |= {(time + shift, channel, z): frame for (time, channel, z), frame in part.planes.items()}
    times = {time for time, _, _ in planes}
    if len(times) <= max(times):
        gap = min(set(range(len(times) + 1)) - times)
        after = planes[min(key for key in planes if key[0] > gap)]
        if math.isnan(after.clock_s) or all(frame.path != after.path for key, frame in planes.items() if key[0] < gap):
            raise DamagedFileError(f"the file before it, with time point {gap + 1}, is missing. Copy that.", after.path)
    return planes
