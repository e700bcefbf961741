"""A series of doses' curves for tempo, abnormality and death, as rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from devtempo_models.analysis.contrasts import MIN_GROUP
from devtempo_models.analysis.dose_curves import N_TEMPO_PARAMETERS, Curve, fit_shares, fit_tempos
from devtempo_models.analysis.effects import ALPHA, WELL_SD_TEMPO, Design, crossed, means_by
from devtempo_models.analysis.losses import counts, is_lost, unequal_loss
from devtempo_models.analysis.survival import chance_of_death
from devtempo_models.errors import TooLittleDataError

ENDPOINTS = ("tempo", "abnormality", "death")
MIN_DOSES = 3
NOT_REACHED = "not reached"
_REPLICATES = {"run": "experiment", "clutch": "clutch"}
# Wells are the unit if there are this many more than parameters, or for shares, if they hold this many embryos.
_MIN_DF, _MIN_WELL = 3, 5
# A response turns back if it does so by this share of its range, and by this much.
_TURN_SHARE, _LEAST_TURN = 0.25, 0.05
_NO_CONTROLS = "It needs controls, or a dose of 0, with the same genotype and temperature."


@dataclass(frozen=True)
class Response:
    row: dict[str, Any]
    # Each dose's n_assessed, mean, low and high.
    points: pd.DataFrame
    curve: Curve | None = None


def respond(series: pd.DataFrame, endpoint: str, notes: Sequence[str] = ()) -> Response:
    """Takes rows of `dose_series`, with each embryo's last_elapsed_h, and `unlike_controls` as 1, 0 or NaN."""
    lost = is_lost(series).groupby(series["dose"]).agg(["sum", "size"]).to_numpy().T
    row = {"endpoint": endpoint, **counts(series), "unequal_loss": unequal_loss(*lost)}
    series = series[~series["excluded"]]
    rows, notes = _assessed(series, endpoint), list(notes)
    if endpoint == "death":
        row["by_elapsed_h"] = _last_counted_h(series)
        if n_late := series["death_elapsed_h"].count() - (rows["death_elapsed_h"] <= row["by_elapsed_h"]).sum():
            notes.append(f"{n_late} deaths, after {row['by_elapsed_h']:.1f} h or in a short run, are not counted.")
    elif row["unequal_loss"]:
        notes.append("Some doses lost more embryos; their survivors may not be typical.")
    if unit := _without_controls(rows):
        beside = rows[_has_controls(rows, unit)]
        if endpoint == "tempo" and len(_doses(beside)) >= MIN_DOSES:
            notes.append(f"{len(rows) - len(beside)} embryos are left out, whose {unit} has no controls.")
            rows = beside
        else:
            notes.append(f"Some doses have no controls in their {unit}, whose own effect can pass for theirs.")
    points = _points(rows, endpoint)
    try:
        found, curve = _fitted(rows, endpoint, points)
    except TooLittleDataError as error:
        found, curve = {"finding": "not fitted", "withheld_reason": error.reason}, None
    if (
        curve
        and not found["min_dose"] <= (found["ec50_low"] or 0) <= (found["ec50_high"] or np.inf) <= found["max_dose"]
    ):
        notes.append("Its interval reaches beyond the doses.")
    return Response(row | found | {"n_doses": len(_doses(rows)), "note": " ".join(notes) or None}, points, curve)


def _doses(rows: pd.DataFrame) -> list[float]:
    return sorted(set(rows["dose"]) - {0})


def _last_counted_h(rows: pd.DataFrame) -> float:
    """A longer run would count more deaths. But a pilot, or stills, must not cut everyone's short."""
    ends_h = rows.groupby("experiment")["last_elapsed_h"].max()
    return float(ends_h[ends_h >= ends_h.max() / 2].min())


