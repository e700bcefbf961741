"""Between searches of the whole frame, follow each chorion by its outline, which takes a twentieth of the time."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from devtempo_models.arrays import FloatArray, Image
from devtempo_models.segmentation.rings import Circle

SEARCH_EVERY = 8
_MIN_LIKENESS = 0.6
# Samples lie a hundredth of the radius apart. An outline is 17 of them wide, and may move by 8.
_STEP, _HALF_WIDTH, _REACH = 0.01, 8, 8
_ANGLES_RAD = np.linspace(0, 2 * np.pi, 48, endpoint=False, dtype=np.float32)
_RADII = 1 + _STEP * np.arange(-_HALF_WIDTH - _REACH - 1, _HALF_WIDTH + _REACH + 2, dtype=np.float32)
_ACROSS, _DOWN = (np.outer(own(_ANGLES_RAD), _RADII) for own in (np.cos, np.sin))
_MOVES = np.arange(-5, 6)


def _move_weights() -> FloatArray:
    """For each move of the centre, how much each angle's likeness at each radial shift counts."""
    outward = _MOVES[:, None, None] * np.sin(_ANGLES_RAD) + _MOVES[:, None] * np.cos(_ANGLES_RAD)
    weights = np.maximum(1 - np.abs(outward[..., None] - np.arange(-_REACH, _REACH + 1)), 0) / len(_ANGLES_RAD)
    return np.asarray(weights.reshape(len(_MOVES) ** 2, -1), dtype=np.float32)


_WEIGHTS = _move_weights()


class Follower:
    """Takes a field's frames in turn. Whenever there is any doubt, it searches."""

    def __init__(self, search: Callable[[Image], list[Circle]]) -> None:
        self._search, self._counts = search, deque[int](maxlen=SEARCH_EVERY)
        self._circles, self._n_left = list[Circle](), 0
        self._outlines: FloatArray = np.empty(0)

    def __call__(self, image: Image) -> list[Circle]:
        if self._n_left and (moved := self._moved(image)):
            self._circles, self._n_left = moved, self._n_left - 1
            return moved
        self._circles, self._n_left = self._search(image), 0
        self._counts.append(count := len(self._circles))
        # A faint chorion that was missed just now must get its chance in the next frame.
        if count and list(self._counts)[-3:] == [max(self._counts)] * 3:
            self._outlines, self._n_left = _windows(image, self._circles)[:, :, _REACH], SEARCH_EVERY - 1
        return self._circles

    def _moved(self, image: Image) -> list[Circle] | None:
        by_shift = np.einsum("casr,car->cas", _windows(image, self._circles), self._outlines)
        by_move = np.einsum("cs,ms->cm", by_shift.reshape(len(by_shift), -1), _WEIGHTS)
        moved = []
        for circle, likeness in zip(self._circles, by_move.reshape(-1, len(_MOVES), len(_MOVES)), strict=True):
            row, column = divmod(int(likeness.argmax()), len(_MOVES))
            if likeness[row, column] < _MIN_LIKENESS or {row, column} & {0, len(_MOVES) - 1}:
                return None
            x, y = _peak(likeness[row], column), _peak(likeness[:, column], row)
            moved.append(replace(circle, x=circle.x + x * circle.radius, y=circle.y + y * circle.radius))
        return moved


def _peak(likeness: FloatArray, index: int) -> float:
    """In radii, between the samples."""
    before, at, after = likeness[index - 1 : index + 2].tolist()
    return _STEP * float(_MOVES[index] + (before - after) / (2 * (before - 2 * at + after) - 1e-9))


def _windows(image: Image, circles: list[Circle]) -> FloatArray:
    """The slope of light across each outline, at unit length; indexed [circle, angle, radial shift, sample]."""
    bands = [
        cv2.remap(
            image,
            own.radius * _ACROSS + (own.x - 0.5),
            own.radius * _DOWN + (own.y - 0.5),
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
        for own in circles
    ]
    light = np.array(bands, dtype=np.float32)
    windows = sliding_window_view(light[..., 2:] - light[..., :-2], 2 * _HALF_WIDTH + 1, axis=2)
    return np.asarray(windows / (np.sqrt(np.einsum("casr,casr->cas", windows, windows))[..., None] + 1e-20))
