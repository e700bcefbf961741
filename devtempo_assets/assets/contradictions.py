"""Withhold the values of `tempo_slopes` that rest on an impossible clock or start age, or on a copied recording."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from devtempo_assets.assets.duplicates import get_duplicates
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.sheets import abbreviate_names
from devtempo_assets.assets.step import Scope
from devtempo_assets.storage.ledger import Problem
from devtempo_models.analysis.plausibility import check_clock, check_start_age

_AGE_COLUMNS = ["delay_h", "mean_lag_h", "m_anchor"]
_FIT_COLUMNS = ["tempo", "tempo_low", "tempo_high", "residual_rmse_h", "start_stage_hpf", *_AGE_COLUMNS]
_IMPOSSIBLE_CLOCK = (
    "No embryo develops at the speed that these stages and a frame interval of {:g} min imply. Check that "
    "`frame_interval_min` is in minutes, here and in the reference, or check the files' timestamps."
)
_IMPOSSIBLE_AGE = (
    "The stage at the first frame is impossible at a start age of {:g} h, so no value that uses this age is given. "
    "Check that `start_age_hpf` is in hours since fertilization, here and in the reference."
)
_COPY = "It is a copy of a recording in {other}, which this {within} counts once. Remove the copy{alternative}."
_CONFLICTING_COPY = (
    "It has the same pixels as a recording in {other} but another `{conflict}`, so this {within} counts neither. "
    "Remove one{alternative}."
)


def withhold_contradicted(
    scope: Scope, rows: pd.DataFrame, frames: pd.DataFrame, champion: Mapping[str, Any], unit_h: float
) -> tuple[pd.DataFrame, list[Problem], set[str]]:
    """Return `rows` without those values, a problem for each cause, and the affected fields.

    `frames` are the rows of `trajectories` that `rows` were fitted to.
    """
    rows = rows.set_index("embryo_id")
    designs = scope.read(embryos).set_index("embryo_id").loc[rows.index]
    warming_c = (designs["temperature_c"].astype(float) - (champion["reference_temperature_c"] or np.nan)).fillna(0)
    clock_reasons = _check_clocks(frames, warming_c, unit_h)
    timed = rows.drop(index=list(clock_reasons)).dropna(subset="tempo")
    age_reasons = _check_start_ages(timed, frames, designs["start_age_hpf"].astype(float), warming_c, unit_h)
    copies, reference_copies = (
        {embryo_id: row for embryo_id, row in get_duplicates(scope, within).items() if embryo_id in rows.index}
        for within in ("study", "reference")
    )
    tempo_reasons = clock_reasons | {embryo_id: _describe_copy(row, "study") for embryo_id, row in copies.items()}
    rows.loc[list(age_reasons), _AGE_COLUMNS] = np.nan
    rows.loc[list(tempo_reasons), _FIT_COLUMNS] = np.nan
    for column, values in (
        ("delay_withheld_reason", age_reasons | dict.fromkeys(tempo_reasons)),
        ("withheld_reason", tempo_reasons),
        ("duplicate_of", {embryo_id: row["duplicate_of"] for embryo_id, row in copies.items()}),
    ):
        rows[column] = [values.get(str(embryo_id), stored) for embryo_id, stored in rows[column].items()]
    reasons = {embryo_id: _describe_copy(row, "reference") for embryo_id, row in reference_copies.items()}
    reasons |= age_reasons | tempo_reasons
    fields_by_reason = defaultdict(set)
    for embryo_id, reason in reasons.items():
        fields_by_reason[reason].add(str(designs.at[embryo_id, "field"]))
    problems = [
        Problem("", f"{abbreviate_names(sorted(names))}: {reason}") for reason, names in fields_by_reason.items()
    ]
    return rows.reset_index(), problems, set().union(*fields_by_reason.values())


def _check_clocks(frames: pd.DataFrame, warming_c: pd.Series[float], unit_h: float) -> dict[str, str]:
    """Return a reason by embryo_id for each impossible clock."""
    elapsed_h, stage_hpf = frames["elapsed_h"].to_numpy(), frames["stage_hpf"].to_numpy()
    verdicts, intervals_min = {}, {}
    for embryo_id, indices in frames.groupby("embryo_id").indices.items():
        if len(indices) > 1:
            staged = np.compress(np.isfinite(stage_hpf[indices]), indices)
            intervals_min[str(embryo_id)] = float(f"{60 * np.median(np.diff(elapsed_h[indices])):.3g}")
            verdicts[str(embryo_id)] = check_clock(
                elapsed_h=elapsed_h[staged],
                stage_hpf=stage_hpf[staged],
                unit_h=unit_h,
                warming_c=warming_c[str(embryo_id)],
            )
    return _explain_failures(verdicts, intervals_min, _IMPOSSIBLE_CLOCK)


def _check_start_ages(
    timed: pd.DataFrame,
    frames: pd.DataFrame,
    start_ages_hpf: pd.Series[float],
    warming_c: pd.Series[float],
    unit_h: float,
) -> dict[str, str]:
    """Return a reason by embryo_id for each impossible start age. `timed` are the rows that have a tempo."""
    # Where the first frames have no stage, the whole recording's line is precise enough for this test.
    means = frames[frames["in_range"]].groupby("embryo_id")[["elapsed_h", "stage_hpf"]].mean().reindex(timed.index)
    start_stages_hpf = timed["start_stage_hpf"].fillna(means["stage_hpf"] - timed["tempo"] * means["elapsed_h"])
    ages_hpf = {str(embryo_id): age_hpf for embryo_id, age_hpf in start_ages_hpf[timed.index].dropna().items()}
    verdicts = {
        embryo_id: check_start_age(
            start_age_hpf=age_hpf,
            start_stage_hpf=start_stages_hpf[embryo_id],
            tempo=timed["tempo"][embryo_id],
            unit_h=unit_h,
            warming_c=warming_c[embryo_id],
        )
        for embryo_id, age_hpf in ages_hpf.items()
    }
    return _explain_failures(verdicts, ages_hpf, _IMPOSSIBLE_AGE)


def _explain_failures(verdicts: Mapping[str, bool | None], typed: Mapping[str, float], message: str) -> dict[str, str]:
    """Return `message` for each embryo that fails, or whose `typed` value fails for most embryos that share it."""
    failures = pd.Series({key: None if passed is None else not passed for key, passed in verdicts.items()}, dtype=float)
    is_wrong = (failures == 1) | (failures.groupby(pd.Series(typed, dtype=float)).transform("mean") > 0.5)
    return {embryo_id: message.format(typed[embryo_id]) for embryo_id in failures.index[is_wrong]}


def _describe_copy(row: Mapping[str, Any], within: str) -> str:
    alternative = ", or give it another `study`" if within == "study" else ", or set `reference=false` on it"
    return (_CONFLICTING_COPY if row["conflict"] else _COPY).format(
        other=row["duplicate_of"].partition("_")[0], conflict=row["conflict"], within=within, alternative=alternative
    )
