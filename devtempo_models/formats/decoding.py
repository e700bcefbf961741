"""What every reader needs around its library."""

import errno
import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from devtempo_models.arrays import Image
from devtempo_models.errors import DamagedFileError, DevtempoError, InputError, UnreadableFrameError
from devtempo_models.formats.recording import Found, Frame, Position

_SECONDS_IN = {
    **dict.fromkeys(["ms", "msec", "millisecond"], 1e-3),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600.0),
    **dict.fromkeys(["d", "day"], 86_400.0),
}


def seconds(amount: object, unit: object) -> float:
    """NaN if there is no amount, or the unit is not one of time."""
    return float(str("nan" if amount is None else amount)) * _SECONDS_IN.get(str(unit).lower(), np.nan)


def to_grey(pixels: Image, axes: str = "YXS") -> Image:
    """Average a plane's colour samples, if it has any."""
    if pixels.ndim == 2:
        return pixels
    samples = np.moveaxis(pixels, axes.index("S"), 0)
    return np.asarray(samples[: 3 if len(samples) >= 3 else 1].mean(axis=0, dtype=np.float32))


@contextmanager
def _blaming(damaged: Callable[[Exception], DamagedFileError]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Bad bytes can trip any part of a parser or codec.
        # An error from the system means that a share is down, which says nothing about the file.
        if isinstance(error, DevtempoError) or (isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)):
            raise
        raise damaged(error) from error


def parsing(path: Path) -> AbstractContextManager[None]:
    return _blaming(
        lambda error: DamagedFileError(f"this file is cut short or damaged ({error}). Copy it again.", path)
    )


def decoding(frame: Frame) -> AbstractContextManager[None]:
    return _blaming(
        lambda error: UnreadableFrameError(
            f"image {frame.plane + 1} of this file cannot be decoded ({error}) and was left out. Copy it again.",
            frame.path,
        )
    )


def import_extra(module: str, extra: str, path: Path) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"{extra.upper()} files need an extra. In devtempo's folder, run: "
            f"pip install -c constraints.txt '.[{extra}]'",
            path,
        ) from None


def scan_each(suffixes: Sequence[str], read: Callable[[Path, str], list[Position]]) -> Callable[..., Found]:
    """The scan of a format whose files stand alone. `read` takes a file and the name of its field."""

    def scan(folder: Path, paths: Sequence[Path]) -> Found:
        found = Found(claimed={path for path in paths if path.suffix.lower() in suffixes})
        for path in sorted(found.claimed):
            with found.setting_aside(), parsing(path):
                found.positions += time_lapses(read(path, field_name(folder, path)))
        return found

    return scan


def time_lapses(positions: list[Position]) -> list[Position]:
    """Without the snapshots and overviews that a file holds beside its time-lapses."""
    return [position for position in positions if len({key[0] for key in position.planes}) > 1] or positions


def field_name(folder: Path, path: Path) -> str:
    stem = path.stem[:-4] if path.stem.lower().endswith(".ome") else path.stem
    return "_".join([*path.parent.parts[len(folder.parts) :], stem])


def position_fields(file_field: str, names: Sequence[str | None]) -> list[str]:
    """A field for each position of a file: the file's own, and the position's name or number if it has several."""
    if len(names) == 1:
        return [file_field]
    usable = all(names) and len(set(names)) == len(names)
    return [f"{file_field}_{name if usable else number}" for number, name in enumerate(names, start=1)]
