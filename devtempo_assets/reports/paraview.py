"""Clouds as ParaView opens them: a VTK file for each frame, and a collection that gives their times."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
from numpy.typing import NDArray

from devtempo_models.arrays import Cloud


def write_series(path: Path, clouds: Sequence[Cloud], elapsed_h: Sequence[float], stage_hpf: Sequence[float]) -> None:
    """`path` ends in .pvd. The frames go in a folder of the same name."""
    (folder := path.with_suffix("")).mkdir(parents=True, exist_ok=True)
    collection = SubElement(root := Element("VTKFile", type="Collection", version="1.0"), "Collection")
    for frame, (cloud, time_h, own_hpf) in enumerate(zip(clouds, elapsed_h, stage_hpf, strict=True)):
        _write_cloud(folder / (name := f"{frame:04d}.vtp"), cloud, {"stage_hpf": own_hpf})
        SubElement(collection, "DataSet", timestep=f"{time_h:.6f}", file=f"{folder.name}/{name}")
    ElementTree(root).write(path, "utf-8", xml_declaration=True)


def _write_cloud(path: Path, cloud: Cloud, values: Mapping[str, float]) -> None:
    root = Element("VTKFile", type="PolyData", version="1.0", byte_order="LittleEndian", header_type="UInt32")
    count = len(cloud)
    piece = SubElement(SubElement(root, "PolyData"), "Piece", NumberOfPoints=str(count), NumberOfVerts="1")
    data = SubElement(piece, "PointData")
    for name, value in values.items():
        _array(data, name, np.full((count, 1), value, "<f4"))
    _array(SubElement(piece, "Points"), "position_um", cloud.astype("<f4"))
    # Points that belong to no cell are not drawn.
    _array(vertices := SubElement(piece, "Verts"), "connectivity", np.arange(count, dtype="<i4")[:, None])
    _array(vertices, "offsets", np.array([[count]], "<i4"))
    ElementTree(root).write(path, "utf-8", xml_declaration=True)


def _array(parent: Element, name: str, values: NDArray[Any]) -> None:
    kind, width = values.dtype.name.capitalize(), str(values.shape[1])
    array = SubElement(parent, "DataArray", type=kind, Name=name, NumberOfComponents=width, format="binary")
    array.text = base64.b64encode(values.nbytes.to_bytes(4, "little") + values.tobytes()).decode()