def _assessed(rows: pd.DataFrame, endpoint: str) -> pd.DataFrame:
    """Those that have a `value`."""
    if endpoint == "death":
        by_h = _last_counted_h(rows)
        rows = rows[rows.groupby("experiment")["last_elapsed_h"].transform("max") >= by_h]
        return pd.concat([own.assign(value=chance_of_death(own, by_h)) for _, own in rows.groupby("dose")])
    if endpoint == "abnormality":
        return rows.assign(value=rows["unlike_controls"].where(rows["death_elapsed_h"].isna())).dropna(subset="value")
    # Controls that the model learned from still give its baseline, if there are few others.
    n_unseen = rows.loc[rows["control"] & ~rows["in_sample"], "tempo"].count()
    counted = ~rows["in_sample"] | (rows["control"] & bool(n_unseen < MIN_GROUP))
    return rows.assign(value=rows["tempo"].where(counted)).dropna(subset="value")


def _has_controls(rows: pd.DataFrame, unit: str) -> pd.Series[bool]:
    return rows["control"].groupby(rows[_REPLICATES[unit]], dropna=False).transform("any")


def _without_controls(rows: pd.DataFrame) -> str | None:
    """The unit of which some have controls and others none."""
    return next((unit for unit in _REPLICATES if _has_controls(rows, unit).nunique() > 1), None)


def _fitted(rows: pd.DataFrame, endpoint: str, points: pd.DataFrame) -> tuple[dict[str, Any], Curve | None]:
    if endpoint != "death" and not rows["control"].any():
        raise TooLittleDataError(_NO_CONTROLS + (" Three must be held out and live." if endpoint != "tempo" else ""))
    if len(doses := _doses(rows)) < MIN_DOSES:
        raise TooLittleDataError(f"It needs {MIN_DOSES} doses above 0 with embryos to assess, in like units.")
    if rows.loc[~rows["control"], "compound"].isna().all() and rows["treatment"].nunique() > 1:
        raise TooLittleDataError("Its conditions may be different compounds. Name each well's `compound`.")
    if endpoint != "tempo" and rows.loc[rows["control"], "value"].mean() > 0.5:
        raise TooLittleDataError("Over half of its controls are affected too, so the doses cannot be judged.")
    if (turn := _turning_dose(points)) is not None:
        return _unplaced("not monotonic", f"the response turns back after {turn:g}. See `dose_points`."), None
    curve, fit_columns = (fit := _fit_tempo if endpoint == "tempo" else _fit_share)(rows)
    row = {"min_dose": doses[0], "max_dose": doses[-1], "baseline": curve.baseline, **fit_columns}
    is_past_half = endpoint != "tempo" and not rows["control"].any() and points["mean"].min() > 0.5
    if is_past_half or (curve.p_value <= ALPHA and curve.ec50 < doses[0]):
        return row | _unplaced("below the lowest dose", f"{doses[0]:g} has over half the effect. Add lower ones."), None
    if curve.p_value > ALPHA:
        return row | _unplaced(NOT_REACHED, f"no clear dependence on dose up to {doses[-1]:g}."), None
    if curve.ec50 > doses[-1]:
        return row | _unplaced(NOT_REACHED, f"its midpoint lies above {doses[-1]:g}. Add higher doses."), None
    low, high, replicated = _over_replicates(rows, curve, fit)
    limits = {"ec50_low": low, "ec50_high": high, "within_low": curve.low, "within_high": curve.high}
    row |= {name: value if 0 < value < np.inf else None for name, value in limits.items()}
    row |= {"finding": "estimated", "ec50": curve.ec50, "hill": curve.hill, "plateau": curve.plateau}
    return row | {"unit": replicated or row["unit"]}, curve


def _unplaced(finding: str, reason: str) -> dict[str, Any]:
    return {"finding": finding, "withheld_reason": f"{finding.capitalize()}: {reason}"}


def _points(rows: pd.DataFrame, endpoint: str) -> pd.DataFrame:
    found = rows.groupby("dose")["value"].agg(n_assessed="size", mean="mean", error="sem").reset_index()
    n, mean, error = found["n_assessed"], found["mean"], found.pop("error")
    if endpoint == "tempo":
        margin = stats.t.isf(ALPHA / 2, n - 1) * error
        return found.assign(low=mean - margin, high=mean + margin)
    from statsmodels.stats.proportion import proportion_confint

    low, high = proportion_confint(n * mean, n, ALPHA, method="wilson")
    return found.assign(low=low, high=high)


