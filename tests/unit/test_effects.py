import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.statistics import (
    NULLS,
    SD,
    drawn_tempos,
    embryos,
    planned_and_simulated,
    rejections,
    reuse_well_names,
    split_clutches,
    two_groups,
)
from devtempo_models.analysis.comparisons import compare_study
from devtempo_models.analysis.effects import Design, difference
from devtempo_models.analysis.power import Variance, paper_sizes, plan_sizes, variance_of
from devtempo_models.errors import TooLittleDataError

NO_PERIODS = pd.DataFrame(columns=["embryo_id", "start_hpf", "period", "tempo"])


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(1, SD, len(rows))


def study(rows, **columns):
    absent = dict.fromkeys(["genotype", "compound", "dose_unit"]) | dict.fromkeys(["dose", "death_elapsed_h"], np.nan)
    rows = rows.assign(study="s", model_version=1, temperature_c=28.0, start_age_hpf=2.0, last_elapsed_h=20.0, **absent)
    rows = rows.assign(embryo_id=rows.index.astype(str), condition=np.where(rows["control"], "dmso", "drug"))
    rows = rows.assign(excluded=False, abnormal=False, in_sample=False, tempo=noise(rows), delay_h=noise(rows, 1))
    rows = rows.assign(**columns)
    return rows.assign(m_anchor=rows["tempo"], m_anchor_later=rows["tempo"] - 0.03)


@pytest.mark.parametrize("name", [name for name in NULLS if name != "2 a group"])
def test_false_positives_stay_under_7_percent(name):
    rows, sds = NULLS[name]
    assert rejections(rows, 1000, **sds) <= 0.07


def test_the_papers_rule_fires_too_often_at_three_and_ours_has_power_at_ten():
    assert rejections(two_groups(3), 1000, paper=True) == pytest.approx(0.21, abs=0.04)
    assert rejections(two_groups(10), 1000, 1.5 * SD) >= 0.8


@given(st.integers(2, 30), st.integers(0, 99))
def test_one_block_of_equal_groups_is_welchs_test(n, seed):
    tempos = noise(rows := two_groups(n), seed)
    effect, welch = difference(Design.of(rows), tempos), stats.ttest_ind(tempos[:n], tempos[n:], equal_var=False)
    assert (effect.p_value, effect.low, effect.high) == pytest.approx((welch.pvalue, *welch.confidence_interval()))


@given(
    st.lists(st.tuples(st.booleans(), st.integers(1, 3), st.integers(0, 3), st.integers(1, 5)), min_size=1, max_size=8),
    st.integers(1, 3),
)
def test_any_design_gives_a_consistent_answer_that_flips_with_the_sides(cells, per_well):
    tempos = noise(rows := embryos(cells, per_well).replace({"clutch": {0: None}}))
    effect, flipped = (difference(Design.of(own), tempos) for own in (rows, rows.assign(control=~rows["control"])))
    assert (effect.p_value is None) == (effect.withheld_reason is not None)
    assert flipped.p_value == pytest.approx(effect.p_value)
    if effect.p_value is not None:
        assert (effect.p_value <= 0.05) == (not effect.low < 0 < effect.high)
        assert flipped.low == pytest.approx(-effect.high)


@given(st.integers(1, 5), st.integers(2, 8), st.integers(0, 99))
def test_well_names_shared_between_the_sides_change_nothing(well_count, per_well, seed):
    tempos = noise(rows := reuse_well_names(well_count, per_well), seed)
    shared, distinct = (difference(Design.of(named), tempos) for named in (rows, rows.assign(well=None)))
    assert (shared.p_value, shared.low) == pytest.approx((distinct.p_value, distinct.low))
    assert (shared.unit, shared.assumed_well_sd) == (distinct.unit, distinct.assumed_well_sd)


