"""Nikon ND2 files, through the `nd2` extra."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from devtempo_models.arrays import Image
from devtempo_models.formats.decoding import (
    decoding,
    import_extra,
    parsing,
    position_fields,
    scan_each,
    seconds,
    to_grey,
)
from devtempo_models.formats.recording import Format, Frame, PlaneKey, Position, ReadFrame, check_size
from devtempo_models.formats.wells import well_in


def _file(path: Path) -> Any:
    return import_extra("nd2", "nd2", path).ND2File(path)


def _positions(path: Path, field: str) -> list[Position]:
    with _file(path) as file:
        sizes = file.sizes
        n_channels = sizes.get("C", 1)
        n_planes = file.size // (sizes["Y"] * sizes["X"])
        check_size(path, height=sizes["Y"], width=sizes["X"], n_frames=sizes.get("T", 1), n_planes=n_planes)
        # The loop's nominal period can be 0, and is kept to only roughly. Events hold the measured times.
        stamps_s = {event["Index"]: event.get("Time [s]") for event in file.events() if "Index" in event}
        planes: dict[int, dict[PlaneKey, Frame]] = defaultdict(dict)
        # A run that was stopped early has fewer images than its loops promise.
        for index, at in enumerate(file.loop_indices[: file.attributes.sequenceCount]):
            for channel in range(n_channels):
                frame = Frame(path, index * n_channels + channel, seconds(stamps_s.get(index), "s"))
                planes[at.get("P", 0)][at.get("T", 0), channel + 1, at.get("Z", 0) + 1] = frame
        points: Any = next((loop.parameters.points for loop in file.experiment if loop.type == "XYPosLoop"), [])
        names = [points[number].name if number < len(points) else None for number in planes]
        channel_names = {number: each.channel.name for number, each in enumerate(file.metadata.channels, start=1)}
        volume = file.metadata.channels[0].volume
        pixel_size_um = volume.axesCalibration[0] if volume.axesCalibrated[0] else None
    return [
        Position(own_field, well_in(name, path.stem, field), ND2, own, channel_names, None, pixel_size_um)
        for own_field, name, own in zip(position_fields(field, names), names, planes.values(), strict=True)
    ]


@contextmanager
def _open(frames: Sequence[Frame]) -> Iterator[ReadFrame]:
    with parsing(frames[0].path):
        file = _file(frames[0].path)
    with file:
        n_channels = file.sizes.get("C", 1)

        def read(frame: Frame) -> Image:
            index, channel = divmod(frame.plane, n_channels)
            with decoding(frame):
                pixels = file.read_frame(index)
                # The library gives a view of the file, which must not outlive it.
                return to_grey(np.array(pixels[channel] if n_channels > 1 else pixels))

        yield read


ND2 = Format("nd2", scan_each([".nd2"], _positions), _open)
