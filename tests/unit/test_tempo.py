import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from devtempo_models.analysis import tempo as analysis
from devtempo_models.errors import TooLittleDataError

TIME = np.arange(120) * 0.2


def fit_tempo(*, elapsed_h, stage_hpf, sd_h=0.4):
    ones = np.ones(len(elapsed_h))
    return analysis.fit_tempo(elapsed_h=elapsed_h, stage_hpf=stage_hpf, weight=ones, sd_h=sd_h * ones)


def fit_start_stage_hpf(elapsed_h, stage_hpf, noise_h=0.0):
    return analysis.fit_start_stage_hpf(
        elapsed_h=elapsed_h,
        stage_hpf=stage_hpf,
        unsmoothed_hpf=stage_hpf + noise_h,
        weight=np.ones(len(elapsed_h)),
        unit_h=1,
    )


@given(st.floats(0.2, 2), st.floats(-5, 20), st.integers(0, 1000))
def test_a_line_is_recovered_whatever_its_start_and_dropped_frames(tempo, intercept, seed):
    time = np.random.default_rng(seed).choice(TIME, 40, replace=False)
    fit = fit_tempo(elapsed_h=time, stage_hpf=intercept + tempo * time)
    assert fit.tempo == pytest.approx(tempo)
    assert fit_start_stage_hpf(TIME[1:], intercept + tempo * TIME[1:]) == pytest.approx(intercept, abs=1e-6)
    assert fit.tempo_low <= fit.tempo <= fit.tempo_high


@given(st.floats(0.3, 3), st.integers(0, 1000))
def test_stretching_the_clock_scales_tempo_and_its_interval(stretch, seed):
    stage = TIME + np.random.default_rng(seed).normal(0, 0.5, len(TIME))
    plain, stretched = (fit_tempo(elapsed_h=TIME * k, stage_hpf=stage) for k in (1, stretch))
    assert stretched.tempo * stretch == pytest.approx(plain.tempo)
    assert stretched.tempo_high * stretch == pytest.approx(plain.tempo_high, rel=1e-3)


def test_wild_frames_barely_move_it():
    stage = 0.8 * TIME + np.random.default_rng(0).normal(0, 0.2, len(TIME))
    stage[-10:] = 2
    assert fit_tempo(elapsed_h=TIME, stage_hpf=stage).tempo == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(("correlation", "most"), [(0.8, 1), (0.97, 0.99), (0.995, 1)])
def test_the_interval_covers_however_long_errors_last(correlation, most):
    shocks = np.random.default_rng(1).normal(0, 0.4 * np.sqrt(1 - correlation**2), (300, 1000))
    errors = lfilter([1], [1, -correlation], shocks)[:, -len(TIME) :]
    fits = [fit_tempo(elapsed_h=TIME, stage_hpf=TIME + error) for error in errors]
    assert 0.9 <= np.mean([fit.tempo_low < 1 < fit.tempo_high for fit in fits]) <= most


def test_an_uneven_pace_widens_the_interval():
    even, paused = (
        fit_tempo(elapsed_h=TIME, stage_hpf=s) for s in (TIME, np.interp(TIME, [0, 8, 14, 24], [0, 8, 8, 18]))
    )
    assert paused.tempo_high - paused.tempo > 2 * (even.tempo_high - even.tempo)


def test_a_span_that_is_short_for_the_models_error_gives_no_number():
    assert fit_tempo(elapsed_h=TIME[:16], stage_hpf=TIME[:16], sd_h=0.1).tempo == pytest.approx(1)
    with pytest.raises(TooLittleDataError, match="uncertain by more than"):
        fit_tempo(elapsed_h=TIME[:16], stage_hpf=TIME[:16], sd_h=1.5)


@pytest.mark.parametrize("time", [TIME[:0], TIME[::30], TIME[:20] / 10])
def test_too_little_gives_no_number(time):
    with pytest.raises(TooLittleDataError, match="tempo needs"):
        fit_tempo(elapsed_h=time, stage_hpf=time)


def test_a_delay_leaks_into_the_anchored_slope_as_published():
    age = 4.5 + np.arange(0, 169, 8) * 0.25
    assert analysis.anchored_slope(age_hpf=age, stage_hpf=age - 1, start_age_hpf=4.5) == pytest.approx(
        1 - 0.0349, abs=1e-4
    )


@given(st.floats(3, 20), st.floats(0, 2), st.integers(0, 1000))
def test_a_later_change_of_tempo_does_not_move_the_start_stage(onset_h, later_tempo, seed):
    stage_hpf = 1.5 + np.minimum(TIME, onset_h) + later_tempo * np.maximum(TIME - onset_h, 0)
    noise_h = np.random.default_rng(seed).normal(0, 0.1, len(TIME) - 2)
    assert fit_start_stage_hpf(TIME[2:], stage_hpf[2:], noise_h) == pytest.approx(1.5, abs=0.25)


def test_the_start_stage_is_not_extrapolated_over_a_long_gap():
    assert fit_start_stage_hpf(TIME[10:], 3 + TIME[10:]) == pytest.approx(3)
    with pytest.raises(TooLittleDataError, match="first frames are unusable"):
        fit_start_stage_hpf(TIME[20:], 3 + TIME[20:])
