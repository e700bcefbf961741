import os

import numpy as np
import pytest
import tifffile

from benchmarks.layouts import glow, write_layout
from devtempo_models.formats.files import pixel_fingerprint
from tests.formats.test_layouts import WELLS as SIMULATED
from tests.listing import STACK, clock_s, listed, only, pixels, recordings, refusal

WELLS = {"A01": (STACK // 16).astype(np.uint8), "B12": (STACK[::-1] // 16).astype(np.uint8)}
WAYS_TO_SAVE = [
    {},
    {"metadata": None},
    {"compression": "zlib"},
    {"byteorder": ">"},
    {"bigtiff": True},
    {"tile": (16, 16)},
    {"imagej": True, "metadata": {"axes": "TYX"}},
    {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}},
    {"ome": True, "metadata": {"axes": "TYX"}},
]


@pytest.mark.parametrize("how", WAYS_TO_SAVE, ids=str)
def test_stacks_read_alike_and_are_refused_when_half_copied(tmp_path, how):
    path = tmp_path / "plate_b3.TIF"
    tifffile.imwrite(path, STACK, **how)
    recording = only(tmp_path)
    assert (recording.position.field, recording.position.well, clock_s(recording)[-1]) == ("plate_b3", "B03", 3000)
    assert (pixels(recording) == STACK).all()
    whole = path.read_bytes()
    for share in (0.001, 0.1, 0.2, 0.5, 0.8):
        start = whole[: int(share * len(whole))]
        for content in (start, start.ljust(len(whole), b"\0")):
            path.write_bytes(content)
            assert "Copy it again" in refusal(tmp_path)


def test_a_stack_written_frame_by_frame_or_in_colour(tmp_path):
    for image in STACK:
        tifffile.imwrite(tmp_path / "a.tif", image, append=True)
    assert (pixels(only(tmp_path)) == STACK).all()
    tifffile.imwrite(tmp_path / "a.tif", np.stack([STACK] * 3, axis=-1), photometric="rgb")
    assert (pixels(only(tmp_path)) == STACK).all()


def test_measured_times_beat_the_sheet_which_beats_a_nominal_interval(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, STACK, imagej=True, metadata={"axes": "TYX"})
    assert "frame_interval_min" in refusal(tmp_path, frame_interval_min="")
    tifffile.imwrite(path, STACK, imagej=True, metadata={"axes": "TYX", "finterval": 2, "tunit": "min"})
    assert clock_s(only(tmp_path, frame_interval_min=""))[1] == 120
    assert clock_s(only(tmp_path))[1] == 600
    planes = {"DeltaT": [0, 1, 2, 4, 5, 6], "DeltaTUnit": ["min"] * 6}
    tifffile.imwrite(path, STACK, ome=True, metadata={"axes": "TYX", "Plane": planes, "PhysicalSizeX": 3.25})
    assert clock_s(only(tmp_path)) == [0, 60, 120, 240, 300, 360]
    assert only(tmp_path).position.pixel_size_um == 3.25


def test_axes_that_could_mean_two_things_need_a_sheet_key(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, metadata={"axes": "ZYX"})
    assert "time_axis: z" in refusal(tmp_path)
    assert (pixels(only(tmp_path, time_axis="z")) == STACK).all()


@pytest.mark.parametrize(
    ("times_s", "frame"), [([0, 60, 60, 180, 240, 300], 2), ([0, 60, 120, 0, 60, 120], 3), ([0] * 6, 1)]
)
def test_a_clock_that_stands_still_or_runs_backwards(tmp_path, times_s, frame):
    tifffile.imwrite(tmp_path / "a.tif", STACK, ome=True, metadata={"axes": "TYX", "Plane": {"DeltaT": times_s}})
    assert f"runs backwards at frame {frame}" in refusal(tmp_path, frame_interval_min="")
    assert clock_s(only(tmp_path, ignore_timestamps=True))[-1] == 3000


def test_a_run_that_was_stopped_early_needs_max_frames(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.concatenate([STACK, 0 * STACK]))
    assert "`max_frames`" in refusal(tmp_path)
    assert (pixels(only(tmp_path, max_frames=6)) == STACK).all()


def test_channels_in_files_of_their_own_are_one_field(tmp_path):
    tifffile.imwrite(tmp_path / "B3_BF.tif", STACK)
    tifffile.imwrite(tmp_path / "B3_GFP.tif", STACK[::-1])
    assert (only(tmp_path).position.field, only(tmp_path).frames[0].path.name) == ("B3", "B3_BF.tif")


def test_a_title_in_every_channels_label_does_not_pick_the_first(tmp_path):
    frames = next(iter(SIMULATED.values()))
    metadata = {"axes": "TCYX", "Labels": [f"c:{c}/2 - exp_BF.nd2" for _ in frames for c in (1, 2)]}
    tifffile.imwrite(tmp_path / "a.tif", np.array([[glow(f), f] for f in frames]), imagej=True, metadata=metadata)
    assert only(tmp_path).channel == 2


def test_stacks_named_for_tanks_are_not_time_points(tmp_path):
    for tank in range(5):
        tifffile.imwrite(tmp_path / f"T{tank}.tif", STACK, imagej=True, metadata={"axes": "ZYX"})
    assert [len(r.frames) for r in recordings(tmp_path, frame_interval_min=5, time_axis="z")] == [6] * 5


def test_a_thumbnail_is_no_frame_but_a_smaller_crop_is(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(STACK, metadata=None)
        tiff.write(STACK[0, ::4, ::4], metadata=None)
    assert len(only(tmp_path).frames) == 6
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for index, image in enumerate(STACK):
            tiff.write(image[index % 3 :], metadata=None)
    assert [frame.plane for frame in only(tmp_path).frames] == list(range(6))


@pytest.mark.parametrize("layout", ["ome_linked", "ome_companion", "micro_manager"])
@pytest.mark.parametrize("missing", ["*A01*.ome.tif", "*A01*_1.ome.tif"])
def test_a_missing_file_sets_only_its_position_aside(tmp_path, layout, missing):
    folder = write_layout(layout, tmp_path / "run", WELLS, 5)
    gone = min(folder.glob(missing))
    gone.unlink()
    found = listed(folder)
    assert [recording.position.well for recording in found.recordings] == ["B12"]
    assert [(problem.path, "is missing" in problem.reason) for problem in found.problems] == [(str(gone), True)]


def test_a_missing_companion_or_first_piece_is_named(tmp_path):
    folder = write_layout("ome_companion", tmp_path / "ome", WELLS, 5)
    (folder / "run.companion.ome").unlink()
    assert "is missing" in refusal(folder)
    folder = write_layout("micro_manager_crashed", tmp_path / "mm", {"A01": WELLS["A01"]}, 5)
    (folder / "run_MMStack_A01-Site_0.ome.tif").unlink()
    assert "the file before it" in refusal(folder)


def test_a_renamed_or_copied_ome_file_is_read_as_itself(tmp_path):
    folder = write_layout("ome_one_file", tmp_path / "run", {"A01": WELLS["A01"]}, 5)
    (folder / "copy.ome.tif").write_bytes((folder / "run.ome.tif").read_bytes())
    assert [recording.frames[0].path.name for recording in recordings(folder)] == ["copy.ome.tif", "run.ome.tif"]


@pytest.mark.parametrize("claim", [b'SizeT="999999"', b'SizeT="6" SizeZ="9999999"'])
def test_a_header_past_the_limits_is_refused_unread(tmp_path, claim):
    tifffile.imwrite(tmp_path / "a.tif", STACK, ome=True, metadata={"axes": "TYX"})
    xml = tifffile.tiffcomment(tmp_path / "a.tif").encode()
    xml = xml.replace(b'SizeZ="1"', b"") if b"SizeZ" in claim else xml
    tifffile.tiffcomment(tmp_path / "a.tif", xml.replace(b'SizeT="6"', claim))
    assert "more than" in refusal(tmp_path)


def test_a_frame_past_the_limit_is_refused_unread(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", shape=(2, 15_000, 15_000), dtype=np.uint8)
    assert "over the limit" in refusal(tmp_path)


def test_the_fingerprint_follows_pixels_not_modification_times(tmp_path):
    def fingerprint():
        os.utime(path, (0, 0))
        recording = only(tmp_path)
        return pixel_fingerprint(recording.position.format, recording.frames)

    path = tmp_path / "a.tif"
    tifffile.imwrite(path, STACK)
    before = fingerprint()
    tifffile.imwrite(path, STACK)
    assert fingerprint() == before
    tifffile.imwrite(path, STACK[[0, 1, 2, 2, 4, 5]])
    assert fingerprint() != before
