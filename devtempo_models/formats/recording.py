"""What readers produce (a Position, with every channel and slice), and what later steps use (a Recording)."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from dataclasses import field as default
from pathlib import Path
from typing import NamedTuple

from devtempo_models.arrays import Image
from devtempo_models.errors import InputError, unreadable

MAX_PIXELS = 200_000_000
MAX_FRAMES = 50_000
MAX_PLANES = 2_000_000


class Frame(NamedTuple):
    """Where one image's pixels are, and when they were taken (NaN if its file does not say)."""

    path: Path
    plane: int = 0
    clock_s: float = math.nan
    temperature_c: float | None = None


# Time point, channel and slice. The last two count from 1.
PlaneKey = tuple[int, int, int]


@dataclass(frozen=True)
class Position:
    """All that the files hold of one field."""

    field: str
    well: str | None
    format: Format
    planes: Mapping[PlaneKey, Frame]
    channel_names: Mapping[int, str] = default(default_factory=dict)
    nominal_interval_s: float | None = None
    pixel_size_um: float | None = None
    cropped: bool = False
    # Its channels were told from file names, and so could really be wells.
    channels_from_names: bool = False


@dataclass(frozen=True)
class Recording:
    """One field's frames in time order, at one channel and slice. It holds no pixels."""

    position: Position
    channel: int
    z_slice: int
    frames: tuple[Frame, ...]
    clock_source: str


@dataclass(frozen=True)
class ReadOptions:
    """What a field's files may not say for themselves."""

    frame_interval_min: float | None = None
    channel: int | str | None = None
    z_slice: int | None = None
    time_axis: str | None = None
    frame_step: int | None = None
    max_frames: int | None = None
    ignore_timestamps: bool = False


@dataclass
class Found:
    """What a reader made of a folder's files."""

    positions: list[Position] = default(default_factory=list)
    problems: list[InputError] = default(default_factory=list)
    # The files that it took for its own, usable or not.
    claimed: set[Path] = default(default_factory=set)

    @contextmanager
    def setting_aside(self) -> Iterator[None]:
        """A file or field that cannot be used becomes a problem; the rest go on."""
        try:
            yield
        except InputError as problem:
            self.problems.append(problem)
        except OSError as error:
            self.problems.append(unreadable(error))


# For points, it gives a cloud in the file's own units.
ReadFrame = Callable[[Frame], Image]


@dataclass(frozen=True)
class Format:
    """A reader: how files group into positions, and how to decode them."""

    name: str
    # Takes the experiment's folder and its files, and reads names and headers only.
    scan: Callable[[Path, Sequence[Path]], Found]
    open: Callable[[Sequence[Frame]], AbstractContextManager[ReadFrame]]
    # The next three see only the chosen frames, which spares opening the files of other channels and slices.
    read_clock_s: Callable[[Frame], float] | None = None
    require_whole: Callable[[Sequence[Frame]], None] = lambda frames: None
    files: Callable[[Sequence[Frame]], Iterable[Path]] = lambda frames: (frame.path for frame in frames)
    # Its names always tell time points from slices, so that a single time point is no mistake.
    names_its_axes: bool = False
    # Each field is a recording of its own, whose clock says nothing of the others'.
    has_own_clocks: bool = False


def check_size(path: Path, *, height: int = 0, width: int = 0, n_frames: int = 0, n_planes: int = 0) -> None:
    """Call with what a header claims, before anything of that size is made."""
    if height * width > MAX_PIXELS:
        raise InputError(
            f"a frame of {width} x {height} pixels is over the limit of {MAX_PIXELS:,}. Save one well to a field.",
            path,
        )
    if n_frames > MAX_FRAMES:
        raise InputError(f"it has more than {MAX_FRAMES:,} frames. Keep every nth one.", path)
    if n_planes > MAX_PLANES:
        raise InputError(f"it has more than {MAX_PLANES:,} images. Save fewer slices or positions in it.", path)
