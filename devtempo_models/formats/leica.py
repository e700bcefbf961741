"""Leica LIF files, through the `lif` extra. Each image, or each tile of one, is a field."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from devtempo_models.arrays import Image
from devtempo_models.errors import DamagedFileError
from devtempo_models.formats.decoding import decoding, import_extra, parsing, position_fields, scan_each, to_grey
from devtempo_models.formats.recording import Format, Frame, PlaneKey, Position, ReadFrame, check_size
from devtempo_models.formats.wells import well_in


def _file(path: Path) -> Any:
    return import_extra("liffile", "lif", path).LifFile(path)


def _images(file: Any, path: Path) -> Iterator[tuple[Any, dict[str, int], int]]:
    """Each image, the sizes of its axes but those of one plane, and the number of its first plane in the file."""
    first = 0
    for image in file.images:
        if not image.is_flim and {"X", "Y"} <= image.sizes.keys():
            sizes = {axis: size for axis, size in image.sizes.items() if axis not in "YXS"}
            n_planes = math.prod(sizes.values())
            check_size(path, height=image.sizes["Y"], width=image.sizes["X"], n_planes=first + n_planes)
            yield image, sizes, first
            first += n_planes


def _positions(path: Path, field: str) -> list[Position]:
    found = []
    with _file(path) as file:
        for image, sizes, first in _images(file, path):
            block = image.memory_block
            if block.offset < 0 or block.offset + block.size > path.stat().st_size:
                raise DamagedFileError("this file is cut short. Copy it again.", path)
            stamps = image.timestamps
            has_stamps = stamps is not None and len(stamps) == math.prod(sizes.values())
            stamps_s = (stamps.astype("datetime64[ms]").astype(float) / 1000).tolist() if has_stamps else None
            tiles: dict[tuple[int, ...], dict[PlaneKey, Frame]] = defaultdict(dict)
            for index, place in enumerate(np.ndindex(*sizes.values())):
                at = dict(zip(sizes, place, strict=True))
                key = (at.pop("T", 0), at.pop("C", 0) + 1, at.pop("Z", 0) + 1)
                tiles[tuple(at.values())][key] = Frame(path, first + index, stamps_s[index] if stamps_s else math.nan)
            interval_s, size_m = (_step(image.coords.get(axis)) for axis in "TX")
            for number, planes in enumerate(tiles.values(), start=1):
                name = image.path.replace("/", "_") + (f"-{number}" if len(tiles) > 1 else "")
                found.append((name, planes, interval_s, size_m and size_m * 1e6))
    fields = position_fields(field, [name for name, *_ in found])
    return [
        Position(own_field, well_in(name, path.stem, field), LIF, planes, {}, interval_s, size_um)
        for own_field, (name, planes, interval_s, size_um) in zip(fields, found, strict=True)
    ]


def _step(coordinates: Any) -> float | None:
    return None if coordinates is None or len(coordinates) < 2 else abs(float(coordinates[1] - coordinates[0]))


@contextmanager
def _open(frames: Sequence[Frame]) -> Iterator[ReadFrame]:
    with parsing(frames[0].path):
        file = _file(frames[0].path)
    with file:
        image, sizes, first = [found for found in _images(file, frames[0].path) if found[2] <= frames[0].plane][-1]

        def read(frame: Frame) -> Image:
            place = map(int, np.unravel_index(frame.plane - first, tuple(sizes.values())))
            with decoding(frame):
                return to_grey(image.frame(**dict(zip(sizes, place, strict=True))))

        yield read


LIF = Format("lif", scan_each([".lif"], _positions), _open)
