"""Every layout gives the same fields, times and pixels, and none passes for whole when it is not."""

import sys

import numpy as np
import pytest

from benchmarks.harness import REAL_DATA
from benchmarks.layouts import LAYOUTS, LOSSY, save, write_layout
from devtempo_assets.assets.listing import list_experiment
from devtempo_assets.assets.sheets import design_facts
from devtempo_assets.sheets.design import read_design
from devtempo_models.errors import InputError
from devtempo_models.formats.selection import elapsed_origins_s
from devtempo_models.segmentation.field import segment_field
from devtempo_models.simulation.well import Planted, Well, draw_well
from tests.listing import clock_s, listed, pixels, recordings, refusal

needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the real data is not here; see docs/accuracy.md")
WELLS = {
    well: (np.stack(list(draw_well(Well([Planted()], seed, span_h=5, interval_min=30, radius_px=40)))) >> 4).astype(
        "u1"
    )
    for seed, well in enumerate(("A01", "B12"))
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_wells_times_and_pixels_among_junk(tmp_path, layout):
    folder = write_layout(layout, tmp_path / "it's 50% [run]", WELLS, 6.1)
    for junk in ("._A01.tif", "Thumbs.db", "A01_thumb.tif", "thumbnails/A01_001.jpg", "__MACOSX/a.tif", "log.txt"):
        (folder / junk).parent.mkdir(exist_ok=True)
        (folder / junk).write_bytes(b"junk")
    save(folder / "overview.tif", WELLS["A01"][0])
    found = recordings(folder)
    origins_s = elapsed_origins_s(found)
    assert [recording.position.well for recording in found] == list(WELLS)
    for recording, frames in zip(found, WELLS.values(), strict=True):
        assert np.array(clock_s(recording)) - origins_s[recording.position.field] == pytest.approx(366 * np.arange(11))
        read = pixels(recording).astype(float)
        error = np.abs(read * frames.mean() / read.mean() - frames).mean()
        assert error < (3 if layout in LOSSY else 1e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("padded", [False, True], ids=["cut", "zero-filled"])
def test_no_half_copied_file_passes_unnoticed(tmp_path, layout, padded):
    folder = write_layout(layout, tmp_path / "run", {"A01": WELLS["A01"]}, 6)
    (recording,) = recordings(folder)
    torn = list(recording.position.format.files(recording.frames[7:8]))[-1]
    whole = torn.read_bytes()
    torn.write_bytes(whole[: len(whole) // 2].ljust(len(whole) if padded else 0, b"\0"))
    found = listed(folder)
    problems, n_used = list(found.problems), 0
    for recording in found.recordings:
        with recording.position.format.open(recording.frames) as read:
            field = segment_field(recording.frames, read, cropped=True)
        problems += field.problems
        n_used += field.n_frames_read
    assert problems
    assert n_used in (0, 10)


def test_a_zarr_store_with_a_chunk_or_a_well_missing(tmp_path):
    folder = write_layout("ome_zarr", tmp_path / "run", WELLS, 6)
    assert len(recordings(folder / "plate.zarr")) == 2
    next(folder.glob("plate.zarr/A/01/0/0/4*")).unlink()
    (folder / "plate.zarr/B/12/.zattrs").unlink()
    assert ["is missing" in problem.reason for problem in listed(folder).problems] == [True, True]


@pytest.mark.parametrize("layout", ["movie_mpeg4", "ome_zarr"])
def test_a_frame_rate_or_a_scale_of_one_is_no_clock(tmp_path, layout):
    folder = write_layout(layout, tmp_path / "run", WELLS, 1, frame_interval_min="")
    assert "frame_interval_min" in refusal(folder, frame_interval_min="")


def test_the_sheet_and_the_plate_map_can_name_the_channel_and_slice(tmp_path):
    folder = write_layout("keyence", tmp_path / "run", WELLS, 6)
    assert [(r.channel, r.z_slice, r.position.pixel_size_um) for r in recordings(folder)] == [(4, 1, 3.25)] * 2
    (folder / "plate_map.csv").write_text("well,z_slice\nb12,2")
    assert [(r.channel, r.z_slice) for r in recordings(folder, channel="CH1", z_slice=3)] == [(1, 3), (1, 2)]
    folder = write_layout("ome_one_file", tmp_path / "named", WELLS, 6)
    assert [recording.channel for recording in recordings(folder, channel="gfp")] == [1, 1]


def test_copies_beside_or_below_the_raw_images_do_not_count_twice(tmp_path):
    folder = write_layout("acquifer", tmp_path / "run", WELLS, 6)
    write_layout("imagej", folder / "stacks", WELLS, 6)
    LAYOUTS["movie_mjpeg"](folder, WELLS, 6)
    found = listed(folder)
    assert {recording.position.format.name for recording in found.recordings} == {"acquifer"}
    assert sorted(path.name for path in found.passed_over) == ["A01.avi", "B12.avi", "stacks"]
    assert {r.position.format.name for r in recordings(folder, format="movie", frame_interval_min=6)} == {"movie"}


def test_a_folder_without_one_run_in_it_says_so(tmp_path):
    with pytest.raises(InputError, match="is empty"):
        listed(tmp_path)
    (tmp_path / "loop").symlink_to(tmp_path)
    with pytest.raises(InputError, match="no images"):
        listed(tmp_path)
    for name in ("cold", "warm"):
        write_layout("imagej", tmp_path / name, WELLS, 6)
    with pytest.raises(InputError, match="folder of runs"):
        listed(tmp_path)


@pytest.mark.parametrize(("extra", "module"), [("nd2", "nd2"), ("czi", "czifile"), ("lif", "liffile")])
def test_without_its_extra_a_format_gives_the_install_command(tmp_path, monkeypatch, extra, module):
    (tmp_path / f"a.{extra}").write_bytes(b"damaged" * 100)
    assert "Copy it again" in refusal(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install -c constraints.txt '.[{extra}]'" in refusal(tmp_path)


@needs_real_data
@pytest.mark.parametrize(
    ("name", "n_fields", "n_frames", "span_s"),
    [
        ("micro-manager", 2, 10, 43.895),
        ("ome-tiff-no-times", 1, 7, 3600),
        ("nd2", 1, 53, 26.008),
        ("czi", 1, 3, 480.41 - 360.42),
        ("lif", 4, 2, 8.272),
        ("acquifer-im03", 1, 1, 0),
    ],
)
def test_real_files_give_their_known_frames_and_times(tmp_path, name, n_fields, n_frames, span_s):
    folder = REAL_DATA / "formats" / name
    found = recordings(folder, frame_interval_min=10)
    assert [len(pixels(recording)) for recording in found] == [n_frames] * n_fields
    assert np.ptp(clock_s(found[0])) == pytest.approx(span_s, abs=0.01)
    unseen = list_experiment(folder, design_facts(read_design(folder, {}, {"frame_interval_min": "10"})), None)
    assert len(unseen.recordings) == n_fields
    if n_frames > 1:
        (file,) = folder.iterdir()
        (tmp_path / file.name).write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
        assert "Copy it again" in refusal(tmp_path)
