import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.layouts import save
from devtempo_models.errors import InputError
from devtempo_models.formats.folder import scan_folder
from devtempo_models.formats.frame_names import read_names
from devtempo_models.formats.selection import elapsed_origins_s
from tests.formats.test_layouts import WELLS
from tests.listing import STACK, clock_s, listed, only, pixels, recordings, refusal


def write(folder, names):
    for index, name in enumerate(names):
        save(folder / name, STACK[index % 6])
    return folder


@given(
    st.sampled_from(
        [
            "{well}_{t}",
            "{t:04d}_{well}",
            "{well}/frame_{t:03d}",
            "2026-03-14 exp2 28C/{well}/{well}-{t}",
            "T{t:04d}/{well}",
            "TimePoint_{t}/plate1_{well}_s1_w1",
            "img_{well}_t{t:03d}_z001_c1",
            "Well{well}_Seq{t:04d}",
            "P1_{well}_t{t:03d}",
            "{well}_2026-03-14_09-3{n}-00_{t:03d}",
            "exp_w1Brightfield_s{n}_t{t}",
            "heatshock_{n}0min_t{t:03d}",
            "fish{n}_{t:03d}",
            "embryo {n}/{t}",
            "pos{n}/embryo_{t:04d}",
            "img_channel000_position{n:03d}_time{t:09d}_z000",
        ]
    ),
    st.lists(st.tuples(st.sampled_from("ABCEH"), st.integers(1, 12)), min_size=1, max_size=9, unique=True),
    st.integers(0, 98),
    st.integers(2, 30),
)
def test_names_give_their_fields_and_order(template, wells, first, n_frames):
    truth = {
        template.format(well=f"{row}{column:02d}", n=n, t=t): (n, t)
        for n, (row, column) in enumerate(wells)
        for t in range(first, first + n_frames)
    }
    read = {name: reading for series in read_names(list(truth)) for name, reading in series.items()}
    assert {name: reading.time for name, reading in read.items()} == {name: t for name, (_, t) in truth.items()}
    assert len({(read[name].field, n) for name, (n, _) in truth.items()}) == len({r.field for r in read.values()})
    assert len({reading.field for reading in read.values()}) == len(wells)


@pytest.mark.parametrize(
    "names",
    [
        ["x_A2_1_00d23h50m.tif", "x_A2_1_01d00h00m.tif", "x_A2_1_01d00h25m.tif"],
        ["x_A2_1_2026y03m14d_23h50m.tif", "x_A2_1_2026y03m15d_00h00m.tif", "x_A2_1_2026y03m15d_00h25m.tif"],
        ["0001_2026-03-14_23-50-00.png", "0002_2026-03-15_00-00-00.png", "0003_2026-03-15_00-25-00.png"],
        ["A1 2026-03-14 12-50-00 PM.png", "A1 2026-03-14 01-00-00 PM.png", "A1 2026-03-14 01-25-00 PM.png"],
        ["A1_day0_23h_50min.png", "A1_day1_00h_00min.png", "A1_day1_00h_25min.png"],
        ["e_t1_5min.png", "e_t2_15min.png", "e_t3_40min.png"],
    ],
)
def test_times_in_names_are_the_clock(tmp_path, names):
    assert np.diff(clock_s(only(write(tmp_path, names)))).tolist() == [600, 1500]


def test_a_missing_number_is_a_gap_and_a_stride_must_be_explained(tmp_path):
    assert clock_s(only(write(tmp_path / "gap", [f"f_{n}.png" for n in (8, 9, 10, 12)]))) == [4800, 5400, 6000, 7200]
    folder = write(tmp_path / "thinned", [f"f_{n}.png" for n in (0, 3, 6, 9)])
    assert "`frame_step: 3`" in refusal(folder)
    assert clock_s(only(folder, frame_step=3))[1] == 600
    assert clock_s(only(folder, frame_step=1))[1] == 1800


@pytest.mark.parametrize(("first", "start_s"), [(2, 1200), (6, 0)], ids=["starts late", "numbered on"])
def test_when_a_second_field_starts(tmp_path, first, start_s):
    write(tmp_path, [f"a/{n}.png" for n in range(6)] + [f"b/{first + n}.png" for n in range(6)])
    found = recordings(tmp_path, frame_interval_min=10)
    assert found[1].frames[0].clock_s - elapsed_origins_s(found)["b"] == start_s


