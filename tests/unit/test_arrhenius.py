import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.statistics import ARRHENIUS_SHAPES, SERIES, energy_trials, simulate_range_selection
from devtempo_models.analysis.arrhenius import fit_arrhenius
from devtempo_models.analysis.temperature_series import fit_rates, fit_series, split_series, typical
from devtempo_models.errors import TooLittleDataError


def rates(temperature_c, ea=65.0):
    return np.exp(-ea / 8.314e-3 * (1 / (np.asarray(temperature_c) + 273.15) - 1 / 301.65))


@given(st.floats(10, 150), st.floats(0.01, 100), st.lists(st.integers(2, 36), min_size=3, unique=True))
def test_exact_rates_give_their_energy_in_any_order_and_unit(ea, unit, temperatures):
    fit = fit_arrhenius(temperature_c=np.array(temperatures, float), rate=unit * rates(temperatures, ea))
    assert fit.ea_kj_mol == pytest.approx(ea)
    assert fit.used.all()
    assert fit.residual_ln == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("step_c", [0.5, 1, 2])
@pytest.mark.parametrize("fall_per_c", [0, 0.05])
@pytest.mark.parametrize("plateau_c", [28, 32])
def test_a_plateau_or_a_fall_is_left_out(step_c, fall_per_c, plateau_c):
    temperature = np.arange(22, 36.1, step_c)
    rate = rates(np.minimum(temperature, plateau_c)) * np.exp(-fall_per_c * np.maximum(temperature - plateau_c, 0))
    fit = fit_arrhenius(temperature_c=temperature, rate=rate)
    assert fit.ea_kj_mol == pytest.approx(65, abs=2)
    assert fit.max_temperature_c == pytest.approx(plateau_c, abs=1)
    assert fit_arrhenius(temperature_c=temperature, rate=rate, range_c=(22, 36)).ea_kj_mol < 55


@pytest.mark.parametrize("temperature_count", [3, 5, 8, 12])
@pytest.mark.parametrize("scatter", [0.03, 0.11])
def test_noise_on_a_straight_line_does_not_bias_the_energy(temperature_count, scatter):
    result = simulate_range_selection("straight", temperature_count, scatter, 400)
    assert result["mean_ea"] == pytest.approx(65, abs=2)
    assert result["trimmed"] <= 0.12


@pytest.mark.parametrize(
    ("shape", "temperature_count", "scatter"),
    [(shape, 8, 0.02) for shape in list(ARRHENIUS_SHAPES)[1:]]
    + [(shape, 12, 0.05) for shape in ("warm plateau", "cold plateau", "steep cold end")],
)
def test_a_bend_at_either_end_is_found_in_noise(shape, temperature_count, scatter):
    result = simulate_range_selection(shape, temperature_count, scatter, 60)
    assert result["mean_ea"] == pytest.approx(65, abs=2)
    # Two bends in 8 temperatures are often too uncertain to place, and the fit is then withheld.
    assert result["trimmed"] >= (0.5 if shape == "both plateaus" else 0.9)
    assert result["trimmed"] + result["withheld"] >= 0.95


def test_an_uncertain_bend_that_would_double_the_energy_gives_no_number():
    temperature_c = np.linspace(21, 35, 5)
    rate = rates(np.minimum(temperature_c, 28)) * np.exp([0.02, -0.04, 0.02, -0.02, 0.02])
    with pytest.raises(TooLittleDataError, match="may bend"):
        fit_arrhenius(temperature_c=temperature_c, rate=rate)


def test_the_fit_reports_how_the_energy_depends_on_the_range():
    temperature_c = np.arange(22.0, 37, 2)
    rate = rates(np.minimum(temperature_c, 32))
    automatic, wider, whole = (
        fit_arrhenius(temperature_c=temperature_c, rate=rate, range_c=range_c) for range_c in (None, (24, 34), (22, 36))
    )
    assert (automatic.ea_range_low, automatic.ea_range_high) == pytest.approx((wider.ea_kj_mol, 65))
    assert automatic.ea_all_kj_mol == pytest.approx(whole.ea_kj_mol)


