"""From spoilt pictures, through their measures, to the frames that are skipped."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devtempo_models.analysis.frame_quality import (
    BADLY_EXPOSED,
    BLANK,
    BLURRED,
    MEASURES,
    find_frozen_frames,
    frame_faults,
)
from devtempo_models.segmentation.crops import Spool, decode_crop
from devtempo_models.segmentation.following import cut_segment
from devtempo_models.segmentation.rings import Circle
from devtempo_models.simulation.well import Planted, Well, draw_well
from devtempo_models.staging.features import unrolled
from devtempo_models.staging.reimaging import reimage

WELL = Well([Planted()], seed=4, interval_min=30)
FRAMES = [frame.astype(np.float32) for frame in draw_well(WELL)]
NOISE = np.random.default_rng(0).normal(100, 20, FRAMES[0].shape)


def cut(frame):
    return cut_segment(
        0, np.clip(frame, 0, 4095), Circle(*WELL.centres_px[0], WELL.radius_px), True, white=None, spool=Spool()
    )


def faults(frames):
    measures = {name: np.array([getattr(cut(frame), name) for frame in frames]) for name in MEASURES}
    return frame_faults(elapsed_h=WELL.elapsed_h, **measures).tolist()


@pytest.mark.parametrize("spoilt", [[0], [7, 20, 21, 22, 40]])
@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda frame: cv2.GaussianBlur(frame, (0, 0), 3), BLURRED),
        (lambda frame: frame / 4, BADLY_EXPOSED),
        (lambda frame: frame * 2.2, BADLY_EXPOSED),
        (lambda frame: NOISE, BLANK),
    ],
)
def test_just_the_spoilt_frames_are_found(spoil, fault, spoilt):
    found = faults([spoil(frame) if n in spoilt else frame for n, frame in enumerate(FRAMES)])
    assert found == [fault if n in spoilt else None for n in range(len(FRAMES))]


def test_focus_that_is_lost_for_good_is_a_fault_but_a_lamp_that_fades_is_none():
    lost = faults([cv2.GaussianBlur(frame, (0, 0), 4) if n >= 26 else frame for n, frame in enumerate(FRAMES)])
    assert lost == [None] * 26 + [BLURRED] * 15
    assert set(faults([frame * 0.96**n for n, frame in enumerate(FRAMES)])) == {None}


def test_frames_stored_without_measures_pass():
    assert frame_faults(elapsed_h=np.arange(3), **dict.fromkeys(MEASURES, np.full(3, np.nan))).tolist() == [None] * 3


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.sampled_from(["embryo", "black", "white"]))
def test_any_crop_can_be_reimaged_and_unrolled(seed, kind):
    crop = decode_crop(cut(FRAMES[seed % len(FRAMES)]).jpeg())
    crop = crop if kind == "embryo" else np.full_like(crop, 255 * (kind == "white"))
    first, again = (reimage(crop, np.random.default_rng(seed)) for _ in range(2))
    assert np.array_equal(first, again)
    assert np.isfinite([unrolled(first), unrolled(crop)]).all()


def find_frozen_indices(segments):
    measures = {name: np.array([getattr(segment, name) for segment in segments]) for name in MEASURES}
    return np.flatnonzero(find_frozen_frames(**measures)).tolist()


@pytest.mark.parametrize(
    ("start", "stop", "expected"), [(0, 8, range(8)), (10, 20, range(11, 20)), (30, 41, range(31, 41)), (5, 6, [])]
)
def test_repeated_frames_are_frozen_except_the_exposure_that_they_repeat(start, stop, expected):
    frames = [FRAMES[start] if start <= index < stop else frame for index, frame in enumerate(FRAMES)]
    assert find_frozen_indices(list(map(cut, frames))) == list(expected)


def test_a_frozen_image_that_is_cut_in_a_second_way_stays_frozen():
    recut = cut_segment(0, FRAMES[9], Circle(*WELL.centres_px[0], WELL.radius_px + 1), True, white=None, spool=Spool())
    assert recut.focus != cut(FRAMES[9]).focus
    assert find_frozen_indices([*map(cut, FRAMES[:10]), *[cut(FRAMES[9])] * 5, *[recut] * 5]) == list(range(10, 20))


def test_a_motionless_embryo_with_sensor_noise_is_not_frozen():
    noise = np.random.default_rng(0).normal(0, 4, (30, *FRAMES[0].shape))
    assert find_frozen_indices(list(map(cut, FRAMES[9] + noise))) == []


def test_saturated_frames_are_not_frozen():
    assert find_frozen_indices(list(map(cut, [*FRAMES[:5], *[FRAMES[5] * 50] * 3]))) == []
