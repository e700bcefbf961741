"""Each embryo's crops as an OME-TIFF."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from devtempo_assets import tables as t
from devtempo_assets.reports.drawing import file_name
from devtempo_assets.reports.rows import records
from devtempo_assets.reports.study import Study
from devtempo_assets.storage.ledger import Part
from devtempo_assets.storage.pixels import jpegs_of
from devtempo_models.formats.writing import write_ome_tiff
from devtempo_models.segmentation.crops import CROP_REACH, CROP_SIZE_PX, decode_crop
from devtempo_models.segmentation.identity import CORNERS


def crop_bytes(study: Study) -> int:
    return int(study.embryos.query("modality != 'points'")["n_frames"].sum()) * CROP_SIZE_PX**2


def write_crops(study: Study, folder: Path) -> Iterator[tuple[Path, Part]]:
    """Gives each file once it is written, with the part that it is from."""
    for experiment in study.experiments:
        times = study.rows(t.RAW_IMAGES, experiment, ["field", "frame", "elapsed_h"])
        boxes = study.rows(t.SEGMENTS, experiment, ["embryo_id", "field", "frame", *CORNERS])
        sizes_um = {row["field"]: row["pixel_size_um"] for row in records(study.rows(t.FIELDS, experiment))}
        parts = study.found(experiment)
        for embryo_id, own in boxes.merge(times).groupby("embryo_id"):
            part, raw_um = parts[field := own["field"].iloc[0]], sizes_um[field]
            low_px, side_px, high_px = np.quantile([own["x1"] - own["x0"], own["y1"] - own["y0"]], [0.05, 0.5, 0.95])
            # Only a box that stays one square gives its crops a single scale.
            size_um = (
                round(raw_um * side_px * CROP_REACH / CROP_SIZE_PX, 2) if raw_um and high_px < 1.1 * low_px else None
            )
            crops = list(map(decode_crop, jpegs_of(study.ledger, part, str(embryo_id))))
            write_ome_tiff(path := folder / file_name(str(embryo_id), "ome.tif"), crops, own["elapsed_h"], size_um)
            yield path, part
