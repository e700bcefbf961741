"""ACQUIFER folders: one plane a file, described by tokens in its name."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from devtempo_models.formats.pictures import open_pictures, pictures_among, unique_planes
from devtempo_models.formats.recording import Format, Found, Frame, Position
from devtempo_models.formats.wells import well_name

BRIGHTFIELD_CHANNEL = 6
CLOCK_WRAP_MS = 2**32
# Tokens are matched by tag: older machines order them differently, and crops gain a prefix.
_POSITION = re.compile(r"(?:-E(\d{3})-+)?([A-Z])(\d{3})--PO(\d+)--", re.IGNORECASE)
_TOKEN = re.compile(r"--(LO|CO|SL|PX|TM|T)(\d+)(?=\D|$)")


class PlaneName(NamedTuple):
    """What a file's name says."""

    path: Path
    field: str
    well: str
    cropped: bool
    loop: int
    channel: int
    z_slice: int
    clock_ms: int | None
    temperature_c: float | None
    pixel_size_um: float | None


def parse_name(path: Path) -> PlaneName | None:
    position = _POSITION.search(path.name)
    tokens = {tag: int(digits) for tag, digits in _TOKEN.findall(path.name.upper())}
    if position is None or "LO" not in tokens:
        return None
    crop, row, column, subposition = position.groups()
    well = well_name(row, column)
    return PlaneName(
        path=path,
        field=f"{well}-PO{int(subposition):02d}" + (f"-E{crop}" if crop else ""),
        well=well,
        cropped=crop is not None,
        loop=tokens["LO"],
        channel=tokens.get("CO", BRIGHTFIELD_CHANNEL),
        z_slice=tokens.get("SL", 1),
        clock_ms=tokens.get("T"),
        # Zero is what the instrument writes when it has no reading.
        temperature_c=tokens.get("TM", 0) / 10 or None,
        pixel_size_um=tokens.get("PX", 0) / 10_000 or None,
    )


def _scan(folder: Path, paths: Sequence[Path]) -> Found:
    names = sorted(filter(None, map(parse_name, pictures_among(paths))), key=lambda name: name.loop)
    by_field: dict[str, list[PlaneName]] = defaultdict(list)
    for name in names:
        by_field[name.field].append(name)
    origin_ms = next((name.clock_ms for name in names if name.clock_ms is not None), 0)
    found = Found(claimed={name.path for name in names})
    for planes in by_field.values():
        with found.setting_aside():
            found.positions.append(_position(planes, origin_ms))
    return found


def _position(planes: list[PlaneName], origin_ms: int) -> Position:
    frames = []
    elapsed_ms, half = 0, CLOCK_WRAP_MS // 2
    for plane in planes:
        if plane.clock_ms is not None:
            # The counter wraps every 49.7 days, which taking each step as signed undoes.
            elapsed_ms += (plane.clock_ms - origin_ms - elapsed_ms + half) % CLOCK_WRAP_MS - half
        clock_s = math.nan if plane.clock_ms is None else elapsed_ms / 1000
        frames.append(((plane.loop, plane.channel, plane.z_slice), Frame(plane.path, 0, clock_s, plane.temperature_c)))
    first = planes[0]
    return Position(
        first.field,
        first.well,
        ACQUIFER,
        unique_planes(frames),
        {BRIGHTFIELD_CHANNEL: "brightfield"},
        pixel_size_um=first.pixel_size_um,
        cropped=first.cropped,
    )


ACQUIFER = Format("acquifer", _scan, open_pictures, names_its_axes=True)