@pytest.mark.parametrize(
    ("names", "fields"),
    [
        ([f"r02c{c:02d}f01p01-ch1sk{{}}fk1fl1.tif" for c in (3, 4)], ["B03", "B04"]),
        ([f"plate_{row}{c:02d}_t{{}}.png" for row in "bc" for c in (1, 2)], ["B01", "B02", "C01", "C02"]),
        (["A1_01_1_1_Bright Field_00{}.tif", "A1_01_2_1_GFP_00{}.tif"], ["A01"]),
        (["p_A01_T000{}F001L01A01Z01C01.tif", "p_A01_T000{}F001L01A02Z01C02.tif"], ["A01"]),
        (["C1-B3_000{}.tif", "C2-B3_000{}.tif"], ["B03"]),
        (["A1_t{}.png", "A1_t{}_mask.png", "export/A1_t{}.png", "A1_t{} - Copy.png"], ["A01"]),
    ],
)
def test_wells_are_not_taken_for_channels_nor_channels_and_copies_for_wells(tmp_path, names, fields):
    write(tmp_path, [name.format(t) for name in names for t in range(6)])
    assert [position.well for position in scan_folder(tmp_path).positions] == fields


@pytest.mark.parametrize(
    ("names", "mend"),
    [
        ([f"A1_{h:02d}{m}0.png" for h in (9, 10) for m in range(6)], "time of day"),
        ([f"A1_{h:02d}-{m}0.png" for h in (9, 10) for m in range(6)], "unclear"),
        ([f"DSC_{n % 10_000:04d}.png" for n in range(9995, 10_005)], "jump from 4 to 9995"),
        ([f"day{1 + n // 6}/A1_{n:03d}.png" for n in range(12)], "begins where"),
        ([f"{t:03d}/embryo{n}.png" for t in range(6) for n in range(6)], "unclear"),
    ],
)
def test_names_that_would_give_a_wrong_clock_are_refused(tmp_path, names, mend):
    assert mend in refusal(write(tmp_path, names))


def test_a_pattern_reads_any_date(tmp_path):
    write(tmp_path, ["A1_F2_31-12-2026_2350.png", "A1_F2_01-01-2027_0000.png"])
    recording = only(tmp_path, file_pattern="{well}_{field}_{date:%d-%m-%Y_%H%M}")
    assert (recording.position.well, np.diff(clock_s(recording))) == ("A01", 600)


def test_channels_that_show_different_embryos_are_refused(tmp_path):
    for clutch, frames in enumerate(WELLS.values(), start=1):
        for t, frame in enumerate(frames):
            save(tmp_path / f"wt_c{clutch}_t{t}.png", frame)
    assert "different places" in refusal(tmp_path)


def test_a_file_for_each_time_point_with_its_own_slices_and_clock(tmp_path):
    for t, image in enumerate(STACK):
        metadata = {"axes": "ZYX", "Plane": {"DeltaT": [420 * t] * 2}}
        tifffile.imwrite(tmp_path / f"B3_t{t:03d}.ome.tif", np.stack([0 * image + 9, image]), metadata=metadata)
    assert (clock_s(only(tmp_path))[1], only(tmp_path).z_slice) == (420, 2)


def test_two_bare_numbers_need_a_pattern(tmp_path):
    write(tmp_path, [f"img_{t}_{position}.png" for t in range(6) for position in range(2)])
    assert "`file_pattern`" in refusal(tmp_path)
    found = recordings(tmp_path, frame_interval_min=1, file_pattern="img_{frame}_{field}.png")
    assert [(recording.position.field, len(recording.frames)) for recording in found] == [("0", 6), ("1", 6)]
    assert clock_s(recordings(tmp_path, file_pattern="IMG_{hours}_{field}")[0])[1] == 3600
    for pattern, mend in [("{nope}", "not a placeholder"), ("{field}", "where the time is"), ("x{t}", "named like")]:
        with pytest.raises(InputError, match=mend):
            listed(tmp_path, file_pattern=pattern)


def test_channels_in_names_or_inside_each_file(tmp_path):
    folder = write(tmp_path / "words", [f"A1_{word}_{t}.png" for word in ("GFP", "BF") for t in range(6)])
    assert only(folder).frames[0].path.name == "A1_BF_0.png"
    for t, image in enumerate(STACK):
        tifffile.imwrite(tmp_path / f"t{t}.tif", np.stack([0 * image, image]), imagej=True, metadata={"axes": "CYX"})
    assert (pixels(only(tmp_path, channel=2)) == STACK).all()


def test_slices_that_may_be_time_points_and_a_frame_saved_twice(tmp_path):
    folder = write(tmp_path / "z", [f"embryo_z{n:03d}.png" for n in range(6)])
    assert "time_axis: z" in refusal(folder)
    assert (pixels(only(folder, time_axis="z")) == STACK).all()
    assert "same well and time point" in refusal(write(tmp_path / "twice", ["1.png", "2.png", "2.tif"]))
