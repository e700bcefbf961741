"""OME-TIFF: XML that says which page of which file holds each plane of each position."""

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import tifffile

from devtempo_models.errors import DamagedFileError
from devtempo_models.formats import micro_manager
from devtempo_models.formats.decoding import field_name, parsing, position_fields, seconds
from devtempo_models.formats.recording import Format, Found, Frame, PlaneKey, Position, check_size
from devtempo_models.formats.tiff import TIFF_SUFFIXES, open_whole
from devtempo_models.formats.wells import well_in, well_name

_MICRONS_IN = {"µm": 1.0, "um": 1.0, "nm": 1e-3, "mm": 1e3}


def read_set(
    folder: Path, path: Path, tiff: tifffile.TiffFile, listed: set[Path], format: Format, found: Found
) -> list[Position]:
    """The positions of the set that a file belongs to. Claims its files, and sets aside positions that lack one."""
    root = ElementTree.fromstring(tiff.pages.first.description)
    owner = path
    if (link := root.find("{*}BinaryOnly")) is not None:
        owner = _sibling(path, link.get("MetadataFile", ""))
        _require_listed(owner, path, listed)
        root = _metadata(owner)
    files = _files(root, owner)
    found.claimed |= {owner, *files.values()} & listed
    is_micro_manager = tiff.pages.first.is_micromanager
    wells = _wells(root)
    images = []
    for image in root.findall("{*}Image"):
        pixels = image.find("{*}Pixels")
        if pixels is not None and (planes := _planes(pixels, files, owner)):
            images.append((image, pixels, planes))
    check_size(path, n_planes=sum(len(planes) for _, _, planes in images))
    firsts = [planes[min(planes)] for _, _, planes in images]
    names = [
        # Micro-Manager can give every position the same name in the XML, and the right one on each page.
        micro_manager.position_name(first) if is_micro_manager and first.path in listed else image.get("Name")
        for (image, _, _), first in zip(images, firsts, strict=True)
    ]
    set_field = field_name(folder, firsts[0].path if firsts else path)
    fields = position_fields(micro_manager.prefix(set_field) if len(images) > 1 else set_field, names)
    positions = []
    for (image, pixels, planes), first, name, field in zip(images, firsts, names, fields, strict=True):
        with found.setting_aside():
            for file in sorted({frame.path for frame in planes.values()}):
                _require_listed(file, path, listed)
            if is_micro_manager and any(math.isnan(frame.clock_s) for frame in planes.values()):
                planes = micro_manager.with_page_clocks(planes)
            channels = enumerate(pixels.findall("{*}Channel"), start=1)
            size_um = float(pixels.get("PhysicalSizeX", 0)) * _MICRONS_IN.get(pixels.get("PhysicalSizeXUnit", "µm"), 0)
            positions.append(
                Position(
                    field,
                    wells.get(image.get("ID")) or well_in(name, first.path.stem, field),
                    format,
                    planes,
                    {number: _channel_name(channel) for number, channel in channels},
                    nominal_interval_s=seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")),
                    pixel_size_um=size_um or None,
                )
            )
    if not images:
        raise DamagedFileError("its OME-XML names no pages. Copy it again.", path)
    return positions


def _sibling(path: Path, name: str) -> Path:
    return path.parent / (name.replace("\\", "/").rpartition("/")[2] or path.name)


def _require_listed(file: Path, named_by: Path, listed: set[Path]) -> None:
    if file not in listed:
        raise DamagedFileError(f"this file of an OME-TIFF set is missing. Copy it beside {named_by.name}.", file)


def _metadata(path: Path) -> Element:
    if path.suffix.lower() in TIFF_SUFFIXES:
        with open_whole(path) as tiff:
            return ElementTree.fromstring(tiff.pages.first.description)
    with parsing(path):
        return ElementTree.fromstring(path.read_bytes())


def _files(root: Element, owner: Path) -> dict[str | None, Path]:
    """The file behind each link. A file that was renamed still knows itself by its UUID, or by being the only one."""
    names = {link.text: link.get("FileName", "") for link in root.iterfind(".//{*}TiffData/{*}UUID")}
    is_alone = len(set(names.values())) == 1 and owner.suffix.lower() in TIFF_SUFFIXES and not root.get("UUID")
    own = names.keys() if is_alone else {root.get("UUID")}
    return {uuid: owner if uuid in own else _sibling(owner, name) for uuid, name in names.items()}


def _planes(pixels: Element, files: dict[str | None, Path], owner: Path) -> dict[PlaneKey, Frame]:
    channel = pixels.find("{*}Channel")
    sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "TCZ"}
    # Colour samples count as channels, but share a page.
    sizes["C"] = max(sizes["C"] // int(1 if channel is None else channel.get("SamplesPerPixel", 1)), 1)
    check_size(owner, n_frames=sizes["T"], n_planes=math.prod(sizes.values()))
    stamps_s: dict[object, float] = {}
    for plane in pixels.iterfind("{*}Plane[@DeltaT]"):
        time, c, z = (int(plane.get(f"The{axis}", 0)) for axis in "TCZ")
        stamps_s[time, c + 1, z + 1] = seconds(plane.get("DeltaT"), plane.get("DeltaTUnit", "s"))
        stamps_s.setdefault(time, stamps_s[time, c + 1, z + 1])
    planes = {}
    for data in pixels.iterfind("{*}TiffData"):
        link = data.find("{*}UUID")
        path = owner if link is None else files[link.text]
        for page, key in enumerate(_keys(data, pixels.get("DimensionOrder", "XYCZT"), sizes), int(data.get("IFD", 0))):
            planes[key] = Frame(path, page, stamps_s.get(key, stamps_s.get(key[0], math.nan)))
    return planes


def _keys(data: Element, dimension_order: str, sizes: dict[str, int]) -> Iterator[PlaneKey]:
    """The planes that a run of pages holds."""
    at = {axis: int(data.get(f"First{axis}", 0)) for axis in sizes}
    count = int(data.get("PlaneCount", data.get("NumPlanes", 1 if "IFD" in data.attrib else math.prod(sizes.values()))))
    if count == 1:
        yield at["T"], at["C"] + 1, at["Z"] + 1
        return
    slowest_first = dimension_order[:1:-1]
    shape = [sizes[axis] for axis in slowest_first]
    first = int(np.ravel_multi_index([at[axis] for axis in slowest_first], shape))
    places = np.unravel_index(np.arange(first, min(first + count, math.prod(shape))), shape)
    time, channel, z = (places[slowest_first.index(axis)] for axis in "TCZ")
    yield from zip(time.tolist(), (channel + 1).tolist(), (z + 1).tolist(), strict=True)


def _channel_name(channel: Element) -> str:
    transmitted = channel.get("IlluminationType") == "Transmitted" or channel.get("ContrastMethod") == "Brightfield"
    return channel.get("Name") or ("transmitted" if transmitted else "")


def _wells(root: Element) -> dict[str | None, str]:
    return {
        link.get("ID"): well_name(chr(ord("A") + int(well.get("Row", 0))), int(well.get("Column", 0)) + 1)
        for well in root.iterfind("{*}Plate/{*}Well")
        for link in well.iterfind("{*}WellSample/{*}ImageRef")
    }
