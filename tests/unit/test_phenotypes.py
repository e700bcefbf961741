import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.phenotypes import ANCHORS, simulate_clustered_calls, simulated_course, simulated_trials
from benchmarks.statistics import embryos as build_embryos
from devtempo_assets.reports.wording import describe_phenotype
from devtempo_models.analysis.permutation_layout import choose_layout
from devtempo_models.analysis.screen import screen_study


def test_controls_and_slow_embryos_are_seldom_called_malformed_and_a_defect_is():
    assert simulated_trials(100, n_relabellings=99)["matched stage"] <= 0.1
    slow = simulated_trials(30, n_relabellings=99, tempo=0.7)
    assert slow["matched stage"] <= 0.1
    assert slow["same time"] == slow["paper's rule"] == 1
    assert simulated_trials(20, n_relabellings=99, defect=2)["matched stage"] >= 0.9


def screened(*groups):
    """Each group is a count, the simulated treatment, and its columns. Gives each call by condition."""
    rng, rows, courses = np.random.default_rng(0), [], {}
    usual = dict.fromkeys(("condition", "genotype", "compound", "dose", "dose_unit", "clutch", "death_elapsed_h"))
    usual |= dict.fromkeys(("control", "in_sample", "excluded", "abnormal"), False)
    usual |= {
        "study": "s",
        "experiment": "run",
        "model_version": 1,
        "temperature_c": 28.0,
        "start_age_hpf": 0.0,
        "tempo": 1,
    }
    for count, treatment, columns in groups:
        for _ in range(count):
            courses[name] = simulated_course(name := f"e{len(rows)}", rng, **treatment)
            rows.append({**usual, "embryo_id": name, "field": name, "well": None, **columns})
    return {own.key["condition"]: own.call for own in screen_study(pd.DataFrame(rows), courses, {1: ANCHORS})}


CONTROL = {"control": True, "condition": "DMSO"}
DEFECT = {"defect": 2.0}


def test_doses_are_not_pooled_and_slowness_is_named():
    doses = [(6, how, {"compound": "RA", "dose": dose}) for dose, how in ((0.5, {"tempo": 0.7}), (5.0, DEFECT))]
    calls = screened((6, {}, CONTROL), *doses, (2, DEFECT, {"condition": "few"}), (5, {}, {}))
    assert {name: call.get("finding") for name, call in calls.items()} == {
        "RA 5": "malformed",
        "RA 0.5": "slower",
        "few": None,
    }
    assert calls["RA 5"]["p_adjusted"] == pytest.approx(2 * calls["RA 5"]["p_value"])
    assert "needs 3 embryos" in calls["few"]["withheld_reason"]


def test_a_run_of_its_own_gets_no_p_value_but_four_do():
    def runs(count):
        sides = (("a", {}, CONTROL), ("b", DEFECT, {"condition": "drug"}))
        return screened(
            *((5, how, {**own, "experiment": f"{side}{n}"}) for side, how, own in sides for n in range(count))
        )["drug"]

    alone, several = runs(1), runs(4)
    assert (alone["p_value"], alone.get("abnormal"), alone["paper_abnormal"]) == (None, None, True)
    assert "shares no run" in alone["withheld_reason"]
    assert (several["unit"], several["abnormal"]) == ("run", True)
    assert several["p_value"] > 0.01


def screen_clutches(clutch_count, treatment):
    sides = (("wt", {}, CONTROL), ("mutant", treatment, {"condition": "mutant"}))
    groups = [
        (4, simulated, {**columns, "clutch": f"{side}{index}"})
        for side, simulated, columns in sides
        for index in range(clutch_count)
    ]
    return screened(*groups)["mutant"]


def test_a_mutant_plate_is_permuted_by_clutch_and_withheld_with_too_few():
    for clutch_count in (1, 3):
        call = screen_clutches(clutch_count, DEFECT)
        assert (call["p_value"], call["p_lag"], call.get("finding")) == (None, None, None)
        assert "shares no clutch" in call["withheld_reason"]
    call = screen_clutches(5, DEFECT)
    assert (call["unit"], call["finding"]) == ("clutch", "malformed")


