from pathlib import Path

import cv2
import numpy as np
import pytest

from devtempo_models.analysis.viability import death_elapsed_h
from devtempo_models.formats.recording import Frame
from devtempo_models.segmentation.chorions import find_chorions
from devtempo_models.segmentation.crops import CROP_BRIGHTNESS, decode_crop
from devtempo_models.segmentation.field import segment_field
from devtempo_models.segmentation.light import estimate_black_level, opacity, remove_opacity_offset
from devtempo_models.segmentation.outlines import Follower
from devtempo_models.segmentation.rings import Circle
from devtempo_models.segmentation.tracking import Tracker
from devtempo_models.simulation.well import Planted, Well, draw_well

WELL = Well([Planted(), Planted(), Planted(death_elapsed_h=8), Planted(), Planted()], seed=3, interval_min=60)
FRAMES = list(draw_well(WELL))


def radius_px(found):
    return np.median([(own.box[2] - own.box[0]) / 2 for embryo in found.embryos for own in embryo])


def segment(images, cropped=False):
    decoded = []

    def read(frame):
        decoded.append(frame.plane)
        return images[frame.plane]

    found = segment_field([Frame(Path("f.tif"), i, i) for i in range(len(images))], read, cropped=cropped)
    assert sorted(decoded) == list(range(len(images))), "each frame is decoded exactly once"
    return found


