import numpy as np
import pandas as pd
import pytest

from devtempo_models.analysis.readouts import against_the_clock, errors_by_period, tempos_by_period, times_to_stages
from devtempo_models.analysis.tempo import anchored_slope
from devtempo_models.species import landmarks_hpf, periods_hpf

PERIODS = periods_hpf("zebrafish", (1.5, 25), reference_temperature_c=28)


def frames_of(elapsed_h, stage_hpf, start_age_hpf):
    rows = {"elapsed_h": elapsed_h, "age_hpf": start_age_hpf + elapsed_h, "stage_hpf": stage_hpf}
    return pd.DataFrame(rows).assign(stage_unsmoothed_hpf=stage_hpf, embryo_id="a", batch="b")


def test_the_papers_22_windows_give_its_anchor_bias():
    since_h = np.arange(22) * 2.0
    stage_hpf = 4.5 + since_h - 1 + 9 * (since_h == 0)
    slope = anchored_slope(age_hpf=4.5 + since_h, stage_hpf=stage_hpf, start_age_hpf=4.5)
    row = against_the_clock(frames_of(since_h, stage_hpf, 4.5), pd.DataFrame({"m_anchor": {"a": slope}})).iloc[0]
    assert 1 - row["m_anchor"] == pytest.approx(0.0349, abs=1e-4)
    assert row["m_anchor_earlier"] == pytest.approx(1 - 0.0349 / 2, abs=1e-4)
    assert (row["start_offset_hpf"], row["anchored_max_h"], row["mae_h"]) == pytest.approx((3.5, 8, 29 / 22))


def test_a_slow_gastrula_shows_in_that_period_alone_and_delays_later_stages():
    elapsed_h = np.arange(0, 22, 0.1)
    frames = frames_of(elapsed_h, np.interp(elapsed_h, [0, 3.25, 13.41, 23.41], [2, 5.25, 10.33, 20.33]), 2)
    tempos = tempos_by_period(frames, PERIODS).set_index("period")["tempo"].to_dict()
    assert tempos == pytest.approx({"blastula": 1, "gastrula": 0.5, "segmentation": 1}, abs=0.01)
    errors_h = errors_by_period(frames, PERIODS).set_index("period")["mean_error_h"]
    assert (errors_h["blastula"], errors_h["gastrula"]) == pytest.approx((0, -1.27), abs=0.03)
    times = times_to_stages(frames, {"early": 1, "shield": 6, "bud": 10, "late": 24}).set_index("stage_name")
    assert times["elapsed_h"].dropna().to_dict() == pytest.approx({"shield": 4.75, "bud": 12.75})
    assert (times.loc["early", "before_elapsed_h"], times.loc["late", "after_elapsed_h"]) == (0, elapsed_h[-1])


def test_periods_follow_the_references_temperature_and_an_unknown_species_has_some():
    assert periods_hpf("zebrafish", (2, 30), reference_temperature_c=25)["gastrula"][0] == pytest.approx(5.25 / 0.805)
    assert list(periods_hpf("axolotl", (0, 40), reference_temperature_c=18).values())[1] == (10, 20)
    assert landmarks_hpf("axolotl", (0, 40), reference_temperature_c=None)["5 hpf"] == 5
