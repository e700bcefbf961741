"""Read TIFF pages by number, and tell a whole file from one that only opens."""

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import tifffile

from devtempo_models.arrays import Image
from devtempo_models.errors import DamagedFileError
from devtempo_models.formats.decoding import decoding, parsing, to_grey
from devtempo_models.formats.recording import Frame, ReadFrame, check_size

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
_SAMPLE_BYTES = 4096
_listener = threading.local()


def _overhear(record: logging.LogRecord) -> bool:
    complaints = getattr(_listener, "complaints", None)
    if complaints is not None and re.search("missing|corrupt|invalid|failed to", record.getMessage()):
        complaints.append(record.getMessage())
    return complaints is None


tifffile.logger().addFilter(_overhear)


@contextmanager
def overhearing() -> Iterator[list[str]]:
    """tifffile only logs that a file is cut short, and returns what is left. Collect that instead of printing it."""
    outer = getattr(_listener, "complaints", None)
    _listener.complaints = []
    try:
        yield _listener.complaints
    finally:
        _listener.complaints = outer


@contextmanager
def open_whole(path: Path) -> Iterator[tifffile.TiffFile]:
    """Open a file for its headers. Raises if anything read from it turns out to be cut short."""
    with parsing(path), overhearing() as complaints, _open(path) as tiff:
        check_size(path, height=tiff.pages.first.imagelength, width=tiff.pages.first.imagewidth)
        yield tiff
        if complaints:
            raise DamagedFileError("this stack is cut short or damaged. Copy it again.", path)


def _open(path: Path) -> tifffile.TiffFile:
    # tifffile would open a set's other files by itself, and fill in missing ones with black.
    return tifffile.TiffFile(path, is_mmstack=False, is_ndtiff=False, is_ome=False)


def _follows_first(tiff: tifffile.TiffFile, plane: int) -> bool:
    """ImageJ describes only the first page of a stack over 4 GB; the rest follow it."""
    return plane > 0 and not tiff.pages.is_multipage and tiff.pages.first.is_final


def read_page(tiff: tifffile.TiffFile, frame: Frame) -> Image:
    follows = _follows_first(tiff, frame.plane)
    page = tiff.pages.first if follows else tiff.pages.get(frame.plane).aspage()
    check_size(frame.path, height=page.imagelength, width=page.imagewidth)
    if follows:
        tiff.filehandle.seek(page.dataoffsets[0] + frame.plane * page.nbytes)
        pixels = tiff.filehandle.read_array(tiff.byteorder + np.dtype(page.dtype).char, page.size)
    else:
        pixels = page.asarray()
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        pixels = (2**page.bitspersample - 1) - pixels
    return to_grey(pixels.reshape(page.shape), page.axes)


@contextmanager
def open_stacks(frames: Sequence[Frame]) -> Iterator[ReadFrame]:
    """Keeps one file open at a time: a field may be spread over thousands."""
    with ExitStack() as closing:
        opened: dict[Path, tifffile.TiffFile] = {}

        def read(frame: Frame) -> Image:
            with decoding(frame), overhearing():
                if frame.path not in opened:
                    closing.close()
                    opened.clear()
                    opened[frame.path] = closing.enter_context(_open(frame.path))
                return read_page(opened[frame.path], frame)

        yield read


def require_whole_stacks(frames: Sequence[Frame]) -> None:
    """Each file must reach to the end of its last frame. A copy that reserved its space first has zeros there."""
    for path, plane in {frame.path: frame.plane for frame in sorted(frames, key=lambda frame: frame.plane)}.items():
        with open_whole(path) as tiff:
            first = tiff.pages.first
            if _follows_first(tiff, plane):
                start = first.dataoffsets[0] + plane * first.nbytes
                end = start + first.nbytes
            else:
                page = tiff.pages.get(plane)
                start, end = page.dataoffsets[0], page.dataoffsets[-1] + page.databytecounts[-1]
            if not 0 < start < end <= tiff.filehandle.size:
                raise DamagedFileError("this stack is cut short. Copy it again.", path)
            length = min(_SAMPLE_BYTES, (end - start) // 4 + 1)
            blocks = []
            for offset in np.linspace((start + end) // 2, end - length, 4).astype(int).tolist():
                tiff.filehandle.seek(offset)
                blocks.append(tiff.filehandle.read(length))
            if not any(b"".join(blocks)):
                raise zero_filled(path)


def zero_filled(path: Path) -> DamagedFileError:
    return DamagedFileError(
        "this stack has blank or damaged frames, as a half-made copy does. Copy it again. "
        "If the recording was stopped early, set `max_frames` to the number of good frames.",
        path,
    )
