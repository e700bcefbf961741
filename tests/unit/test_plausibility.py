"""Wrong units and changing temperatures are detected; real extremes are not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtempo_models.analysis.plausibility import check_clock, check_reference_ages, check_start_age
from devtempo_models.analysis.temperature_log import find_temperature_change, select_temperature_c

GAINED_H = np.linspace(0, 20, 80)


def is_clock_possible(elapsed_h, gained_h=GAINED_H, warming_c=0):
    return check_clock(elapsed_h=elapsed_h, stage_hpf=2 + gained_h, unit_h=1, warming_c=warming_c)


def is_age_possible(start_age_hpf, start_stage_hpf, tempo=1):
    return check_start_age(
        start_age_hpf=start_age_hpf, start_stage_hpf=start_stage_hpf, tempo=tempo, unit_h=1, warming_c=0
    )


@given(st.floats(-12, 6), st.floats(0.3, 1.2))
def test_an_interval_in_seconds_or_hours_fails_at_any_temperature(warming_c, drug_factor):
    elapsed_h = GAINED_H / (drug_factor * 2.5 ** (warming_c / 10))
    verdicts = [is_clock_possible(elapsed_h * factor, warming_c=warming_c) for factor in (1, 60, 1 / 60)]
    assert verdicts == [True, False, False]


def test_an_arrest_a_strong_drug_and_deep_cold_pass():
    elapsed_h = np.linspace(0, 200, 800)
    assert is_clock_possible(elapsed_h, np.minimum(elapsed_h, 4))
    assert is_clock_possible(GAINED_H / 0.08)
    assert is_clock_possible(GAINED_H / 0.03, warming_c=-18)


def test_too_little_development_gives_no_verdict():
    assert is_clock_possible(60 * GAINED_H, GAINED_H / 10) is None


@given(st.floats(0.5, 20), st.floats(0.2, 1.5))
def test_a_start_age_in_minutes_fails(age_hpf, tempo):
    assert is_age_possible(age_hpf, tempo * age_hpf, tempo)
    assert not is_age_possible(60 * age_hpf, tempo * age_hpf, tempo)


def test_a_start_age_in_days_fails_but_a_long_real_delay_passes():
    assert not is_age_possible(0.5, 12)
    assert is_age_possible(30, 6)
    assert is_age_possible(5, 0.2)


@pytest.mark.parametrize(
    ("changes", "expected_key"),
    [
        ({"span_h": 1400}, "frame_interval_min"),
        ({"start_age_hpf": 90}, "start_age_hpf"),
        ({"start_age_hpf": 90, "has_chorion": False}, None),
        ({"span_h": 1400, "species": "cisco"}, None),
        ({"span_h": 100}, None),
    ],
)
def test_a_reference_must_fit_its_stage_table(changes, expected_key):
    values = {"species": "zebrafish", "start_age_hpf": 2, "span_h": 24, "temperature_c": 28, "has_chorion": True}
    reason = check_reference_ages(**values | changes)
    assert expected_key in reason if expected_key else reason is None


@pytest.mark.parametrize(
    ("logged_c", "expected"),
    [
        pytest.param(np.r_[[28.0] * 50, [24.0] * 50], (24, 28), id="shift"),
        pytest.param(np.linspace(26, 28, 100), (26, 28), id="drift"),
        pytest.param(np.r_[[28.0] * 48, [37.0] * 4, [28.0] * 48], (28, 37), id="heat shock"),
        pytest.param(28 + 0.5 * np.sin(np.arange(100) / 3), None, id="thermostat"),
        pytest.param(np.r_[25, 26, 27, [28.0] * 97], None, id="warm-up"),
        pytest.param(np.r_[[28.0] * 20, 85, np.nan, [28.0] * 20], None, id="sensor error"),
        pytest.param(np.full(10, np.nan), None, id="no log"),
    ],
)
def test_only_a_temperature_change_that_affects_tempo_is_reported(logged_c, expected):
    assert find_temperature_change(logged_c) == pytest.approx(expected, abs=0.05)


def test_a_field_logged_at_another_temperature_keeps_it():
    assert [select_temperature_c(np.full(5, value_c), 28.0) for value_c in (28.1, 24.0, np.nan)] == [28, 24, 28]
