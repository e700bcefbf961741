from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from devtempo_models.errors import UnreadableFrameError
from devtempo_models.formats.acquifer import parse_name
from tests.listing import STACK, clock_s, listed, only, pixels, refusal


def name(loop, clock_ms, well="B003", channel=6, z=1, suffix="tif"):
    return (
        f"-{well}--PO01--LO{loop:03d}--CO{channel}--SL{z:03d}--PX32500--TM281--X053545--T{clock_ms}--WE00010.{suffix}"
    )


@given(
    st.sampled_from(["-", "WE00003---", "--E007--", "--E007-", "my run -"]),
    st.sampled_from("ABEHP"),
    st.integers(1, 24),
    st.integers(1, 5000),
    st.integers(0, 2**32),
    st.permutations(["CO6", "SL002", "PX32500", "TM244", "X014580"]),
)
def test_acquifer_tokens_are_read_by_tag(prefix, row, column, loop, clock_ms, tokens):
    read = parse_name(Path(f"{prefix}{row}{column:03d}--PO01--LO{loop:03d}--{'--'.join(tokens)}--T{clock_ms}.tif"))
    assert (read.well, read.loop, read.clock_ms) == (f"{row}{column:02d}", loop, clock_ms)
    assert (read.temperature_c, read.pixel_size_um, read.z_slice, read.cropped) == (24.4, 3.25, 2, "E007" in prefix)


def test_acquifer_takes_sharp_brightfield_and_undoes_a_clock_wrap(tmp_path):
    for loop in range(3):
        for channel, z in ((6, 1), (6, 2), (6, 3), (2, 2)):
            image = STACK[loop] if z == 3 or channel == 2 else cv2.blur(STACK[loop], (5, 5))
            clock_ms = (2**32 - 400_000 + loop * 366_000) % 2**32
            tifffile.imwrite(tmp_path / name(999 + loop, clock_ms, channel=channel, z=z), image, compression="lzw")
    (tmp_path / f"._{name(1, 0)}").write_bytes(b"junk")
    recording = only(tmp_path)
    assert clock_s(recording) == [0, 366, 732]
    assert (recording.channel, recording.z_slice) == (6, 3)
    assert (pixels(recording) == STACK[:3]).all()
    chosen = only(tmp_path, channel="CO2", z_slice=2)
    assert (chosen.channel, chosen.z_slice) == (2, 2)
    assert "channels 2, 6 (brightfield), not 5" in refusal(tmp_path, channel=5)
    assert clock_s(only(tmp_path, ignore_timestamps=True)) == [599_400, 600_000, 600_600]


@pytest.mark.parametrize(
    ("second", "reason"), [(name(2, 500), "runs backwards"), (name(1, 9000), "same well and time point")]
)
def test_a_muddled_well_is_set_aside_and_the_others_go_on(tmp_path, second, reason):
    for file in (name(1, 1000), second, name(1, 1200, "B004")):
        (tmp_path / file).touch()
    listing = listed(tmp_path)
    assert [recording.position.well for recording in listing.recordings] == ["B04"]
    assert reason in listing.problems[0].reason


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_a_frame_that_is_cut_short_is_refused_not_padded(tmp_path, suffix):
    path = tmp_path / name(1, 0, suffix=suffix)
    image = (STACK[0] // 16).astype(np.uint8) if suffix == "jpg" else STACK[0]
    cv2.imwrite(str(path), image)
    assert np.abs(pixels(only(tmp_path))[0].astype(int) - image).mean() < 3
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UnreadableFrameError):
        pixels(only(tmp_path))


def test_crops_are_fields_of_their_own_and_may_vary_in_size(tmp_path):
    for crop in ("--E001-", "--E002-"):
        for loop in range(3):
            tifffile.imwrite(tmp_path / f"{crop}{name(loop, 1000 * loop)}", STACK[loop, loop:])
    found = listed(tmp_path).recordings
    assert [(r.position.field, r.position.cropped) for r in found] == [("B03-PO01-E001", True), ("B03-PO01-E002", True)]