def test_fields_of_one_well_are_one_cluster_and_a_field_with_both_sides_is_none():
    rows = two_groups(24, per_well=2)
    effect = difference(Design.of(rows.assign(well=(rows.index // 6).astype(str))), noise(rows))
    assert (effect.unit, effect.n_units) == ("well", 4)
    effect = difference(Design.of(rows.assign(field=(rows.index % 6).astype(str))), noise(rows))
    assert (effect.unit, effect.n_units, effect.assumed_well_sd) == ("embryo", 24, None)


def test_a_drug_at_another_temperature_or_a_delay_at_another_age_is_not_tested():
    rows = study(two_groups(8), compound=np.repeat(["X", None], 8))
    (cold,) = compare_study(rows.assign(temperature_c=np.repeat([25.0, 28.5], 8)), NO_PERIODS)
    assert cold.row["p_value"] is None
    assert "temperature itself" in cold.row["withheld_reason"]
    (older,) = compare_study(rows.assign(start_age_hpf=np.repeat([6.0, 2.0], 8)), NO_PERIODS)
    assert (older.row["delta_delay_h"], older.row["delay_p_value"], older.row["withheld_reason"]) == (None, None, None)


def test_a_fast_clutch_that_is_mostly_treated_does_not_pass_for_an_effect():
    rows = embryos([(False, 1, 1, 20), (True, 1, 1, 4), (False, 1, 2, 4), (True, 1, 2, 20), (False, 2, 3, 9)])
    effect = difference(Design.of(rows), noise(rows) + 0.3 * (rows["clutch"] != "2").to_numpy())
    assert (effect.delta, effect.unit, effect.used.sum()) == (pytest.approx(0, abs=0.03), "clutch", 48)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([(False, 1, None, 8), (True, 2, None, 8)], "single run"),
        ([(False, 1, None, 8), (True, 2, None, 8), (True, 3, None, 8)], "single run"),
        ([(False, 1, None, 20), (False, 2, None, 1), (True, 2, None, 20)], "single run"),
        ([(False, 1, 1, 20), (True, 1, 1, 1), (True, 1, 2, 20)], "single clutch"),
        ([(side, 1 + side, clutch, 4) for side in (False, True) for clutch in (1, 2, 3)], "single run"),
        ([(side, run, 1 + side, 4) for side in (False, True) for run in (1, 2, 3)], "single clutch"),
    ],
)
def test_a_confounded_condition_keeps_its_difference_and_gets_no_p_value(cells, cause):
    rows = embryos(cells)
    effect = difference(Design.of(rows), noise(rows) - 0.3 * ~rows["control"].to_numpy())
    assert (effect.p_value, effect.p_within, effect.unit) == (None, None, "embryo")
    assert -0.4 < effect.low < effect.delta < effect.high < -0.2
    assert cause in effect.withheld_reason


def test_many_conditions_are_adjusted_for_and_each_takes_its_own_runs_controls():
    rows = embryos([(number % 3 == 0, number // 3, None, 6) for number in range(6)])
    rows = study(rows, condition=np.repeat(["dmso", "a", "b", "dmso", "c", "d"], 6))
    rows["tempo"] += 0.5 * (rows["experiment"] == "1") - 0.2 * (rows["condition"] == "d")
    found = pd.DataFrame([own.key | own.row for own in compare_study(rows, NO_PERIODS)]).set_index("condition")
    assert found["significant"].to_dict() == {"a": False, "b": False, "c": False, "d": True}
    assert found.loc["d", "p_adjusted"] == pytest.approx(4 * found.loc["d", "p_value"])
    assert found["control_n_compared"].tolist() == [6] * 4


def test_a_stray_pair_is_no_replicate_but_a_drifting_incubators_runs_are():
    rows = embryos([(side, 1, clutch, n) for side in (False, True) for clutch, n in ((1, 30), (2, 1))])
    assert difference(Design.of(rows), noise(rows)).n_units == 30
    rows = study(split_clutches(3, 5, runs=True), clutch=None, temperature_c=np.repeat([28.0, 28.4, 28.8], 10))
    assert [(own.row["unit"], own.row["n_units"]) for own in compare_study(rows, NO_PERIODS)] == [("run", 3)]


def test_vehicle_and_untreated_controls_are_not_pooled():
    rows = study(two_groups(30, 60), condition=np.repeat(["drug", "dmso 1", "dmso 2", "untreated"], [30, 15, 15, 30]))
    rows["tempo"] += 0.08 * (rows["condition"] == "untreated")
    found = {own.key["control"]: own.row["significant"] for own in compare_study(rows, NO_PERIODS)}
    assert found == {"dmso 1, dmso 2": False, "untreated": True}


def test_a_plan_keeps_the_pilots_wells():
    rows = study(two_groups(320, per_well=8))
    rows = rows.assign(batch=rows["condition"], tempo=drawn_tempos(Design.of(rows), np.random.default_rng(0), well=1))
    n = plan_sizes(variance_of(rows), [SD], [1])["n_per_group"][0]
    assert rejections(two_groups(n, per_well=8), 400, SD, well=1) == pytest.approx(0.8, abs=0.12)


def test_embryos_that_the_model_learned_give_no_p_value_and_a_bare_temperature_is_a_condition():
    rows = study(two_groups(8))
    (few,), (many,) = (compare_study(rows.assign(in_sample=rows.index >= n), NO_PERIODS) for n in (12, 9))
    assert (few.row["control_n_compared"], few.row["withheld_reason"]) == (4, None)
    assert (many.row["p_value"], many.row["delta_tempo"] is None) == (None, False)
    (cold,) = compare_study(rows.assign(condition=None, temperature_c=np.repeat([25.0, 28.5], 8)), NO_PERIODS)
    assert (cold.key["condition"], cold.key["control"]) == ("25.0 °C", "unnamed controls")


def test_planned_power_is_what_simulation_gives():
    plans = planned_and_simulated([0.045], [1, 3], 1000, effect_sd=0.2)
    assert len(plans) == 6
    assert plans["gap"].max() <= 0.05
    assert (plans["planned_power"] - plans["power"]).between(0, 0.05).all()
    alone, among_ten = (plan_sizes(Variance(1), [1], [1], n)["n_per_group"][0] for n in (1, 10))
    assert (alone, among_ten) == (17, 29)
    assert plan_sizes(Variance(SD, effect_sd=0.05), [0.05], [3])["n_per_group"].isna().all()


def test_the_labs_variance_leaves_out_what_differs_between_groups():
    rows = study(split_clutches(40, 5))
    rows["batch"] = rows["clutch"] + rows["condition"]
    rows["tempo"] += np.random.default_rng(2).normal(0, 0.05, 41)[rows["clutch"].astype(int)] * ~rows["control"]
    variance = variance_of(rows, [own.embryos for own in compare_study(rows, NO_PERIODS)])
    assert (variance.sd, variance.effect_sd) == pytest.approx((SD, 0.05), rel=0.2)
    plans = plan_sizes(variance, [0.12], [1])
    paper = paper_sizes(variance.residuals, plans).iloc[0]
    assert (paper["paper_n_per_group"] < plans["n_per_group"][0], paper["paper_false_positives"] > 0.15) == (True, True)
    with pytest.raises(TooLittleDataError):
        variance_of(rows[:4])
