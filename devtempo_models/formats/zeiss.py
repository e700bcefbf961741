"""Zeiss CZI files, through the `czi` extra. Each scene, or each tile of one, is a field."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from devtempo_models.arrays import Image
from devtempo_models.formats.decoding import decoding, import_extra, parsing, position_fields, scan_each, to_grey
from devtempo_models.formats.recording import Format, Frame, PlaneKey, Position, ReadFrame, check_size
from devtempo_models.formats.wells import well_in


def _file(path: Path) -> Any:
    return import_extra("czifile", "czi", path).CziFile(path)


def _positions(path: Path, field: str) -> list[Position]:
    with _file(path) as file:
        blocks = file.subblock_directory
        check_size(path, n_planes=len(blocks))
        # Without an attachment directory, czifile would search the whole file for one.
        timestamps = file.timestamps if file.header.attachment_directory_position else None
        timestamps_s = [] if timestamps is None else timestamps.tolist()
        planes: dict[tuple[int, int], dict[PlaneKey, Frame]] = defaultdict(dict)
        for index, block in enumerate(blocks):
            if not block.is_pyramid:
                check_size(path, height=block.shape[-3], width=block.shape[-2])
                start = dict(zip(block.dims, block.start, strict=True))
                time, channel, z_slice = (start.get(axis, 0) for axis in "TCZ")
                clock_s = timestamps_s[time] if time < len(timestamps_s) else _read_acquisition_time_s(file, block)
                # Both indices are -1 in a file without scenes or tiles.
                scene_and_tile = max(block.scene_index, 0), max(block.mosaic_index, 0)
                planes[scene_and_tile][time, channel + 1, z_slice + 1] = Frame(path, index, clock_s)
        root = ElementTree.fromstring(file.metadata())
    dimensions = "Metadata/Information/Image/Dimensions"
    scenes = {int(scene.get("Index", 0)): scene for scene in root.iterfind(f"{dimensions}/S/Scenes/Scene")}
    channels = enumerate(root.iterfind(f"{dimensions}/Channels/Channel"), start=1)
    channel_names = {number: channel.get("Name", "") for number, channel in channels}
    pixel_size_um = 1e6 * float(root.findtext("Metadata/Scaling/Items/Distance[@Id='X']/Value") or 0) or None
    places = sorted(planes)
    is_tiled = len({scene for scene, _ in places}) < len(places)
    names, wells = [], []
    for number, tile in places:
        scene = scenes.get(number, ElementTree.Element("Scene"))
        shape = scene.find("Shape")
        name = scene.get("Name") or f"S{number + 1}"
        names.append(f"{name}-{tile + 1}" if is_tiled else name)
        # ZEN calls unnamed positions P1, P2, ..., which are not wells of row P.
        label = None if name[0] == "P" else name
        well_name = None if shape is None else shape.get("Name")
        wells.append(well_in(well_name, scene.findtext("ArrayName"), label, path.stem, field))
    return [
        Position(own_field, well, CZI, planes[place], channel_names, None, pixel_size_um)
        for own_field, well, place in zip(position_fields(field, names), wells, places, strict=True)
    ]


def _read_acquisition_time_s(file: Any, block: Any) -> float:
    """Return the subblock's POSIX time, or NaN. czifile's own `datetime` discards the UTC offset."""
    xml = block.read_segment_data(file).metadata()
    timestamp = xml and ElementTree.fromstring(xml).findtext("Tags/AcquisitionTime")
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else math.nan


@contextmanager
def _open(frames: Sequence[Frame]) -> Iterator[ReadFrame]:
    with parsing(frames[0].path):
        file = _file(frames[0].path)
    with file:

        def read(frame: Frame) -> Image:
            with decoding(frame):
                block = file.subblock_directory[frame.plane]
                pixels = block.read_segment_data(file).data().reshape(block.shape[-3:])
                return to_grey(pixels if pixels.shape[-1] > 1 else pixels[..., 0])

        yield read


CZI = Format("czi", scan_each([".czi"], _positions), _open)
