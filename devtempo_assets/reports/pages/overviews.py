"""A field's raw frames, made small, with the boxes that were found in them."""

import io
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import PIL.Image

from devtempo_assets.reports.pages.pictures import PictureFolder
from devtempo_assets.reports.rows import Row, records
from devtempo_assets.storage.home import digest
from devtempo_assets.storage.pixels import raw_frames
from devtempo_models.errors import InputError
from devtempo_models.formats.folder import FORMATS
from devtempo_models.formats.recording import Frame
from devtempo_models.segmentation.rings import shrink

_FEW_FIELDS = 24


def overview(
    field: Row, folder: Path, listed: pd.DataFrame, boxes: pd.DataFrame, n_fields: int, pictures: PictureFolder
) -> list[dict[str, Any]]:
    """Takes a row of `fields`, and its rows of `raw_images` and `segments`. Frames that are offline are left out."""
    shares, side_px = ((0, 0.5, 1), 900) if n_fields <= _FEW_FIELDS else ((0.5,), 420)
    numbers, views = np.unique(boxes["frame"] if len(boxes) else listed["frame"]).tolist(), []
    for number in dict.fromkeys(numbers[round(share * (len(numbers) - 1))] for share in shares):
        draw = partial(_small, field["format"], raw_frames(folder, listed[number : number + 1])[0], side_px)
        with suppress(InputError, OSError):
            file = pictures.get(f"{digest(field['pixel_fingerprint'], number, side_px)}.jpg", draw)
            with PIL.Image.open(pictures.page_folder / file) as small:
                size_px = list(map(int, small.info["comment"].split()))
            own = records(boxes[boxes["frame"] == number])
            views.append(
                {"file": file, "size_px": size_px, "elapsed_h": listed["elapsed_h"].iloc[number], "boxes": own}
            )
    return views


def _small(format: str, frame: Frame, side_px: int) -> bytes:
    """A JPEG, with the raw width and height in its comment."""
    with FORMATS[format].open([frame]) as read:
        height, width = (image := read(frame)).shape
    scale = min(side_px / max(height, width), 1)
    small = shrink(np.nan_to_num(image.astype(np.float32)), max(round(width * scale), 1), max(round(height * scale), 1))
    low, high = np.quantile(small, [0.001, 0.999])
    grey = cv2.convertScaleAbs(np.maximum(small - low, 0), alpha=255 / ((high - low) or 1))
    PIL.Image.fromarray(grey).save(jpeg := io.BytesIO(), "jpeg", quality=80, comment=f"{width} {height}")
    return jpeg.getvalue()