def centres(embryo):
    boxes = np.array([segment.box for segment in embryo])
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def in_a_round_well(image):
    padded = cv2.copyMakeBorder(image, 150, 150, 100, 100, cv2.BORDER_REPLICATE)
    middle = (padded.shape[1] // 2, padded.shape[0] // 2)
    return padded * cv2.circle(np.full(padded.shape, 0.2), middle, 290, 1, -1)


@pytest.mark.parametrize("scale", [0.4, 1, 2.5])
def test_touching_embryos_of_any_size_are_found_in_place(scale):
    found = segment([cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for frame in FRAMES])
    assert [len(embryo) for embryo in found.embryos] == [len(FRAMES)] * 5
    assert radius_px(found) == pytest.approx(scale * WELL.radius_px, rel=0.07)
    starts = np.array([centres(embryo)[0] for embryo in found.embryos]) / scale
    assert np.linalg.norm(starts[:, None] - WELL.centres_px, axis=2).min(axis=0).max() < 4


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda image: (image // 64).astype(np.uint8), id="dim 8 bit"),
        pytest.param(lambda image: image.astype(np.float32) / 4095, id="float"),
        pytest.param(lambda image: image // 4 + 20000, id="faint"),
        pytest.param(lambda image: image + np.random.default_rng(0).normal(0, 150, image.shape), id="noisy"),
        pytest.param(in_a_round_well, id="wall in view"),
    ],
)
def test_imaging_does_not_change_what_is_found(change):
    assert [len(embryo) for embryo in segment([change(frame) for frame in FRAMES]).embryos] == [len(FRAMES)] * 5


@pytest.mark.parametrize("seed", range(6))
def test_a_lone_embryo_is_boxed_by_its_chorion_whether_or_not_called_cropped(seed):
    frames = list(draw_well(Well([Planted()], seed=seed, interval_min=120)))
    for cropped in (False, True):
        found = segment(frames, cropped)
        assert len(found.embryos) == 1
        assert radius_px(found) == pytest.approx(64, rel=0.1)


def test_identity_survives_a_bumped_plate_and_a_gap():
    frames = [cv2.copyMakeBorder(frame, 0, 0, 0, 100, cv2.BORDER_REPLICATE) for frame in FRAMES]
    for index in (4, 5, 6):
        cv2.circle(frames[index], WELL.centres_px[0].astype(int).tolist(), 70, int(frames[index][20, 100]), -1)
    # Far enough that each embryo lands nearer to a neighbour's place than to its own.
    frames[12:] = [np.roll(frame, 95, axis=1) for frame in frames[12:]]
    found = segment(frames)
    assert [len(embryo) for embryo in found.embryos] == [len(frames)] * 5
    assert sum(not segment.detected for embryo in found.embryos for segment in embryo) == 3
    for embryo in found.embryos:
        assert centres(embryo)[12] - centres(embryo)[11] == pytest.approx([95, 0], abs=5)


def test_an_egg_that_rolls_keeps_its_track():
    tracker = Tracker(50)
    for x in (100, 100, 100, 250):
        tracker.update([Circle(x, 100, 50), Circle(600, 100, 52), Circle(600, 300, 48)])
    assert [(track.x, len(track.radii)) for track in tracker.tracks] == [(250, 4), (600, 4), (600, 4)]


def test_an_empty_well_has_no_embryos_and_a_blank_frame_is_reported():
    frames = [in_a_round_well(np.random.default_rng(i).normal(2000, 20, (300, 400))) for i in range(6)]
    found = segment([0 * frames[0], *frames])
    assert (found.embryos, found.n_frames_read) == ([], 6)
    assert "image 1 of this file is wholly or partly blank" in found.problems[0].reason


def test_blank_frames_in_a_row_set_a_stack_aside():
    found = segment([*FRAMES[:2], 0 * FRAMES[0], 0 * FRAMES[0], *FRAMES[4:]])
    assert (found.embryos, found.bad_frames) == ([], [2, 3])
    assert "half-made copy" in found.problems[0].reason


@pytest.mark.parametrize("cropped", [False, True])
def test_a_still_is_boxed_by_its_chorion_when_dim_scratched_and_cut_by_a_corner(cropped):
    well = Well([Planted()], seed=2, start_age_hpf=11)
    image = next(draw_well(well)) // 40
    cv2.line(image, (0, 190), (210, 60), 10, 2)
    (embryo,) = segment([image[62:200, 62:200].astype(np.uint8)], cropped).embryos
    assert embryo[0].detected
    assert embryo[0].box == pytest.approx((0, 0, *(well.centres_px[0] + 64 - 62)), abs=6)


def test_a_negative_gives_the_crops_and_the_death_of_its_positive():
    positive, negative = (segment(frames).embryos for frames in (FRAMES, [4095 - frame for frame in FRAMES]))
    for plain, turned in zip(positive, negative, strict=True):
        assert np.corrcoef(*(decode_crop(own[3].jpeg()).ravel() for own in (plain, turned)))[0, 1] > 0.98
    deaths = [
        [death_elapsed_h(elapsed_h=WELL.elapsed_h, opacity=np.array([s.opacity for s in own])) for own in found]
        for found in (positive, negative)
    ]
    assert deaths[0] == deaths[1]
    assert set(deaths[0]) == {None, 8}


def test_chorions_are_followed_between_searches_and_sought_again_after_a_jolt():
    frames = list(draw_well(Well([Planted()] * 3, seed=4, span_h=10)))
    frames[20:] = [np.roll(frame, 15, axis=1) for frame in frames[20:]]
    searched = []
    follow = Follower(lambda image: searched.append(image) or find_chorions(image, 64))
    for frame in frames:
        followed, found = follow(frame), find_chorions(frame, 64)
        assert max(min(map(own.distance, found)) for own in followed) < 1.5
    assert len(searched) < len(frames) / 3
    assert any(image is frames[20] for image in searched)


def list_deaths_h(opacities):
    deaths_h = (death_elapsed_h(elapsed_h=WELL.elapsed_h, opacity=np.array(series)) for series in opacities)
    return [death_h for death_h in deaths_h if death_h is not None]


@pytest.mark.parametrize(
    "store",
    [
        pytest.param(lambda frame: frame + 32768, id="12 bits above 32768"),
        pytest.param(lambda frame: (frame >> 4) + 32768, id="8 bits above 32768"),
        pytest.param(lambda frame: (frame >> 2) + 1000, id="10 bits above 1000"),
        pytest.param(lambda frame: (frame.astype(np.int32) - 32768).astype(np.int16), id="signed"),
    ],
)
def test_an_intensity_offset_hides_no_death(store):
    embryos = segment(list(map(store, FRAMES))).embryos
    assert len(embryos) == 5
    assert list_deaths_h([crop.opacity for crop in embryo] for embryo in embryos) == [8]


def test_an_offset_is_removed_from_crops_that_were_stored_with_it():
    crops = [[decode_crop(crop.jpeg()) for crop in embryo] for embryo in segment(FRAMES).embryos]
    assert estimate_black_level(embryo[0] for embryo in crops) == 0
    faint = np.round(0.1 * np.array(crops) + 0.9 * CROP_BRIGHTNESS).astype(np.uint8)
    opacities = np.array([list(map(opacity, embryo)) for embryo in faint])
    assert list_deaths_h(opacities) == []
    assert list_deaths_h(remove_opacity_offset(opacities, estimate_black_level(faint[0, :3]) / CROP_BRIGHTNESS)) == [8]


def test_noise_is_not_taken_for_an_offset():
    assert estimate_black_level(np.random.default_rng(0).normal(2000, 20, (3, 224, 224))) == 0


@pytest.mark.parametrize(("dtype", "factor"), [(np.uint16, 1), (np.uint16, 256), (np.uint16, 257), (np.float32, 1)])
def test_eight_bit_values_in_a_wider_type_give_identical_crops(dtype, factor):
    narrow = [(frame >> 4).astype(np.uint8) for frame in FRAMES[:2]]
    original, copy = (
        [crop.jpeg() for embryo in segment(frames).embryos for crop in embryo]
        for frames in (narrow, [frame.astype(dtype) * factor for frame in narrow])
    )
    assert len(original) == 10
    assert copy == original
