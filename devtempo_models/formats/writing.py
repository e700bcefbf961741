"""Recordings as files that other programs, and the readers here, open."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tifffile

from devtempo_models.arrays import Cloud, Image


def write_ome_tiff(
    path: Path, frames: Sequence[Image], elapsed_h: Iterable[float], pixel_size_um: float | None = None
) -> None:
    """Each plane has its own time. Fiji and napari show only the usual interval."""
    times_s = [round(3600 * float(own), 3) for own in elapsed_h]
    metadata: dict[str, object] = {"axes": "TYX", "Plane": {"DeltaT": times_s, "DeltaTUnit": ["s"] * len(times_s)}}
    if len(times_s) > 1:
        metadata |= {"TimeIncrement": round(float(np.median(np.diff(times_s))), 3), "TimeIncrementUnit": "s"}
    if pixel_size_um:
        metadata |= {"PhysicalSizeX": pixel_size_um, "PhysicalSizeY": pixel_size_um}
    path.parent.mkdir(parents=True, exist_ok=True)
    shape = (len(frames), *frames[0].shape)
    options = {"photometric": "minisblack", "ome": True, "metadata": metadata}
    tifffile.imwrite(path, iter(frames), shape=shape, dtype=frames[0].dtype, **options)  # type: ignore[arg-type]


def write_points(path: Path, clouds: Sequence[Cloud], elapsed_h: Sequence[float] | None = None) -> Path:
    """As a Parquet table with the columns frame, x, y and z, and time_h if it is given."""
    frame = np.repeat(np.arange(len(clouds)), [len(cloud) for cloud in clouds])
    columns = {"frame": frame, **dict(zip("xyz", np.concatenate(clouds).T, strict=True))}
    path.parent.mkdir(parents=True, exist_ok=True)
    clock = {} if elapsed_h is None else {"time_h": np.asarray(elapsed_h)[frame]}
    pq.write_table(pa.table(columns | clock), path, use_dictionary=["frame"])
    return path
