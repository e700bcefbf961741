"""Comparisons, planning and dose-response, from pictures."""

import json

import pytest

from benchmarks.etf import write_two_groups
from devtempo_models.simulation.well import Planted, Well, write_acquifer
from tests.recordings import SMALL

HOURLY = {**SMALL, "interval_min": 60}


def test_a_planted_difference_in_tempo_is_found_and_plans_the_next_experiment(copied, tmp_path):
    folder = write_two_groups(tmp_path / "two", n_wells=4, **HOURLY)
    assert "slow, model 1, 28.5 °C, against control: tempo -0." in copied("run", folder)
    (row,) = copied.rows("FROM comparisons WHERE study = 'two groups'")
    assert (row["delta_tempo"], row["paper_delta"]) == pytest.approx((-0.3, -0.3), abs=0.02)
    assert (row["significant"], row["unit"], row["n_units"], row["n_compared"]) == (True, "well", 4, 8)
    assert row["delta_delay_h"] == pytest.approx(0, abs=0.3)
    periods = copied.frame("FROM period_comparisons").set_index("period")["delta_tempo"]
    assert periods["gastrula"] == pytest.approx(-0.3, abs=0.05)
    to_bud = "FROM stage_times JOIN embryos USING (embryo_id) WHERE stage_name = 'bud' AND condition = 'slow'"
    assert copied.frame(to_bud)["elapsed_h"].mean() == pytest.approx(8 / 0.709, abs=0.3)

    assert "--study" in copied("plan", code=1)
    figure = tmp_path / "power.svg"
    plan = copied("plan", "--study", "Two Groups", "--effect", 0.03, "--figure", figure, "--format", "json")
    stored = copied.frame("FROM power_plans WHERE study = 'two groups' AND delta_tempo = 0.03 AND n_replicates < 5")
    assert [own["n_per_group"] for own in json.loads(plan)] == stored["n_per_group"].tolist()
    assert stored["sd_tempo"][0] == pytest.approx(0.02, abs=0.012)
    assert figure.stat().st_size > 1000

    (folder / "plate_map.csv").write_text(
        "well,condition\n" + "".join(f"{r}{n},{r}\n" for r in "AB" for n in range(1, 5))
    )
    assert "Set `control`" in copied("run")


def test_doses_give_midpoints_for_tempo_abnormality_and_death(copied, tmp_path):
    lines = ["well,compound,dose,control", "A1,,,yes"]
    doses = {"0": (1, 0, 0), "100 nM": (0.99, 0, 0), "1 µM": (0.85, 0, 0), "10 µM": (0.71, 6, 1), "100 µM": (0.7, 6, 5)}
    for number, (dose, (tempo, n_stunted, n_dead)) in enumerate(doses.items(), start=1):
        embryos = [Planted(tempo, 9 + i if i < n_dead else None, 0.9 * (i < n_stunted)) for i in range(6)]
        well = Well(embryos, 20 + number, **HOURLY)
        write_acquifer(tmp_path / "doses", well, temperature_c=28.5, position=f"A00{number}")
        lines += [f"A{number},$x$ <b>,{dose},"] * (number > 1)
    (tmp_path / "doses" / "plate_map.csv").write_text("\n".join(lines))
    assert "death: LC50" in copied("run", tmp_path / "doses", "--set", "study=doses")
    curves = copied.frame("FROM dose_response").set_index("endpoint")
    assert curves["dose_unit"].tolist() == ["µM"] * 3
    assert curves.loc["tempo", "ec50"] == pytest.approx(1, rel=0.4)
    assert 1 < curves.loc["abnormality", "ec50"] < 10 < curves.loc["death", "ec50"] < 100
    survival = copied.frame("FROM survival WHERE dose = 100 AND dose_unit = 'µM' ORDER BY elapsed_h")
    assert survival["elapsed_h"].tolist() == [0, 9, 10, 11, 12, 13, 16]
    assert survival["survival"].iloc[-1] == pytest.approx(1 / 6)
    assert copied.value("SELECT survival_p_value FROM comparisons WHERE dose = 100 AND dose_unit = 'µM'") < 0.01
