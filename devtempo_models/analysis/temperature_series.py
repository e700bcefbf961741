"""From embryos at several temperatures to one rate for each run, and the Arrhenius fit through them."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from devtempo_models.analysis import losses
from devtempo_models.analysis.arrhenius import fit_arrhenius, temperature_levels
from devtempo_models.analysis.arrhenius_replicates import margins_kj_mol, within_clutches
from devtempo_models.analysis.tempo import MIN_FRAMES, huber_line
from devtempo_models.analysis.treatment_labels import unify_treatments
from devtempo_models.errors import TooLittleDataError

MIN_WINDOW_H = 3.0
OUTLIER_DEVIATIONS = 3.5
OUTLIER_FACTOR = 1.15


def split_series(rows: pd.DataFrame, key: Sequence[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Split rows into the series that may each be pooled in one fit, with each one's values of `key`."""
    for _, alike in unify_treatments(rows).groupby([name for name in key if name != "condition"], dropna=False):
        for condition, series in alike.groupby(_condition_series(alike)):
            yield {**{name: series[name].iloc[0] for name in key}, "condition": condition or None}, series


def _condition_series(embryos: pd.DataFrame) -> pd.Series[str]:
    """For each embryo, the condition whose fit it belongs to; empty for the main series.

    Labs use `condition` both for treatments ("drug", at every temperature) and for the temperature
    itself ("cold", "28C"). Treatments must be fitted apart, and temperature labels together.
    Needs the columns condition, control and temperature_c.
    """
    label = embryos["condition"].astype(object).fillna("")
    level = pd.Series(temperature_levels(embryos["temperature_c"].fillna(-273.0).to_numpy()), index=embryos.index)
    is_series = level.where(embryos["temperature_c"].notna()).groupby(label).transform("nunique") > 1
    named = label.where(label != "")
    crowded = named.groupby(level).transform("nunique") > 1
    # Once any label spans temperatures, a lone label beside it is a treatment, not a temperature.
    is_treatment = is_series | ((crowded | bool(is_series.any())) & ~embryos["control"])
    return label.where(is_treatment, "")


def shared_stages_hpf(frames: pd.DataFrame) -> tuple[float, float] | None:
    """The stages that all runs pass through, or None if there are too few.

    Cold runs cover fewer stages than warm ones, so any stage that the reference times a little wrong
    would pass for an effect of temperature. Needs the columns run, embryo_id and stage_hpf.
    """
    spans = frames.groupby(["run", "embryo_id"])["stage_hpf"].agg(["min", "max"]).groupby("run").median()
    lengths_h = spans["max"] - spans["min"]
    # One short run must not shrink every other run's evidence.
    spans = spans[lengths_h >= lengths_h.median() / 2]
    first, last = float(spans["min"].max()), float(spans["max"].min())
    return (first, last) if last - first >= max(MIN_WINDOW_H, lengths_h.median() / 3) else None


def tempos_between(frames: pd.DataFrame, first_hpf: float, last_hpf: float) -> dict[str, float]:
    """Each embryo's tempo over these stages alone, for embryos that pass through enough of them."""
    tempos = {}
    frames = frames[frames["stage_hpf"].between(first_hpf, last_hpf)]
    stage_hpf, *columns = (frames[n].to_numpy() for n in ("stage_hpf", "elapsed_h", "stage_unsmoothed_hpf", "weight"))
    for embryo_id, own in frames.groupby("embryo_id").indices.items():
        if len(own) >= MIN_FRAMES and np.ptp(stage_hpf[own]) >= MIN_WINDOW_H / 2:
            tempos[str(embryo_id)] = huber_line(*(column[own] for column in columns))[0]
    return tempos


def typical(embryos: pd.DataFrame) -> pd.DataFrame:
    """Without those whose `ln_rate` is an outlier in their `run`."""
    deviation = (embryos["ln_rate"] - embryos.groupby("run")["ln_rate"].transform("median")).abs()
    spread = 1.4826 * deviation.groupby(embryos["run"]).transform("median")
    is_typical: pd.Series[bool] = deviation <= np.maximum(OUTLIER_DEVIATIONS * spread, np.log(OUTLIER_FACTOR))
    return embryos[is_typical]


