"""Numbered TIFF, PNG or JPEG frames, flat or in folders, by their names or by the lab's own pattern."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from devtempo_models.errors import DamagedFileError, InputError
from devtempo_models.formats.channel_names import join_channel_files
from devtempo_models.formats.frame_names import Reading, read_names
from devtempo_models.formats.keyence import keyence_clock_s
from devtempo_models.formats.pattern import compile_pattern, read_name
from devtempo_models.formats.pictures import open_pictures, pictures_among, unique_planes
from devtempo_models.formats.recording import Format, Found, Frame, Position
from devtempo_models.formats.tiff import TIFF_SUFFIXES
from devtempo_models.formats.tiff_stack import planes_inside
from devtempo_models.formats.wells import well_in

_DAY = re.compile(r"\d{4}-?\d\d-?\d\d|(day|part)_?\d+", re.IGNORECASE)


def _relative(folder: Path, path: Path) -> str:
    return "/".join(path.parts[len(folder.parts) :])


def _scan(folder: Path, paths: Sequence[Path]) -> Found:
    by_name: dict[str, list[Path]] = defaultdict(list)
    for path in pictures_among(paths):
        by_name[_relative(folder, path).rpartition(".")[0].removesuffix(".ome")].append(path)
    named, unclear = [], []
    for series in read_names(list(by_name)):
        if isinstance(series, InputError):
            unclear.append(InputError(series.reason, by_name[str(series.path)][0]))
        else:
            named += [(path, reading) for name, reading in series.items() for path in by_name[name]]
    found = _positions(named)
    found.positions = join_channel_files(found.positions)
    _require_whole_wells(found)
    found.problems += unclear
    return found


def scan_by_pattern(folder: Path, paths: Sequence[Path], pattern: str) -> Found:
    compiled, pictures = compile_pattern(pattern), pictures_among(paths)
    found = _positions((path, said) for path in pictures if (said := read_name(compiled, _relative(folder, path))))
    if pictures and not found.claimed:
        example = _relative(folder, pictures[len(pictures) // 2])
        raise InputError(f"no image fits `file_pattern`. They are named like {example}.", folder)
    return found


def _positions(named: Iterable[tuple[Path, Reading]]) -> Found:
    found = Found()
    by_field: dict[str, list[tuple[Path, Reading]]] = defaultdict(list)
    for path, reading in named:
        found.claimed.add(path)
        by_field[reading.field].append((path, reading))
    for field, files in by_field.items():
        with found.setting_aside():
            found.positions.append(_position(field, files))
    return found


def _position(field: str, files: list[tuple[Path, Reading]]) -> Position:
    said = {reading.channel for _, reading in files}
    if all(isinstance(channel, int) for channel in said):
        number_of = {channel: int(channel) + (0 in said) for channel in said}
    else:
        number_of = {channel: number for number, channel in enumerate(sorted(said, key=str), start=1)}
    z_shift = int(any(reading.z_slice == 0 for _, reading in files))
    names = {number: channel for channel, number in number_of.items() if isinstance(channel, str)}
    inside = _inside([path for path, _ in files])
    pages = _pages(inside) if inside else [(1, 1, 0)]
    planes = unique_planes(
        (
            (said.time, number_of[said.channel] + channel - 1, said.z_slice + z_shift + z - 1),
            Frame(path, page, said.clock_s),
        )
        for path, said in files
        for channel, z, page in pages
    )
    well = files[0][1].well or well_in(field)
    position = Position(field, well, NUMBERED, planes, names, channels_from_names=len(said) > 1)
    if inside is None:
        return position
    position = replace(position, channel_names=names or inside.channel_names, pixel_size_um=inside.pixel_size_um)
    # Opening every file for a clock is worth it only if one of them has one.
    for read_clock_s in (_own_clock_s, keyence_clock_s):
        if not math.isnan(read_clock_s(next(iter(inside.planes.values())))):
            return replace(position, format=replace(NUMBERED, read_clock_s=read_clock_s))
    return position


def _inside(paths: list[Path]) -> Position | None:
    """What one TIFF of a series holds, which stands for them all."""
    for path in (paths[0], paths[-1]):
        with suppress(DamagedFileError):
            return next(iter(planes_inside(path)), None) if path.suffix.lower() in TIFF_SUFFIXES else None
    return None


def _pages(inside: Position) -> list[tuple[int, int, int]]:
    """Channel, slice and page. A file is one time point, so pages that have no other name are slices."""
    first_time, first_channel, first_z = min(inside.planes)
    return [
        (channel - first_channel + 1, z - first_z + time - first_time + 1, frame.plane)
        for (time, channel, z), frame in inside.planes.items()
    ]


def _own_clock_s(frame: Frame) -> float:
    """Micro-Manager's or OME's."""
    frames = (own for position in planes_inside(frame.path) for own in position.planes.values())
    return next((own.clock_s for own in frames if own.plane == frame.plane), math.nan)


def _require_whole_wells(found: Found) -> None:
    """Frames that go on in another folder would be a second field, with the same embryos."""
    by_well: dict[str | None, list[Position]] = defaultdict(list)
    for position in found.positions:
        by_well[position.well or _DAY.sub("", position.field)].append(position)
    for parts in by_well.values():
        parts.sort(key=lambda position: min(position.planes))
        if len(parts) > 1 and all(max(a.planes)[0] < min(b.planes)[0] for a, b in pairwise(parts)):
            found.positions = [position for position in found.positions if all(position is not p for p in parts)]
            reason = (
                f"{parts[1].field} begins where {parts[0].field} ends. Say with `file_pattern` whether they are one "
                'field ("*/{well}_{frame}") or two ("{field}/{well}_{frame}").'
            )
            found.problems.append(InputError(reason, parts[1].planes[min(parts[1].planes)].path))


NUMBERED = Format("numbered", _scan, open_pictures)
