import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.statistics import dosed, midpoint_trials, two_groups
from devtempo_models.analysis.dose_curves import fit_shares
from devtempo_models.analysis.dose_response import respond
from devtempo_models.analysis.dose_series import dose_series
from devtempo_models.analysis.survival import log_rank_p, survival_curve
from tests.unit.test_effects import study


@pytest.mark.parametrize("endpoint", ["tempo", "death"])
def test_intervals_cover_the_planted_midpoint_and_are_narrow(endpoint):
    found = midpoint_trials(endpoint, 100)
    assert (found["covered"] >= 0.9, found["median_span"] < 4) == (True, True)


@pytest.mark.parametrize("endpoint", ["tempo", "death"])
@pytest.mark.parametrize(
    ("planted", "finding"), [(1e6, "not reached"), (70, "not reached"), (0.03, "below the lowest dose")]
)
def test_a_midpoint_outside_the_doses_gets_no_number(endpoint, planted, finding):
    row = respond(dosed(np.random.default_rng(0), planted, n=20), endpoint).row
    assert (row["finding"], "ec50" in row) == (finding, False)


def test_a_jump_from_none_to_all_lies_between_those_doses():
    curve = fit_shares(np.array([0, 1, 3, 10, 30.0]), np.array([0, 0, 0, 10, 10.0]), np.full(5, 10.0))
    assert (curve.low, curve.high) == pytest.approx((3, 10), rel=0.1)
    assert curve.ec50 == pytest.approx(30**0.5, rel=0.05)


def test_clutches_that_differ_widen_the_interval_and_deaths_count_until_the_shortest_run_ends():
    rows = dosed(np.random.default_rng(0), 2, n_clutches=4, clutch_sd_ln=0.7)
    row = respond(rows, "tempo").row
    assert row["unit"] == "clutch"
    assert row["ec50_high"] / row["ec50_low"] > 1.2 * row["within_high"] / row["within_low"]
    for end_h, by_h in ((14.0, 14), (8.0, 24)):
        short = rows[:70].assign(experiment="short", last_elapsed_h=end_h, death_elapsed_h=np.nan)
        row = respond(pd.concat([rows, short], ignore_index=True), "death").row
        assert (row["by_elapsed_h"], row["finding"]) == (by_h, "estimated")


def test_embryos_lost_from_view_are_no_survivors():
    rows = dosed(np.random.default_rng(0), 0.5, n=20)
    lost = rows.assign(death_elapsed_h=np.nan, last_elapsed_h=3.0, field=rows["field"] + "b")
    both = pd.concat([rows, lost], ignore_index=True)
    assert respond(both, "death").row["ec50"] == pytest.approx(respond(rows, "death").row["ec50"], rel=0.02)


@pytest.mark.parametrize(
    ("endpoint", "change", "cause"),
    [
        ("tempo", lambda rows: rows[~rows["control"]], "needs controls"),
        ("death", lambda rows: rows[~rows["control"]].assign(death_elapsed_h=5.0), "Below the lowest"),
        ("death", lambda rows: rows.assign(death_elapsed_h=5.0), "controls are affected"),
        ("tempo", lambda rows: rows.assign(tempo=rows["tempo"] + 0.4 * (rows["dose"] == 30)), "Not monotonic"),
        ("tempo", lambda rows: rows.assign(clutch=(rows["dose"] > 0.5).astype(str)), "confounded with clutch"),
        ("tempo", lambda rows: rows.assign(compound=None, treatment=rows["dose"].astype(str)), "`compound`"),
    ],
)
def test_a_series_that_cannot_be_read_gets_its_reason(endpoint, change, cause):
    assert cause in respond(change(dosed(np.random.default_rng(0), 2)), endpoint).row["withheld_reason"]


def test_compounds_that_only_conditions_name_stay_apart_and_take_the_vehicle():
    names = ["untreated", "DMSO", "SB 0.3uM", "SB_1 uM", "SB 3", "SU5402 (1 µM)", "SU5402 (3 µM)", "SU5402 (10 µM)"]
    rows = study(two_groups(4), condition=names, dose=[np.nan, np.nan, 0.3, 1, 3, 1, 3, 10])
    found = [
        (key["condition"], own["condition"].iloc[3:].tolist())
        for key, own in dose_series(rows.assign(control=rows.index < 2))
    ]
    assert found == [("SB", ["DMSO"]), ("SU5402", ["DMSO"])]


def test_units_are_converted_and_compounds_kept_apart():
    doses = [(None, np.nan, None), ("a", 300, "nM"), ("a", 0.3, "µM"), ("a", 1, "uM"), ("a", 3, "uM")]
    doses += [("b", 1, "mg/L"), ("b", 2, "µg/ml"), ("b", 4, "mg/L"), ("b", 1, "%"), ("c", 5, "uM")]
    compound, dose, unit = zip(*doses, strict=True)
    rows = study(two_groups(5), compound=compound, dose=dose, dose_unit=unit, condition=list("abcdefghij"))
    found = dose_series(rows.assign(control=rows.index == 0))
    assert [(key["compound"], key["dose_unit"], sorted(own["dose"])) for key, own in found] == [
        ("a", "uM", [0, 0.3, 0.3, 1, 3]),
        ("b", "mg/L", [0, 1, 2, 4]),
    ]


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1, max_size=25))
def test_survival_is_kaplan_and_meiers(lives):
    time_h, died = np.array(lives).T
    curve = survival_curve(pd.DataFrame({"death_elapsed_h": np.where(died, time_h, np.nan), "last_elapsed_h": time_h}))
    expected = stats.ecdf(stats.CensoredData.right_censored(time_h, died == 0)).sf.evaluate(curve["elapsed_h"])
    assert curve["survival"].tolist() == pytest.approx(expected)
    assert curve["survival"].between(curve["survival_low"], curve["survival_high"]).all()
    assert (curve["survival_high"] > curve["survival_low"]).all()


def test_the_log_rank_test_needs_both_sides_in_one_run():
    rows = study(two_groups(8), death_elapsed_h=[3, 4, 5, 6, 9, 9, *[np.nan] * 9, 15])
    sides = (
        stats.CensoredData(own.dropna(), right=[20] * own.isna().sum())
        for _, own in rows.groupby("control")["death_elapsed_h"]
    )
    assert stats.logrank(*sides).pvalue - 1e-9 <= log_rank_p(rows) < 0.02
    assert log_rank_p(rows.assign(well=np.repeat(list("abcd"), [6, 2, 4, 4]))) > 0.2
    assert log_rank_p(rows.assign(experiment=rows["condition"])) is None
    assert log_rank_p(rows.assign(death_elapsed_h=0.0)) is None
    assert log_rank_p(rows.assign(control=True)) is None