def fit_runs(
    runs: pd.DataFrame, embryos: pd.DataFrame, ranges_c: Collection[tuple[float, float]], notes: Sequence[str] = ()
) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
    """Takes each run's temperature_c, and embryos with run, temperature_c, clutch and ln_rate.

    Returns the fit, the runs, and the embryos with their `rate` and whether it was `averaged`.
    """

    def fitted(embryos: pd.DataFrame, notes: Sequence[str]) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
        by_run = (kept := typical(embryos)).groupby("run")["ln_rate"]
        points = runs.assign(rate=np.exp(by_run.mean()), n_averaged=by_run.size().reindex(runs.index, fill_value=0))
        fit, points = fit_rates(points, ranges_c, notes)
        return fit, points, kept[kept["run"].isin(points.index[points["used"]])]

    fit, points, used = fitted(embryos, notes)
    offsets, of_offsets = within_clutches(used)
    if offsets:
        embryos = embryos.assign(ln_rate=embryos["ln_rate"] - embryos["clutch"].fillna("").map(offsets).fillna(0))
        fit, points, used = fitted(embryos, [*notes, "Each clutch's own pace is taken out of the rates."])
    fit["clutch_offsets"] = bool(offsets)
    if len(used):
        margins = [("temperature", fit["ea_high"] - fit["ea_kj_mol"]), *margins_kj_mol(used).items()]
        unit, margin = max([*margins, *of_offsets.items()], key=lambda pair: pair[1])
        fit |= {"ea_low": fit["ea_kj_mol"] - margin, "ea_high": fit["ea_kj_mol"] + margin, "unit": unit}
        fit |= {"n_runs": used["run"].nunique(), "n_clutches": used["clutch"].nunique() or None}
    rates = embryos.assign(rate=np.exp(embryos["ln_rate"]), averaged=embryos.index.isin(typical(embryos).index))
    return fit, points.reset_index(drop=True), rates


def fit_series(
    embryos: pd.DataFrame, frames: pd.DataFrame, ranges_c: Collection[tuple[float, float]], notes: Sequence[str] = ()
) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
    """One series' fit, runs and rates. `frames` are the ones that its embryos' tempos came from.

    Temperature is applied to a run, not to an embryo, so runs are the fit's points. A plate that was kept at
    several temperatures counts as one run for each.
    """
    embryos = embryos.assign(run=embryos.groupby(["experiment", "temperature_c"], dropna=False).ngroup())
    counted = embryos[embryos["tempo"].notna() & embryos["temperature_c"].notna() & ~embryos["excluded"]]
    frames = frames.merge(counted[["embryo_id", "run"]], on="embryo_id")
    window = shared_stages_hpf(frames) if len(frames) else None
    matched = tempos_between(frames, *window) if window else {}
    tempos = counted["embryo_id"].map(matched).astype(float).fillna(counted["tempo"])

    flags = losses.flags(embryos)
    runs = flags.groupby(embryos["run"]).sum().join(embryos.groupby("run")[["experiment", "temperature_c"]].first())
    counted = counted[tempos > 0].assign(ln_rate=np.log(tempos[tempos > 0]))
    counted["refitted"] = counted["embryo_id"].isin(matched)

    unequal = losses.unequal_loss(
        losses.is_lost(embryos).astype(int).groupby(embryos["run"]).sum().to_numpy(), runs["n_embryos"].to_numpy()
    )
    notes = list(notes)
    if len(unknown := runs.loc[runs["temperature_c"].isna(), "experiment"]):
        notes.append(f"No constant temperature for {', '.join(unknown)}: see its problems, or set `temperature_c`.")
    if len(empty := runs.loc[runs["temperature_c"].notna() & ~runs.index.isin(counted["run"]), "experiment"]):
        notes.append(f"Every tempo is withheld or excluded in {', '.join(empty)}.")
    if window is None and counted["run"].nunique() > 1:
        notes.append("The runs share too few stages, so each is timed over different ones.")
    if unequal:
        notes.append("Some runs lost more embryos than others; their survivors may not be typical.")
    fit, runs, rates = fit_runs(runs, counted, ranges_c, notes)
    first_hpf, last_hpf = window or (None, None)
    fit |= {**losses.counts(embryos), "unequal_loss": unequal, "first_stage_hpf": first_hpf, "last_stage_hpf": last_hpf}
    return fit, runs, rates


def fit_rates(
    points: pd.DataFrame, ranges_c: Collection[tuple[float, float]], notes: Sequence[str] = ()
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Fit rows of temperature_c and rate. Returns the fit or why there is none, and the rows with residuals."""
    known = points.dropna(subset=["temperature_c", "rate"])
    points = points.assign(used=False, residual_ln=np.nan)
    try:
        if len(ranges_c) > 1:
            raise TooLittleDataError("The study's sheets give different values of `arrhenius_range_c`. Keep one.")
        temperature_c, rate = (known[name].to_numpy(dtype=float) for name in ("temperature_c", "rate"))
        fit = vars(fit_arrhenius(temperature_c=temperature_c, rate=rate, range_c=next(iter(ranges_c), None))).copy()
    except TooLittleDataError as error:
        fit = {"withheld_reason": error.reason}
    else:
        used, fit["unit"] = fit.pop("used"), "temperature"
        points.loc[known.index, "used"] = used
        points.loc[known.index, "residual_ln"] = fit.pop("residual_ln")
        if not used.all():
            why = "Outside the set range" if ranges_c else "Left out, beyond a bend in the Arrhenius plot"
            notes = [f"{why}: {', '.join(f'{value:g}' for value in np.unique(temperature_c[~used]))} °C.", *notes]
    return {**fit, "range_rule": "set" if ranges_c else "automatic", "note": " ".join(notes) or None}, points
