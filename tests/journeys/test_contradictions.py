"""Simulated input that contradicts itself: what depends on it is withheld, and the cause is named."""

import shutil

import numpy as np
import pytest
import tifffile

from devtempo_models.analysis.frame_quality import FROZEN
from devtempo_models.simulation.well import Planted, Well, draw_well
from tests.recordings import SMALL, write_run, write_stack

PLATE_MAP = """field,frame_interval_min,start_age_hpf
frozen,30,2
late,30,2
seconds,1800,2
hours,0.5,2
minutes,30,120
offset,30,2
"""


def query_results(cli, experiment):
    rows = cli.rows(f"FROM tempo_slopes JOIN embryos USING (experiment, embryo_id) WHERE experiment = '{experiment}'")
    return {row["field"]: row for row in rows}


def test_wrong_units_a_frozen_camera_an_offset_and_a_late_onset(copied, tmp_path):
    directory = tmp_path / "faults"
    write_stack(directory / "frozen.tif", seed=11, order=np.minimum(np.arange(33), 20))
    write_stack(directory / "late.tif", seed=12, order=np.r_[:12, 12:33:2])
    for seed, name in enumerate(("seconds", "hours", "minutes"), start=13):
        write_stack(directory / f"{name}.tif", seed=seed)
    dying = np.stack(list(draw_well(Well([Planted(death_elapsed_h=9)], seed=16, **SMALL))))
    tifffile.imwrite(directory / "offset.tif", dying + 32768)
    (directory / "plate_map.csv").write_text(PLATE_MAP)
    output = copied("run", directory, "--set", "study=faults", code=1)

    rows = query_results(copied, "faults")
    assert rows["frozen"]["tempo"] == pytest.approx(1, abs=0.05)
    frozen_frames = copied.value(
        f"SELECT list(frame ORDER BY frame) FROM trajectories WHERE unstaged_reason = '{FROZEN}'"
    )
    assert frozen_frames == list(range(21, 33))
    assert rows["late"]["tempo"] > 1.15
    assert rows["late"]["delay_h"] == pytest.approx(0, abs=0.4)
    assert rows["offset"]["death_elapsed_h"] == 9
    for name in ("seconds", "hours"):
        assert "frame_interval_min" in rows[name]["withheld_reason"]
    assert rows["minutes"]["tempo"] == pytest.approx(1, abs=0.05)
    assert [rows["minutes"][name] for name in ("delay_h", "mean_lag_h", "m_anchor")] == [None] * 3
    assert copied.value("SELECT count(age_hpf) FROM stage_times WHERE embryo_id LIKE 'faults_minutes%'") == 0
    copied("export", "--study", "faults", "--out", tmp_path / "export")
    exported = next((tmp_path / "export").rglob("problems.csv")).read_text()
    for cause in ("was frozen", "interval of 1800 min", "start age of 120 h"):
        assert cause in output
        assert cause in exported

    (directory / "plate_map.csv").write_text(PLATE_MAP.replace("1800", "30").replace("120", "2"))
    copied("run", code=1)
    rows = query_results(copied, "faults")
    assert [rows[name]["delay_h"] for name in ("seconds", "minutes")] == pytest.approx([0, 0], abs=0.4)


def test_a_copy_counts_once_and_is_held_out_under_its_new_name(copied, tmp_path):
    query = "SELECT list(tempo ORDER BY embryo_id) FROM tempo_slopes WHERE experiment = '{}'"
    held_out = copied.value(query.format("reference"))
    backup = shutil.copytree(copied.home / "raw" / "Reference", tmp_path / "reference backup")
    assert "copy of a recording in reference" in copied("run", backup, code=1)
    assert copied.value(query.format("reference-backup")) == [None] * 4
    assert copied.rows("SELECT n_embryos, n_dead FROM arrhenius_fits") == [{"n_embryos": 6, "n_dead": 1}]
    assert copied.value("SELECT count(*) FROM models") == 1

    copied("remove", "reference")
    copied("run", backup, "--set", "study=again", "--set", "reference=false")
    assert copied.value(query.format("reference-backup")) == pytest.approx(held_out)


def test_a_run_whose_logged_temperature_changes_enters_no_arrhenius_fit(copied, tmp_path):
    directory = write_run(tmp_path / "shift", Well([Planted()], seed=17, **SMALL), 31.0, "temperature_c: 31")
    for path in sorted(directory.glob("*.tif"))[20:]:
        path.rename(path.with_name(path.name.replace("TM310", "TM260")))
    assert "between 26.0 and 31.0 °C" in copied("inspect", directory, code=1)
    assert "between 26.0 and 31.0 °C" in copied("run", directory, code=1)
    (row,) = query_results(copied, "shift").values()
    assert (row["temperature_c"], row["tempo"]) == (None, pytest.approx(1, abs=0.05))
    assert "Too few temperatures (24.0, 28.5 °C)" in copied.value("SELECT withheld_reason FROM arrhenius_fits")
