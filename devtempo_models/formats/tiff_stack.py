"""TIFF stacks: plain and ImageJ here, OME and Micro-Manager in modules of their own."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import tifffile

from devtempo_models.errors import InputError
from devtempo_models.formats import micro_manager, ome_tiff
from devtempo_models.formats.channel_names import join_channel_files
from devtempo_models.formats.decoding import field_name, seconds, time_lapses
from devtempo_models.formats.frame_names import MIN_SERIES
from devtempo_models.formats.recording import Format, Found, Frame, PlaneKey, Position, check_size
from devtempo_models.formats.tiff import TIFF_SUFFIXES, open_stacks, open_whole, require_whole_stacks, zero_filled
from devtempo_models.formats.wells import well_in

_MICRONS = ("um", "µm", "micron", "microns", "\\u00B5m")
_TIME_IN_NAME = re.compile(r"(?<![a-z])(?:t|time|frame)[_-]?(\d+)", re.IGNORECASE)


def _scan(folder: Path, paths: Sequence[Path]) -> Found:
    found = Found()
    listed = set(paths)
    alike: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        if path.suffix.lower() in TIFF_SUFFIXES:
            alike[re.sub(r"\d+", "0", str(path))].append(path)
    for group in alike.values():
        if found.claimed.issuperset(group) or not _are_stacks(folder, group, listed):
            continue
        for path in group:
            # Each file of a set describes all of it, so the set is read from its first file alone.
            if path not in found.claimed:
                found.claimed.add(path)
                with found.setting_aside():
                    _read(folder, path, listed, found)
    found.positions = _named_apart(join_channel_files(micro_manager.join_continuations(found)))
    return found


def _are_stacks(folder: Path, group: list[Path], listed: set[Path]) -> bool:
    """Tell stacks from numbered frames by a few of the files whose names differ only in numbers."""
    n_stills = 0
    for path in dict.fromkeys([group[0], group[len(group) // 2], group[-1]]):
        probe = Found()
        with suppress(InputError, OSError):
            _read(folder, path, listed, probe)
            keys = [key for position in probe.positions for key in position.planes]
            if probe.problems or (len(keys) > 1 and not _is_time_point(probe.positions, group)):
                return True
            n_stills += 1
    return not n_stills


def _is_time_point(positions: list[Position], group: list[Path]) -> bool:
    """A long series t001, t002, ... of files that each hold a few slices or channels is numbered frames too."""
    named_times = {found[1] for path in group if (found := _TIME_IN_NAME.search(path.stem))}
    n_named_times = len(named_times)
    (position, *others), n_times = positions, len({key[0] for key in positions[0].planes})
    if others or {frame.path for frame in position.planes.values()} - {next(iter(position.planes.values())).path}:
        return False
    if n_times == 1:
        # T1 to T8 could be tanks, each a stack that calls its time points slices.
        is_padded = n_named_times >= MIN_SERIES and min(map(len, named_times)) >= 3
        return is_padded or n_named_times > len(position.planes)
    # Pages with no name for their axis, and no times.
    is_timed = position.nominal_interval_s or math.nan, *(frame.clock_s for frame in position.planes.values())
    return all(map(math.isnan, is_timed)) and n_named_times > max(n_times, MIN_SERIES)


def planes_inside(path: Path) -> list[Position]:
    """What one file holds, by itself."""
    found = Found()
    _read(path.parent, path, {path}, found)
    return found.positions


def _read(folder: Path, path: Path, listed: set[Path], found: Found) -> None:
    with open_whole(path) as tiff:
        first, n_problems = tiff.pages.first, len(found.problems)
        positions = (
            time_lapses(ome_tiff.read_set(folder, path, tiff, listed, TIFF_STACK, found)) if first.is_ome else []
        )
        # Where the XML is absent, or takes each page for an image of its own, the pages still know their places.
        if first.is_micromanager and len(found.problems) == n_problems and all(len(p.planes) == 1 for p in positions):
            positions = micro_manager.read_pages(folder, path, tiff, TIFF_STACK)
        elif not first.is_ome:
            positions = [_plain_position(field_name(folder, path), path, tiff)]
    found.positions += positions


def _plain_position(field: str, path: Path, tiff: tifffile.TiffFile) -> Position:
    imagej = tiff.imagej_metadata or {}
    pixels_per_unit = tiff.pages.first.resolution[0]
    labels = imagej.get("Labels") or []
    n_channels = imagej.get("channels", 1)
    return Position(
        field,
        well_in(path.stem, field),
        TIFF_STACK,
        {key: Frame(path, page) for key, page in _pages(path, tiff).items()},
        dict(enumerate(map(str, labels[:n_channels]), start=1)) if n_channels > 1 and isinstance(labels, list) else {},
        nominal_interval_s=seconds(imagej.get("finterval"), imagej.get("tunit", "s")),
        pixel_size_um=1 / pixels_per_unit if imagej.get("unit") in _MICRONS and pixels_per_unit else None,
    )


def _pages(path: Path, tiff: tifffile.TiffFile) -> dict[PlaneKey, int]:
    series, *others = tiff.series
    if not tiff.pages.get(-1).aspage().tags:
        raise zero_filled(path)
    page = series.keyframe
    # A thumbnail is a smaller image of its own, after the stack.
    if any(len(other) > 1 or 4 * other.keyframe.size > page.size for other in others):
        # Frames that were appended one by one, or crops whose size varies, each count as a series.
        if any(set(each.axes) & set("CZ") for each in tiff.series):
            raise InputError("it holds several stacks. Save each position as one file, or as OME-TIFF.", path)
        check_size(path, n_frames=len(tiff.pages))
        pages = [index for index in range(len(tiff.pages)) if not tiff.pages.get(index).aspage().is_reduced]
        return {(time, 1, 1): index for time, index in enumerate(pages)}
    axes = list(zip(series.axes, series.shape, strict=True))[: series.ndim - page.ndim]
    axes = [(axis if axis in "CZ" else "T", size) for axis, size in axes if size > 1]
    sizes = dict(axes)
    if len(sizes) < len(axes):
        raise InputError(
            f"its axes ({series.axes}) hold several positions, or are unnamed. "
            "Save each position as one ImageJ hyperstack, or all as OME-TIFF.",
            path,
        )
    check_size(path, n_frames=sizes.get("T", 1), n_planes=series.size // max(page.size, 1))
    places = (dict(zip(sizes, place, strict=True)) for place in product(*map(range, sizes.values())))
    return {(at.get("T", 0), at.get("C", 0) + 1, at.get("Z", 0) + 1): index for index, at in enumerate(places)}


def _named_apart(positions: list[Position]) -> list[Position]:
    """a.tif and a.ome.tif are two fields."""
    by_field: dict[str, list[Position]] = defaultdict(list)
    for position in positions:
        by_field[position.field].append(position)
    return [
        replace(position, field=field + "".join(next(iter(position.planes.values())).path.suffixes[-2:]))
        if len(namesakes) > 1
        else position
        for field, namesakes in by_field.items()
        for position in namesakes
    ]


TIFF_STACK = Format("tiff_stack", _scan, open_stacks, require_whole=require_whole_stacks)
