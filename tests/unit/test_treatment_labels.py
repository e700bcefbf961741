import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.statistics import split_clutches
from devtempo_models.analysis.comparisons import compare_study
from devtempo_models.analysis.dose_series import dose_series
from devtempo_models.analysis.survival import survival_curves
from devtempo_models.analysis.temperature_series import split_series
from devtempo_models.analysis.treatment_labels import unify_treatments
from tests.unit.test_effects import NO_PERIODS, study

MILLIMOLAR_SPELLINGS = [(1, "mM"), (1000, "uM"), (1000, "\xb5M"), (1000, "\u03bcmol/L"), (1e6, "NM"), (0.001, "M")]


def build_repeats(**values_by_column):
    """Return two runs, each of one clutch with its controls. Each keyword gives the treated rows' value in each run."""
    rows = study(split_clutches(2, 4, runs=True))
    for name, values in values_by_column.items():
        rows[name] = rows["experiment"].map(dict(zip("12", values, strict=True))).where(~rows["control"], rows[name])
    return rows.astype({"dose": float})


def count_groups(rows):
    """Return the number of treated groups in comparisons, in survival curves and in Arrhenius series."""
    treated = rows[~rows["control"]].assign(temperature_c=lambda rows: 20.0 + 5 * (rows.index % 2))
    return (
        len(compare_study(rows, NO_PERIODS)),
        sum(not key["control"] for key, _ in survival_curves(rows)),
        len(list(split_series(treated, ["study", "genotype", "compound", "dose", "dose_unit", "condition"]))),
    )


@settings(max_examples=12)
@given(st.sampled_from(MILLIMOLAR_SPELLINGS), st.sampled_from(MILLIMOLAR_SPELLINGS), st.sampled_from([0.3, 1, 7]))
def test_equal_concentrations_give_one_comparison_over_both_clutches(first, second, factor):
    rows = build_repeats(compound="XX", dose=(factor * first[0], factor * second[0]), dose_unit=(first[1], second[1]))
    (comparison,) = compare_study(rows, NO_PERIODS)
    assert (comparison.row["unit"], comparison.row["n_units"]) == ("clutch", 2)


@pytest.mark.parametrize(
    ("columns", "expected_count"),
    [
        ({"condition": ("Drug", "drug")}, 1),
        ({"condition": ("RA_1mM", "ra 1000 \xb5M")}, 1),
        ({"condition": ("RA 0,5 \u03bcM", "RA 500nM")}, 1),
        ({"compound": ("SB 431542", "sb431542")}, 1),
        ({"genotype": ("WT/WT", "wt/wt")}, 1),
        ({"genotype": ("Sqt -/-", "sqt-/-")}, 1),
        ({"dose": (1, 1000), "dose_unit": ("mg/L", "ng/ml")}, 1),
        ({"condition": (None, "x 1 mM"), "compound": "XX", "dose": (1000, 1), "dose_unit": ("uM", "mM")}, 1),
        ({"dose": (1, 1), "dose_unit": ("mM", "uM")}, 2),
        ({"dose": (1, 1), "dose_unit": ("mM", "mg/ml")}, 2),
        ({"condition": ("RA 1,000 uM", "RA 1 uM")}, 2),
        ({"condition": ("RA 1 5", "RA 15")}, 2),
        ({"genotype": ("sqt+/-", "sqt-/-")}, 2),
        ({"genotype": ("Aa", "aa")}, 2),
        ({"genotype": ("Pax6/pax6", "pax6/pax6")}, 2),
    ],
)
def test_only_spellings_of_one_treatment_are_joined(columns, expected_count):
    rows = build_repeats(**columns)
    counts = count_groups(rows)
    assert counts[:2] == (expected_count, expected_count)
    if rows["condition"].notna().all():
        assert counts[2] == expected_count
    pd.testing.assert_frame_equal(unify_treatments(unify_treatments(rows)), unify_treatments(rows))


def test_homozygotes_on_one_plate_stay_apart_and_clutch_names_are_joined():
    rows = pd.DataFrame({"experiment": "a", "genotype": ["AA", "aa", "aa"], "clutch": ["c1", "C1", "c1"]})
    assert unify_treatments(rows).to_dict("list") == {**rows.to_dict("list"), "clutch": ["c1"] * 3}


def test_a_series_of_doses_survives_mixed_spellings():
    spellings = [("Inhibitor 1 mM", "X", 1, "mM"), ("inhibitor 1000 uM", "x", 1000, "uM")]
    spellings += [
        ("INHIBITOR 100 uM", "x", 0.1, "mM"),
        ("inhibitor_10uM", "X", 10, "\xb5M"),
        ("dmso", None, np.nan, None),
    ]
    design = pd.DataFrame(spellings, columns=["condition", "compound", "dose", "dose_unit"])
    rows = study(split_clutches(1, 4)[:5]).assign(**design)
    ((_, series),) = dose_series(rows)
    doses = np.sort(series["dose"])
    assert doses / doses.max() == pytest.approx([0, 0.01, 0.1, 1, 1])