def test_the_interval_covers_and_repeats_do_not_narrow_it():
    rng, temperature = np.random.default_rng(0), np.arange(22.0, 32, 2)
    noisy = rates(temperature) * np.exp(rng.normal(0, 0.02, (400, 5)))
    fits = [fit_arrhenius(temperature_c=temperature, rate=rate) for rate in noisy]
    assert 0.92 < np.mean([fit.ea_low < 65 < fit.ea_high for fit in fits]) < 0.98
    repeated = fit_arrhenius(temperature_c=np.tile(temperature, 20), rate=np.tile(noisy[0], 20))
    assert repeated.ea_low == pytest.approx(fits[0].ea_low)


@pytest.mark.parametrize("temperatures", [[], [28], [24, 30], [24, 24.1, 30, 30.2], [27.5, 28, 28.5]])
def test_too_few_temperatures_give_no_number(temperatures):
    with pytest.raises(TooLittleDataError, match="Too few temperatures"):
        fit_arrhenius(temperature_c=np.array(temperatures, float), rate=rates(temperatures))


def test_two_temperatures_and_a_plateau_are_too_few():
    with pytest.raises(TooLittleDataError, match="below the warm plateau"):
        fit_arrhenius(temperature_c=np.array([26.0, 31, 36]), rate=rates([26, 31, 31]))


def test_sheets_that_disagree_on_the_range_give_no_number():
    points = pd.DataFrame({"temperature_c": [22, 25, 28], "rate": rates([22, 25, 28])})
    assert "different values" in fit_rates(points, [(20, 30), (20, 31)])[0]["withheld_reason"]


def test_a_stalled_embryo_does_not_drag_its_run():
    assert typical(pd.DataFrame({"run": 0, "ln_rate": np.log([1.0, 1.02, 0.98, 0.3])})).index.tolist() == [0, 1, 2]


@pytest.mark.parametrize("design", list(SERIES)[2:])
def test_the_interval_allows_for_clutches(design):
    cells, how = SERIES[design]
    assert energy_trials(cells, 50, **how) >= 0.88


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"cold": [24], "normal": [28], "warm": [31]}, {None: 3}),
        ({"dmso": [24, 28, 31], "drug": [24, 28, 31]}, {"dmso": 3, "drug": 3}),
        ({None: [24, 28, 31], "drug": [26]}, {None: 3, "drug": 1}),
        ({"cold": [24], "control": [28], "drug": [28], "warm": [31]}, {None: 3, "drug": 1}),
    ],
)
def test_treatments_are_fitted_apart_and_temperature_labels_together(labels, expected):
    rows = [(label, label == "control", t, "s") for label, temperatures in labels.items() for t in temperatures]
    table = pd.DataFrame(rows, columns=["condition", "control", "temperature_c", "study"])
    assert {key["condition"]: len(part) for key, part in split_series(table, ["study", "condition"])} == expected


def test_runs_are_compared_over_the_same_stages_and_losses_are_counted():
    embryos, frames = [], []
    time = np.arange(0, 20, 0.25)
    for temperature in (22.0, 25.0, 28.0, 31.0):
        true_stage = 2 + rates(temperature) * time
        # A reference that runs slow after 14 hpf, which only the warm runs reach.
        stage = np.minimum(true_stage, 14 + 0.5 * (true_stage - 14))
        for number in range(8):
            key = {"experiment": str(temperature), "embryo_id": f"{temperature}-{number}"}
            death = 19.9 if temperature == 31 and number else None
            tempo = np.polyfit(time, stage, 1)[0]
            embryos.append({**key, "temperature_c": temperature, "tempo": tempo, "death_elapsed_h": death})
            frames.append(pd.DataFrame({**key, "elapsed_h": time, "stage_hpf": stage, "stage_unsmoothed_hpf": stage}))
    fit, runs, own = fit_series(
        pd.DataFrame(embryos).assign(excluded=False, abnormal=False, clutch=None),
        pd.concat(frames).assign(weight=1.0),
        [],
    )
    assert fit["ea_kj_mol"] == pytest.approx(65, abs=0.1)
    assert (fit["n_embryos"], fit["n_dead"], fit["unequal_loss"]) == (32, 7, True)
    assert np.exp(np.log(own["rate"]).groupby(own["run"]).mean()).tolist() == pytest.approx(runs["rate"].tolist())
    assert runs["n_dead"].tolist() == [0, 0, 0, 7]
