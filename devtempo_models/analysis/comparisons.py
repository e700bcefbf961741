"""Every treated group of a study against its controls, in tempo and delay, as rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from devtempo_models.analysis.contrasts import (
    TEMPERATURE_CONFOUNDED,
    caveats,
    contrasts,
    is_confounded_by_temperature,
    tally,
)
from devtempo_models.analysis.effects import ALPHA, WELL_SD_DELAY_H, Design, Effect, difference, paper_interval
from devtempo_models.analysis.survival import log_rank_p

_MIN_UNSEEN = 3
_SAME_AGE_H = 0.5
NO_CONTROL = "Its study has no control that the same model staged. Set `control` in the plate map or the sheet."
_SEEN = (
    "The model learned from these embryos, and so gives them the reference's tempo whatever their own. "
    "Add embryos that are no reference, or promote an `atlas` model, which holds each one out."
)


@dataclass(frozen=True)
class Compared:
    key: dict[str, Any]
    row: dict[str, Any]
    periods: list[dict[str, Any]]
    # Those in the test of tempo, with their `block`.
    embryos: pd.DataFrame


def compare_study(embryos: pd.DataFrame, period_tempos: pd.DataFrame, notes: Sequence[str] = ()) -> list[Compared]:
    """Takes the columns of `embryos`, `tempo_slopes` and `readouts` with last_elapsed_h, and `period_tempos`."""
    by_period = period_tempos.pivot(index="embryo_id", columns=["start_hpf", "period"], values="tempo")
    found = [_compare(key, rows, by_period, list(notes)) for key, rows in contrasts(embryos)]
    rows, periods = [own.row for own in found], [row for own in found for row in own.periods]
    for family, prefix in ((rows, ""), (rows, "delay_"), (periods, "")):
        _adjust([row for row in family if row.get(f"{prefix}p_value") is not None], prefix)
    for row in rows:
        row["significant"] = row["p_adjusted"] <= ALPHA if "p_adjusted" in row else None
    return found


def _adjust(rows: Sequence[dict[str, Any]], prefix: str) -> None:
    if rows:
        from statsmodels.stats.multitest import multipletests

        adjusted = multipletests([row[f"{prefix}p_value"] for row in rows], method="holm")[1]
        for row, p_value in zip(rows, adjusted.tolist(), strict=True):
            row[f"{prefix}p_adjusted"] = p_value


def _compare(key: dict[str, Any], everyone: pd.DataFrame, by_period: pd.DataFrame, notes: list[str]) -> Compared:
    row = tally(everyone)
    if not everyone["control"].any():
        return Compared(key, row | {"withheld_reason": NO_CONTROL}, [], everyone[:0].assign(block=0))
    kept = everyone[~everyone["excluded"]]
    n_unseen = (kept["tempo"].notna() & ~kept["in_sample"]).groupby(kept["control"]).transform("sum")
    rows = kept[~kept["in_sample"] | (n_unseen < _MIN_UNSEEN)]
    design = Design.of(rows)
    tempo = difference(design, rows["tempo"].to_numpy(dtype=float))
    delay = difference(design, rows["delay_h"].to_numpy(dtype=float), WELL_SD_DELAY_H)
    used = rows[tempo.used].assign(block=tempo.block)
    for prefix, own in (("", used[~used["control"]]), ("control_", used[used["control"]])):
        row |= {f"{prefix}n_compared": len(own), f"{prefix}mean_tempo": own["tempo"].mean()}
        row[f"{prefix}sd_tempo"] = own["tempo"].std()
    row |= _columns(tempo) | {"p_within": tempo.p_within, "withheld_reason": tempo.withheld_reason}
    row |= {"assumed_well_sd": tempo.assumed_well_sd, "assumed_well_sd_delay_h": delay.assumed_well_sd}
    row |= {"n_in_sample_omitted": len(kept) - len(rows), "n_unpaired_omitted": rows["tempo"].count() - len(used)}
    row |= {"delta_delay_h": delay.delta, "delay_low_h": delay.low, "delay_high_h": delay.high}
    row |= {"delay_p_value": delay.p_value, "survival_p_value": log_rank_p(kept), **_as_in_the_paper(rows)}
    periods = _periods(design, by_period.reindex(rows["embryo_id"]))
    if used.groupby("control")["start_age_hpf"].mean().diff().abs().max() > _SAME_AGE_H:
        row |= dict.fromkeys(
            ("delta_delay_h", "delay_low_h", "delay_high_h", "delay_p_value", "assumed_well_sd_delay_h")
        )
        notes.append("The sides' start ages differ, so their delays are not of one moment, and are not compared.")
    if is_confounded := is_confounded_by_temperature(everyone):
        row["survival_p_value"] = None
    if is_confounded or used["in_sample"].any():
        reason = TEMPERATURE_CONFOUNDED if is_confounded else _SEEN
        row |= {"delay_p_value": None, "p_within": None, "withheld_reason": reason}
        for tested in (row, *periods):
            tested |= dict.fromkeys(tested.keys() & {"p_value", "excess_p_value"})
    notes += _notes(len(kept) - len(rows), rows, used, tempo) + caveats(everyone, row["unequal_loss"])
    return Compared(key, row | {"note": " ".join(notes) or None}, periods, used)


def _columns(effect: Effect) -> dict[str, Any]:
    interval = {"delta_tempo": effect.delta, "delta_low": effect.low, "delta_high": effect.high}
    return interval | {"p_value": effect.p_value, "unit": effect.unit, "n_units": effect.n_units}


def _as_in_the_paper(rows: pd.DataFrame) -> dict[str, float]:
    rows = rows.dropna(subset="m_anchor")
    treated, control = rows[~rows["control"]], rows[rows["control"]]
    if min(len(treated), len(control)) < 2:
        return {}
    low, high = paper_interval(treated["m_anchor"].to_numpy(), control["m_anchor"].to_numpy())
    # Moving both sides' anchors together could hardly change the difference.
    shift = (treated["m_anchor_later"] - treated["m_anchor"]).abs().mean()
    delta = treated["m_anchor"].mean() - control["m_anchor"].mean()
    return {"paper_delta": delta, "paper_low": low, "paper_high": high, "paper_anchor_shift": shift}


def _periods(design: Design, tempos: pd.DataFrame) -> list[dict[str, Any]]:
    """Takes a column of tempos for each period."""
    values, rows = tempos.to_numpy(dtype=float), []
    shared = [number for number, own in enumerate(values.T) if design.least_side(np.isfinite(own)) >= 2]
    for number in shared:
        row = _columns(difference(design, values[:, number]))
        row |= dict(zip(("start_hpf", "period"), tempos.columns[number], strict=True))
        if others := [own for own in shared if own != number]:
            excess = difference(design, values[:, number] - values[:, others].mean(axis=1))
            row |= {"excess_delta": excess.delta, "excess_p_value": excess.p_value}
        rows.append(row)
    return rows


def _notes(n_seen: int, rows: pd.DataFrame, used: pd.DataFrame, tempo: Effect) -> list[str]:
    notes = [f"{n_seen} embryos that the model learned from are left out."] if n_seen else []
    if n_apart := rows["tempo"].count() - len(used):
        notes.append(f"{n_apart} embryos are left out, whose run or clutch has none, or too few, of one side.")
    if tempo.p_value is not None and tempo.unit in ("clutch", "run") and tempo.n_units == 2:
        notes.append("Two replicates give a wide interval; a third would narrow it about threefold.")
    wells = used.assign(well=Design.of(used).well).groupby("control")["well"].agg(frozenset)
    if tempo.p_value is not None and tempo.unit == "embryo" and min(map(len, wells)) == 1 and wells.nunique() > 1:
        notes.append("One side is a single well. The interval allows for its imaging, but not for its fluid.")
    return notes
