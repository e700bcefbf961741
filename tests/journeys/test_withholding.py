"""What gets a tempo, what gets only a stage, and what gets neither."""

import cv2
import numpy as np
import pytest
import tifffile

from devtempo_models.simulation.well import Planted, Well, draw_well
from tests.recordings import SMALL, write_stack


def test_unusable_recordings_get_a_reason_and_bad_frames_are_skipped(copied, tmp_path):
    rng = np.random.default_rng(0)
    folder = write_stack(tmp_path / "mixed" / "shuffled.tif", order=rng.permutation(33)).parent
    write_stack(folder / "short.tif", order=slice(10, 15))
    tifffile.imwrite(folder / "empty.tif", rng.normal(2000, 20, (33, 120, 120)).astype(np.uint16))
    frames = tifffile.imread(write_stack(folder / "spoilt.tif", tempo=0.8))
    frames[[0, 1, 20]] = rng.normal(100, 10, frames[:3].shape)
    frames[8:11] = [cv2.GaussianBlur(frame, (0, 0), 4) for frame in frames[8:11]]
    tifffile.imwrite(folder / "spoilt.tif", frames)
    copied("run", folder, "--set", "frame_interval_min=30", "--set", "cropped=true", "--set", "temperature_c=26")

    joined = "JOIN embryos USING (experiment, embryo_id) WHERE experiment = 'mixed'"
    empty, short, shuffled, spoilt = copied.rows(f"FROM tempo_slopes {joined} ORDER BY embryo_id")
    assert "only noise" in empty["withheld_reason"]
    assert "too short a span" in short["withheld_reason"]
    assert "time order" in shuffled["withheld_reason"]
    assert (spoilt["tempo"], spoilt["death_elapsed_h"]) == (pytest.approx(0.8, abs=0.04), None)
    staged = copied.frame(f"FROM trajectories {joined} AND stage_hpf IS NOT NULL").groupby("field")
    assert staged.groups.keys() == {"short", "spoilt"}
    assert set(range(33)) - set(staged.get_group("spoilt")["frame"]) == {0, 1, 8, 9, 10, 20}
    assert staged.get_group("short")["stage_hpf"].tolist() == pytest.approx([7, 7.5, 8, 8.5, 9], abs=1)
    (point,) = copied.rows("FROM arrhenius_points WHERE experiment = 'mixed'")
    assert (point["n_averaged"], point["n_withheld"]) == (1, 3)


def test_stills_get_a_stage_unless_their_age_is_beyond_the_reference(copied, tmp_path):
    (folder := tmp_path / "stills").mkdir()
    for name, age_hpf in {"early": 5, "middle": 10, "old": 30}.items():
        well = Well([Planted()], seed=age_hpf, start_age_hpf=age_hpf, **SMALL)
        cv2.imwrite(str(folder / f"{name}.png"), next(draw_well(well)))
    (folder / "plate_map.csv").write_text("field,start_age_hpf\nearly,5\nmiddle,10\nold,17")
    assert "single picture" in copied("run", folder)
    query = "FROM trajectories WHERE experiment = 'stills' ORDER BY embryo_id"
    early, middle, old = copied.rows(query)
    for row in (early, middle):
        assert row["stage_hpf"] == pytest.approx(row["age_hpf"], abs=1.5)
        assert row["stage_low_hpf"] < row["age_hpf"] < row["stage_high_hpf"]
    assert old["stage_high_hpf"] is None

    (folder / "plate_map.csv").write_text("field,start_age_hpf\nearly,5\nmiddle,30\nold,30")
    copied("run")
    assert [row["stage_hpf"] for row in copied.rows(query)] == [early["stage_hpf"], None, None]
