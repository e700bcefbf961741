"""The statistics, in seeded trials of simulated tempos and deaths: python -m benchmarks.statistics"""

from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness import show
from devtempo_models.analysis.arrhenius import fit_arrhenius, warmth
from devtempo_models.analysis.dose_response import respond
from devtempo_models.analysis.effects import ALPHA, Design, difference, paper_interval
from devtempo_models.analysis.power import Variance, plan_sizes
from devtempo_models.analysis.temperature_series import fit_runs
from devtempo_models.errors import TooLittleDataError

SD = 0.04
DOSES = (0, 0.1, 0.3, 1, 3, 10, 30)


def embryos(cells, per_well=1):
    """Takes (is control, run, clutch, embryos) for each cell of a design."""
    rows = [
        (is_control, str(run), clutch and str(clutch), f"{cell}-{number // per_well}")
        for cell, (is_control, run, clutch, n) in enumerate(cells)
        for number in range(n)
    ]
    return pd.DataFrame(rows, columns=["control", "experiment", "clutch", "field"]).assign(well=None)


def two_groups(n, n_controls=None, per_well=1):
    return embryos([(False, 1, None, n), (True, 1, None, n_controls or n)], per_well)


def reuse_well_names(well_count, per_well):
    """Return two groups whose fields have the same well names, as `ctrl_A1` and `drug_A1` do."""
    rows = two_groups(well_count * per_well, per_well=per_well)
    return rows.assign(well="A" + rows["field"].str.split("-").str[1])


def split_clutches(n_clutches, n, runs=False):
    return embryos([(side, c if runs else 1, c, n) for c in range(1, n_clutches + 1) for side in (False, True)])


def own_clutches(n_clutches, n):
    return embryos([(c % 2 == 0, 1, c, n) for c in range(1, 2 * n_clutches + 1)])


# Each has its embryos, and the SDs, in embryo SDs, of what else varies.
NULLS = {
    **{f"{n} a group": (two_groups(n), {}) for n in (2, 3, 5, 20)},
    "3 against 20": (two_groups(3, 20), {}),
    "20 a group, the treated thrice as variable": (two_groups(20), {"spread": 3}),
    **{f"3 clutches split, {n} of each a side": (split_clutches(3, n), {"clutch": 1}) for n in (1, 3, 5, 20)},
    "3 clutches split, effects differ": (split_clutches(3, 20), {"clutch": 1, "effect": 1}),
    "3 runs split, effects differ": (split_clutches(3, 20, runs=True).assign(clutch=None), {"run": 1, "effect": 1}),
    **{f"3 clutches of {n} on each side": (own_clutches(3, n), {"clutch": 1}) for n in (3, 5, 20)},
    "3 runs of 10 on each side": (embryos([(r % 2 == 0, r, None, 10) for r in range(6)]), {"run": 1}),
    "3 wells of 8 on each side": (two_groups(24, per_well=8), {"well": 0.5}),
    "1 well of 10 on each side": (two_groups(10, per_well=10), {"well": 0.3}),
    "1 well of 8 against 6": (two_groups(8, 48, per_well=8), {"well": 1}),
    "6 wells of 4 on each side": (two_groups(24, per_well=4), {"well": 1}),
    "1 well of 10 on each side, with one name": (reuse_well_names(1, 10), {"well": 0.375}),
    "2 wells of 8 on each side, with the same names": (reuse_well_names(2, 8), {"well": 0.5}),
    "3 wells of 8 on each side, with the same names": (reuse_well_names(3, 8), {"well": 1}),
    "6 wells of 4 on each side, with the same names": (reuse_well_names(6, 4), {"well": 1}),
}


def drawn_tempos(design, rng, delta=0.0, *, spread=1, clutch=0, run=0, well=0, effect=0):
    shared = sum(
        sd * rng.normal(size=len(group))[group]
        for sd, group in ((clutch, design.clutch), (run, design.run), (well, design.well))
    )
    own_effect = effect * rng.normal(size=len(design.run))[np.maximum(design.run, design.clutch)]
    noise = rng.normal(size=len(design.run)) * np.where(design.is_treated, spread, 1)
    return 1 + SD * (shared + noise + design.is_treated * own_effect) + delta * design.is_treated


