import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.harness import REAL_DATA
from tests.listing import clock_s, only, pixels, recordings


def test_each_scene_of_a_zstd_file_is_a_field(tmp_path):
    # pylibCZIrw wrote this file, with zstd1 and split bytes. A pixel is x + 300 time + 1000 scene + 10000 channel.
    shutil.copy(Path(__file__).parent / "data" / "two-scenes.czi", tmp_path)
    scenes = recordings(tmp_path, frame_interval_min=5, channel="GFP")
    assert [(scene.position.field, scene.position.pixel_size_um) for scene in scenes] == [
        ("two-scenes_S1", 2),
        ("two-scenes_S2", 2),
    ]
    for index, scene in enumerate(scenes):
        expected = np.arange(80) + 300 * np.arange(3)[:, None, None] + 1000 * index + 10_000
        assert np.array_equal(pixels(scene), np.broadcast_to(expected, (3, 64, 80)))


@pytest.mark.skipif(not REAL_DATA.is_dir(), reason="needs the real data")
def test_without_a_timestamps_attachment_the_subblocks_give_the_times(tmp_path):
    (path,) = (REAL_DATA / "formats" / "czi").iterdir()
    (tmp_path / path.name).write_bytes(path.read_bytes().replace(b"TimeStamps\0", b"Unassigned\0"))
    times_s = clock_s(only(tmp_path))
    assert np.diff(times_s) == pytest.approx([60, 60], abs=0.1)
    assert times_s[0] > 1e9
