"""Movie files, one to a field. Their frame rate is how fast they play, never a clock."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2

from devtempo_models.arrays import Image
from devtempo_models.errors import DamagedFileError
from devtempo_models.formats.decoding import decoding, scan_each
from devtempo_models.formats.recording import Format, Frame, Position, ReadFrame, check_size
from devtempo_models.formats.wells import well_in

MOVIE_SUFFIXES = (".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".wmv")
_GREY_16 = int.from_bytes(b"Y1\x00\x10", "little")


@contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    # Given a name, FFmpeg would take %d in it for a series of files.
    with path.open("rb") as file:
        capture = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]
        try:
            if capture.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT) == _GREY_16:
                capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
            yield capture
        finally:
            capture.release()


def _positions(path: Path, field: str) -> list[Position]:
    with _capture(path) as capture:
        sizes = (cv2.CAP_PROP_FRAME_COUNT, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_WIDTH)
        claimed, height, width = (max(int(capture.get(size)), 0) for size in sizes)
        check_size(path, height=height, width=width, n_frames=claimed)
        # Some containers give only a duration, from which the count can come out one too high.
        for n_frames in (claimed, claimed - 1):
            if n_frames > 0 and capture.set(cv2.CAP_PROP_POS_FRAMES, n_frames - 1) and capture.grab():
                planes = {(index, 1, 1): Frame(path, index) for index in range(n_frames)}
                return [Position(field, well_in(path.stem, field), MOVIE, planes)]
    raise DamagedFileError("this movie is cut short or damaged. Copy it again.", path)


@contextmanager
def _open(frames: Sequence[Frame]) -> Iterator[ReadFrame]:
    with ExitStack() as closing:
        capture, n_passed = closing.enter_context(_capture(frames[0].path)), 0

        def read(frame: Frame) -> Image:
            """Counts from the start, since seeking can land a frame off."""
            nonlocal capture, n_passed
            if frame.plane < n_passed:
                closing.close()
                capture, n_passed = closing.enter_context(_capture(frame.path)), 0
            with decoding(frame):
                while n_passed <= frame.plane:
                    n_passed += 1
                    if not capture.grab():
                        raise EOFError("the movie ends before it")
                pixels = capture.retrieve()[1]
                return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)

        yield read


MOVIE = Format("movie", scan_each(MOVIE_SUFFIXES, _positions), _open)