def rejections(rows, n_trials, delta=0.0, *, paper=False, **sds):
    """The share of trials with a p-value of 0.05 or less, or with an interval of the paper's that excludes 0."""
    design, rng = Design.of(rows), np.random.default_rng(1)
    tempos = np.array([drawn_tempos(design, rng, delta, **sds) for _ in range(n_trials)])
    if paper:
        low, high = paper_interval(tempos[:, design.is_treated], tempos[:, ~design.is_treated], n_resamples=1000)
        return np.mean((low > 0) | (high < 0))
    return np.mean([difference(design, own).p_value <= ALPHA for own in tempos])


def planned_and_simulated(effects, replicates, n_trials, effect_sd=0.0):
    rows = plan_sizes(Variance(SD, effect_sd=effect_sd * SD), effects, replicates).dropna()
    simulated = [
        rejections(split_clutches(k, n // k), n_trials, delta, clutch=1, effect=effect_sd * (k > 1))
        for k, n, delta in zip(rows["n_replicates"], rows["n_per_group"], rows["delta_tempo"], strict=True)
    ]
    return rows.assign(simulated=simulated, gap=np.abs(simulated - rows["planned_power"]))


def dosed(rng, ec50, n=10, hill=2.0, background=0.05, n_clutches=1, clutch_sd_ln=0.0, doses=DOSES):
    """The same planted midpoint for death, and for a fall of tempo to 0.6. The dead keep their tempos."""
    dose, clutch = np.tile(np.repeat(doses, n), n_clutches), np.repeat(range(n_clutches), n * len(doses))
    own = ec50 * np.exp(rng.normal(0, clutch_sd_ln, n_clutches))[clutch]
    rise = dose**hill / (dose**hill + own**hill)
    died = rng.random(len(dose)) < background + (1 - background) * rise
    tempo = 1 - 0.4 * rise + rng.normal(0, SD, len(dose))
    rows = {"dose": dose * 1.0, "control": dose == 0, "tempo": tempo, "death_elapsed_h": np.where(died, 12, np.nan)}
    rows |= {"clutch": clutch.astype(str), "field": np.arange(len(dose)).astype(str), "last_elapsed_h": 24.0}
    return pd.DataFrame(rows).assign(
        experiment="run", compound="a", well=None, excluded=False, abnormal=False, in_sample=False
    )


def midpoint_trials(endpoint, n_trials, **how):
    rng, rows = np.random.default_rng(2), []
    for _ in range(n_trials):
        planted = np.exp(rng.uniform(np.log(0.6), np.log(5)))
        row = respond(dosed(rng, planted, **how), endpoint).row
        low, high = row.get("ec50_low") or 1e-9, row.get("ec50_high") or 1e9
        rows.append(("ec50" in row, "ec50" in row and low <= planted <= high, high / low))
    estimated, covered, spans = np.transpose(rows)
    return {"estimated": estimated.mean(), "covered": covered.mean(), "median_span": np.median(spans)}


def energy_trials(cells, n_trials, *, clutch_sd=0.05, ea_sd=0.0, run_sd=0.01):
    """Takes (°C, clutch) for each group of six embryos. The share of intervals that cover 65 kJ/mol."""
    rng, covered = np.random.default_rng(3), []
    rows = pd.DataFrame(cells, columns=["temperature_c", "clutch"]).loc[lambda own: own.index.repeat(6)]
    rows = rows.assign(run=rows["temperature_c"].factorize()[0]).reset_index(drop=True)
    clutch, x = rows["clutch"].factorize()[0], warmth(rows["temperature_c"].to_numpy()) - warmth(np.array(28.0))
    for _ in range(n_trials):
        pace, ea, run = (rng.normal(0, sd, len(rows)) for sd in (clutch_sd, ea_sd, run_sd))
        ln_rate = (65 + ea[clutch]) * x + pace[clutch] + run[rows["run"]] + rng.normal(0, SD, len(rows))
        fit, *_ = fit_runs(rows.groupby("run")[["temperature_c"]].first(), rows.assign(ln_rate=ln_rate), [(0, 50)])
        covered.append(fit["ea_low"] <= 65 <= fit["ea_high"])
    return np.mean(covered)


TEMPERATURES_C = (22.0, 24.0, 26.0, 28.0, 30.0, 32.0)
SERIES = {
    "one clutch": ([(t, "a") for t in TEMPERATURES_C], {}),
    "a clutch for each temperature": ([(t, str(t)) for t in TEMPERATURES_C], {}),
    "a cold clutch and a warm one": ([(t, "ab"[t > 27]) for t in TEMPERATURES_C], {}),
    "a clutch for each two temperatures": ([(t, "abc"[i // 2]) for i, t in enumerate(TEMPERATURES_C)], {}),
    "3 clutches split, Ea differs by 5": ([(t, c) for t in TEMPERATURES_C for c in "abc"], {"ea_sd": 5}),
}


# The span in °C, and the bends as (°C, direction of the affected end, Ea in kJ/mol beyond it). Elsewhere Ea is 65.
ARRHENIUS_SHAPES = {
    "straight": ((23.5, 31.5), ()),
    "warm plateau": ((21, 35), ((31, 1, 0),)),
    "cold plateau": ((21, 35), ((25, -1, 0),)),
    "steep cold end": ((21, 35), ((23.5, -1, 195),)),
    "both plateaus": ((19, 37), ((23, -1, 0), (33, 1, 0))),
}


def simulate_range_selection(shape, temperature_count, scatter, trial_count):
    """Return the mean Ea and its interval's coverage, and the fractions of fits that were trimmed and withheld."""
    span_c, bends = ARRHENIUS_SHAPES[shape]
    inverse_rt = warmth(temperature_c := np.linspace(*span_c, temperature_count))
    ln_rate = 65 * (inverse_rt - inverse_rt.mean())
    for bend_c, direction, ea_kj_mol in bends:
        ln_rate += (ea_kj_mol - 65) * direction * np.maximum(direction * (inverse_rt - warmth(bend_c)), 0)
    fits = []
    for noise in np.random.default_rng(4).normal(0, scatter, (trial_count // 2, temperature_count)):
        # Each draw is also used with its sign reversed, which cancels the sampling error of an untrimmed fit.
        for sign in (1, -1):
            with suppress(TooLittleDataError):
                fits.append(fit_arrhenius(temperature_c=temperature_c, rate=np.exp(ln_rate + sign * noise)))
    return {
        "mean_ea": np.mean([fit.ea_kj_mol for fit in fits]),
        "covered": np.mean([fit.ea_low <= 65 <= fit.ea_high for fit in fits]),
        "trimmed": sum(not fit.used.all() for fit in fits) / trial_count,
        "withheld": 1 - len(fits) / trial_count,
    }


def main():
    rates = {
        name: {"default": rejections(rows, 4000, **sds), "paper": rejections(rows, 4000, paper=True, **sds)}
        for name, (rows, sds) in NULLS.items()
    }
    show(pd.DataFrame(rates).T)
    designs = {"10 a group": two_groups(10), "3 clutches split, 10 of each a side": split_clutches(3, 10)}
    designs["5 clutches split, 2 of each a side"] = split_clutches(5, 2)
    show(pd.Series({name: rejections(rows, 4000, 1.5 * SD, clutch=1) for name, rows in designs.items()}))
    for effect_sd in (0, 0.5):
        plans = planned_and_simulated((0.02, 0.04, 0.06, 0.1), (1, 3, 5)[effect_sd > 0 :], 2000, effect_sd)
        show(plans.groupby("n_replicates")["gap"].agg(["size", "mean", "max"]))
    trials = {
        "10 a dose": {},
        "10 a dose, Hill slope 1": {"hill": 1},
        "10 a dose, Hill slope 8": {"hill": 8},
        "20 a dose": {"n": 20},
        "3 clutches whose midpoints differ by 20%": {"n_clutches": 3, "clutch_sd_ln": 0.2},
    }
    found = {(e, name): midpoint_trials(e, 400, **how) for e in ("tempo", "death") for name, how in trials.items()}
    show(pd.DataFrame(found).T)
    show(pd.Series({name: energy_trials(cells, 400, **how) for name, (cells, how) in SERIES.items()}))
    settings = product(ARRHENIUS_SHAPES, (6, 8, 12), (0.02, 0.05, 0.11))
    show(pd.DataFrame({setting: simulate_range_selection(*setting, 1000) for setting in settings}).T)


if __name__ == "__main__":
    main()