def _turning_dose(points: pd.DataFrame) -> float | None:
    """One whose interval lies clear above, or below, those of both a lower and a higher dose."""
    mean, low, high = (points[name].to_numpy(dtype=float) for name in ("mean", "low", "high"))
    is_above = (low[:, None] > high) & (mean[:, None] - mean > max(_TURN_SHARE * np.ptp(mean), _LEAST_TURN))
    for is_beyond in (is_above, is_above.T):
        if len(turns := np.flatnonzero(np.tril(is_beyond).any(axis=1) & np.triu(is_beyond).any(axis=1))):
            return float(points["dose"].iloc[turns[0]])
    return None


def _fit_tempo(rows: pd.DataFrame) -> tuple[Curve, dict[str, Any]]:
    """Return the curve, and the columns of `dose_response` that say how it was fitted."""
    design, dose, tempo = Design.of(rows), rows["dose"].to_numpy(), rows["value"].to_numpy()
    level, is_scaled = np.unique(dose, return_inverse=True)[1], False
    for block in (crossed(design.run, design.clutch), design.run):
        # Each block's own pace is taken out, where its controls show it.
        if design.on_both_sides(block).all():
            usual = means_by(block[~design.is_treated], tempo[~design.is_treated])[0]
            tempo, is_scaled = tempo * usual.mean() / usual[crossed(block)], len(usual) > 1
            break
    units = {"well": design.well, "embryo": np.arange(len(rows))}
    if apart := _without_controls(rows):
        units = {apart: getattr(design, apart)}
        if len(np.unique(crossed(units[apart], level))) > len(np.unique(units[apart])):
            raise TooLittleDataError(f"Dose is confounded with {apart}. Give each {apart} controls of its own.")
    for unit, group in units.items():
        means, first = means_by(crossed(group, level), tempo)
        if len(means) >= N_TEMPO_PARAMETERS + (_MIN_DF if unit == "well" else 1):
            n_sharing = len(rows) / len(np.unique(crossed(design.well, level))) - 1 if unit == "embryo" else 0
            curve = fit_tempos(dose[first], means, n_sharing * WELL_SD_TEMPO**2)
            columns = {"scaled_by_controls": is_scaled, "assumed_well_sd": WELL_SD_TEMPO if n_sharing else None}
            return curve, columns | {"unit": unit if len(means) < len(rows) else "embryo"}
    raise TooLittleDataError(f"It needs {N_TEMPO_PARAMETERS + 1} replicates ({unit}) with a tempo. Add doses.")


def _fit_share(rows: pd.DataFrame) -> tuple[Curve, dict[str, Any]]:
    design, dose = Design.of(rows), rows["dose"].to_numpy()
    level = np.unique(dose, return_inverse=True)[1]
    group = crossed(design.well, level)
    if not (by_well := np.bincount(group).mean() >= _MIN_WELL):
        group = crossed(design.run, design.clutch, level)
    shares, first = means_by(group, rows["value"].to_numpy())
    n = np.bincount(group).astype(float)
    return fit_shares(dose[first], shares * n, n), {"unit": "well" if by_well else "embryo"}


def _over_replicates(
    rows: pd.DataFrame, curve: Curve, fit: Callable[[pd.DataFrame], tuple[Curve, dict[str, Any]]]
) -> tuple[float, float, str | None]:
    """The interval, widened by leaving out each clutch or run in turn, if the series was repeated in several."""
    for unit, name in reversed(_REPLICATES.items()):
        group = rows[name].factorize(use_na_sentinel=False)[0]
        n_doses = rows["dose"].where(rows["dose"] > 0).groupby(group).nunique()
        if (n := len(n_doses)) > 1 and (n_doses > 1).sum() > 1:
            try:
                ln_ec50 = np.log([fit(rows[group != own])[0].ec50 for own in range(n)])
            except TooLittleDataError:
                continue
            factor = np.exp(min(stats.t.isf(ALPHA / 2, n - 1) * np.sqrt((n - 1) * ln_ec50.var()), 700))
            return min(curve.low, curve.ec50 / factor), max(curve.high, curve.ec50 * factor), unit
    return curve.low, curve.high, None
