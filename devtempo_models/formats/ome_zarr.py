"""OME-Zarr plates and images (NGFF 0.4 and 0.5), at full resolution."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from devtempo_models.arrays import Image
from devtempo_models.errors import DamagedFileError, InputError
from devtempo_models.formats.decoding import decoding, field_name, parsing, seconds
from devtempo_models.formats.files import has_zarr_header, is_zarr, list_folder
from devtempo_models.formats.recording import MAX_PIXELS, Format, Found, Frame, Position, ReadFrame, check_size
from devtempo_models.formats.wells import parse_well, well_in

_MICRONS_IN = {"micrometer": 1.0, "nanometer": 1e-3, "millimeter": 1e3}


def _scan(folder: Path, paths: Sequence[Path]) -> Found:
    stores = [path for path in paths if path == folder or (path.suffix.lower() in ("", ".zarr") and is_zarr(path))]
    found = Found(claimed=set(stores))
    for store in stores:
        with found.setting_aside(), parsing(store):
            # The name of a plate is left out of its fields, unless it shares the folder with another.
            _scan_store(store, field_name(folder, store), len(stores) > 1, found)
    return found


def _scan_store(store: Path, name: str, has_company: bool, found: Found) -> None:
    attributes = _attributes(store)
    if "multiscales" in attributes:
        found.positions.append(_position(store, name, well_in(name)))
    elif "plate" in attributes:
        for entry in attributes["plate"]["wells"]:
            with found.setting_aside():
                group, well = _inside(store, entry["path"]), parse_well(entry["path"])
                for image in _attributes(group)["well"]["images"]:
                    field = f"{name + '_' if has_company else ''}{well or entry['path']}-{image['path']}"
                    with found.setting_aside():
                        found.positions.append(_position(_inside(group, image["path"]), field, well))
    elif series := [group for group in list_folder(store)[0] if group.name.isdigit()]:
        found.positions += [_position(group, f"{name}_{group.name}", well_in(name)) for group in series]
    else:
        raise InputError("this Zarr store has no OME plate or image in it. Save it as OME-Zarr.", store)


def _inside(group: Path, relative: str) -> Path:
    if Path(relative).is_absolute() or ".." in Path(relative).parts:
        raise InputError(f"it points outside itself, to {relative}. Save it again.", group)
    return group / relative


def _attributes(group: Path) -> dict[str, Any]:
    if not has_zarr_header(group):
        raise DamagedFileError(
            "this part of the OME-Zarr store is missing. Copy it again, with its hidden files.", group
        )
    with parsing(group):
        if (group / ".zattrs").exists():
            return dict(json.loads((group / ".zattrs").read_bytes()))
        attributes = json.loads((group / "zarr.json").read_bytes()).get("attributes", {})
        return dict(attributes.get("ome", attributes))


def _array(path: Path) -> Any:
    import zarr

    with parsing(path):
        return zarr.open_array(zarr.storage.LocalStore(path, read_only=True), mode="r")


def _position(group: Path, field: str, well: str | None) -> Position:
    attributes = _attributes(group)
    image = attributes["multiscales"][0]
    path = _inside(group, image["datasets"][0]["path"])
    if not (has_zarr_header(path) or (path / ".zarray").exists()):
        raise DamagedFileError("this part of the OME-Zarr store is missing. Copy the store again.", path)
    shape = _array(path).shape
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in image.get("axes", "tczyx")]
    kinds = [{"time": "t", "channel": "c"}.get(axis.get("type", ""), axis["name"].lower()) for axis in axes]
    if len(kinds) != len(shape) or not set(kinds[:-2]) <= set("tcz"):
        raise InputError(f"its axes ({', '.join(kinds)}) are not time, channel, z, y and x. Save it again.", group)
    sizes = dict(zip(kinds, shape, strict=True))
    check_size(group, height=shape[-2], width=shape[-1], n_frames=sizes.get("t", 1), n_planes=math.prod(shape[:-2]))
    transforms = [
        *image["datasets"][0].get("coordinateTransformations", []),
        *image.get("coordinateTransformations", []),
    ]
    scale = np.prod([np.ones(len(shape)), *(step["scale"] for step in transforms if "scale" in step)], axis=0).tolist()
    time = kinds.index("t") if "t" in kinds else None
    # Writers put a scale of 1 where they know none.
    interval_s = None if time is None or scale[time] == 1 else seconds(scale[time], axes[time].get("unit"))
    places = (dict(zip(kinds, place, strict=False)) for place in np.ndindex(shape[:-2]))
    channels = enumerate(attributes.get("omero", {}).get("channels", []), start=1)
    return Position(
        field,
        well,
        OME_ZARR,
        {(at.get("t", 0), at.get("c", 0) + 1, at.get("z", 0) + 1): Frame(path, n) for n, at in enumerate(places)},
        {number: str(channel.get("label", "")) for number, channel in channels},
        interval_s,
        scale[-1] * _MICRONS_IN.get(axes[-1].get("unit", ""), 0) or None,
    )


def _chunk_files(frames: Sequence[Frame]) -> Iterator[list[Path]]:
    """For each frame, the files that its tiles belong in."""
    array = _array(frames[0].path)
    stored = array.shards or array.chunks
    tiles = [range(math.ceil(size / step)) for size, step in zip(array.shape[-2:], stored[-2:], strict=True)]
    check_size(frames[0].path, n_planes=len(frames) * len(tiles[0]) * len(tiles[1]))
    for frame in frames:
        lead = (np.array(np.unravel_index(frame.plane, array.shape[:-2] or (1,))) // stored[:-2]).tolist()
        yield [frame.path / array.metadata.encode_chunk_key((*lead, *tile)) for tile in product(*tiles)]


def _require_whole(frames: Sequence[Frame]) -> None:
    """A missing chunk reads as black. Writers leave out chunks that are black, but then at every time point."""
    files = list(_chunk_files(frames))
    present = np.array([[file.exists() and file.stat().st_size > 0 for file in tiles] for tiles in files])
    missing = np.argwhere(~present & (present.any(axis=0) | ~present.any()))
    if len(missing):
        raise DamagedFileError(
            "this chunk is missing. Copy the store again. "
            "If the recording was stopped early, set `max_frames` to the number of good frames.",
            files[missing[0][0]][missing[0][1]],
        )


@contextmanager
def _open(frames: Sequence[Frame]) -> Iterator[ReadFrame]:
    array = _array(frames[0].path)
    check_size(frames[0].path, height=math.prod(array.chunks[:-1]) // 8, width=array.chunks[-1])
    # Frames that share a chunk are read together, or the chunk would be decoded once for each.
    depth = max(min(array.chunks[0], MAX_PIXELS // math.prod(array.shape[-2:])), 1)

    @lru_cache(maxsize=1)
    def block(start: int, *rest: int) -> Image:
        return np.asarray(array[(slice(start, start + depth), *rest)])

    def read(frame: Frame) -> Image:
        first, *rest = map(int, np.unravel_index(frame.plane, array.shape[:-2]))
        with decoding(frame):
            return np.asarray(block(first - first % depth, *rest)[first % depth])

    yield read


OME_ZARR = Format(
    "ome_zarr",
    _scan,
    _open,
    require_whole=_require_whole,
    files=lambda frames: (file for tiles in _chunk_files(frames) for file in tiles if file.exists()),
)