def test_differences_between_clutches_are_seldom_called_malformed():
    rates = simulate_clustered_calls("4 clutches of 5 on each side", 60)
    assert max(rates.values()) <= 0.07


@pytest.mark.parametrize(
    ("cells", "unit", "is_testable"),
    [
        # Each cell is (is control, run, clutch, embryo count).
        ([(run > 3, run, 1 + (run > 3), 4) for run in range(8)], "clutch", False),
        ([(side, run, 1 + side, 4) for side in (False, True) for run in range(5)], "clutch", False),
        ([(False, 1, 1, 20), (True, 1, 1, 1), (True, 1, 2, 20)], "clutch", False),
        ([(False, 1, 1, 9), (True, 1, None, 9)], "clutch", False),
        ([(run % 2 == 0, run, 1 + run // 2, 4) for run in range(8)], "run", True),
        ([(run % 2 == 0, run, 1 + run, 4) for run in range(8)], "run", True),
        ([(side, 1, clutch, 3) for side in (False, True) for clutch in (1, 2)], "embryo", True),
    ],
)
def test_the_assigned_unit_is_permuted(cells, unit, is_testable):
    layout = choose_layout(build_embryos(cells))
    assert (layout.unit, layout.can_be_significant) == (unit, is_testable)


@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(1, 3), st.integers(1, 6), st.integers(1, 5)), min_size=1, max_size=10
    ),
    st.integers(1, 3),
)
def test_no_relabelling_splits_a_clutch_that_lies_on_one_side(cells, per_well):
    layout = choose_layout(rows := build_embryos(cells, per_well))
    if layout.can_be_significant:
        labels, rows = layout.labellings(50), rows.iloc[layout.rows]
        assert labels[0].tolist() == (~rows["control"]).tolist()
        for indices in rows.groupby("clutch").indices.values():
            if rows["control"].iloc[indices].nunique() == 1:
                assert (labels[:, indices] == labels[:, indices[:1]]).all()


def test_the_summary_gives_the_p_value_of_the_test_behind_the_finding():
    calls = screened((8, {}, CONTROL), (8, {"tempo": 0.7}, {"condition": "slow"}), (8, DEFECT, {"condition": "odd"}))
    for name, expected in (("slow", "p_lag_adjusted"), ("odd", "p_adjusted")):
        text = describe_phenotype(calls[name] | {"condition": name, "control": "DMSO", "temperature_c": None})
        assert text.count("adjusted p") == 1
        assert f"adjusted p {calls[name][expected]:.2g};" in text
        assert calls[name][expected] < 0.01


def test_a_difference_between_runs_or_from_training_is_no_phenotype():
    # Most controls lie in a run that looks different, and most treated embryos in the other.
    groups = [(4, {}, CONTROL), (12, {}, {"condition": "drug"}), (9, DEFECT, {**CONTROL, "in_sample": True})]
    groups += [(n, DEFECT, {**own, "experiment": "dim"}) for n, own in ((12, CONTROL), (4, {"condition": "drug"}))]
    call = screened(*groups)["drug"]
    assert (call["abnormal"], call["n_compared"], call["control_n_compared"], call["control_n_embryos"]) == (
        False,
        16,
        16,
        25,
    )
    assert "9 embryos that the model learned from" in call["note"]


def test_sparse_frames_of_a_slow_group_are_no_malformation():
    found = simulated_trials(20, n_relabellings=99, both={"interval_h": 2, "noise": 0.15}, tempo=0.8)
    assert found["matched stage"] <= 0.15


def test_the_lag_owes_nothing_to_a_clutch_that_is_ahead_or_a_missing_age():
    def groups(start_age_hpf):
        ahead = {"experiment": "other", "start_age_hpf": start_age_hpf}
        return [
            (4, {}, CONTROL),
            (12, {}, {"condition": "drug"}),
            (12, {}, CONTROL | ahead),
            (4, {}, {"condition": "drug"} | ahead),
        ]

    assert screened(*groups(-3.0))["drug"]["lag_h"] == pytest.approx(0, abs=0.4)
    unsure = screened(*groups(None))["drug"]
    assert (unsure["lag_h"], unsure["abnormal"]) == (None, False)
    assert "by stage alone" in unsure["note"]
