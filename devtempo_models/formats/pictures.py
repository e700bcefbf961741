"""Formats with one time point in each TIFF, PNG or JPEG file."""

import io
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import tifffile

from devtempo_models.arrays import Image
from devtempo_models.errors import InputError
from devtempo_models.formats.decoding import decoding, to_grey
from devtempo_models.formats.recording import Frame, PlaneKey, ReadFrame, check_size
from devtempo_models.formats.tiff import TIFF_SUFFIXES, overhearing, read_page

PICTURE_SUFFIXES = (*TIFF_SUFFIXES, ".jpg", ".jpeg", ".png", ".bmp")


def pictures_among(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in PICTURE_SUFFIXES]


def unique_planes(planes: Iterable[tuple[PlaneKey, Frame]]) -> dict[PlaneKey, Frame]:
    found: dict[PlaneKey, Frame] = {}
    for key, frame in planes:
        if (first := found.setdefault(key, frame)) is not frame:
            other = first.path.name if first.path.parent == frame.path.parent else first.path
            raise InputError(
                f"it is taken for the same well and time point as {other}. Keep one copy of one run in each folder; "
                "if their names were misread, describe them with `file_pattern`.",
                frame.path,
            )
    return found


def open_pictures(frames: Sequence[Frame]) -> AbstractContextManager[ReadFrame]:
    return nullcontext(_read)


def _read(frame: Frame) -> Image:
    # Closing it frees the bytes at once. A TiffFile would hold them until the garbage collector's next round.
    with io.BytesIO(frame.path.read_bytes()) as content, decoding(frame):
        if frame.path.suffix.lower() in TIFF_SUFFIXES:
            with overhearing(), tifffile.TiffFile(content) as tiff:
                return read_page(tiff, frame)
        # Pillow refuses a JPEG that is cut short; other decoders fill the rest with grey.
        with PIL.Image.open(content) as picture:
            check_size(frame.path, height=picture.height, width=picture.width)
            if picture.format == "PNG" and picture.mode in ("RGB", "RGBA"):
                # Pillow keeps only the high 8 bits of colour, which leaves 4 of a 12-bit camera's.
                return to_grey(imagecodecs.png_decode(content.getvalue()))
            picture.draft("L", None)
            return to_grey(np.asarray(picture.convert("RGB") if picture.palette else picture))
