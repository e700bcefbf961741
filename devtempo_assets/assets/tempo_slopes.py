"""Fit a line through each embryo's stages."""

from functools import partial
from typing import Any

import pandas as pd

from devtempo_assets.assets.cohorts import group_of
from devtempo_assets.assets.contradictions import withhold_contradicted
from devtempo_assets.assets.duplicates import duplicates, get_duplicates
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.finders import finder
from devtempo_assets.assets.model_embeddings import model_embeddings, staged_cohorts
from devtempo_assets.assets.models import models
from devtempo_assets.assets.point_clouds import point_clouds
from devtempo_assets.assets.reuse import FIELD_INPUTS, unchanged_rows
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task, Verdict
from devtempo_assets.assets.trajectories import BEYOND, trajectories
from devtempo_assets.storage.home import digest
from devtempo_assets.storage.ledger import Part
from devtempo_assets.tables import TEMPO_SLOPES, TRAJECTORIES
from devtempo_models.analysis.frame_quality import DEAD, FAULTS, STRUCK
from devtempo_models.analysis.profiles import compute_unit_h
from devtempo_models.analysis.tempo import MIN_SPAN_H, anchored_slope, fit_start_stage_hpf, fit_tempo
from devtempo_models.errors import TooLittleDataError
from devtempo_models.staging.limits import BEGINS_NO_CLIP, MIN_POINTS_SPAN_H

_A_STILL = (
    "It is a single picture, which can have a stage (see `trajectories`) but no tempo. "
    "If the pictures are frames of a time-lapse, number them, or describe their names with `file_pattern`."
)
_TOO_SHORT = (
    "It has too few frames, or too short a span, for a tempo, so its frames were staged as stills "
    "(see `trajectories`). Record at least 8 frames over {}, or check that `frame_interval_min` is in minutes."
)


def plan(scope: Scope) -> list[Task]:
    shared_inputs = [scope.output(embryos).version, get_duplicates(scope, "study"), get_duplicates(scope, "reference")]
    parts = {part.key: part for part in scope.output(trajectories).parts if part.files}
    return [
        Task(part.key, [part.files, part.facts, shared_inputs], partial(_fit_all, scope, part, champion))
        for cohort, champion in staged_cohorts(scope)
        if (part := parts.get(repr(group_of(cohort))))
    ]


def _fit_all(scope: Scope, part: Part, champion: dict[str, Any], advance: Advance) -> Result:
    """A line owes nothing to the start age, so correcting that changes only the columns that use it."""
    inputs = {field: digest(tempo_slopes.code_version, own) for field, own in part.facts.get(FIELD_INPUTS, {}).items()}
    kept, _ = unchanged_rows(scope, tempo_slopes, inputs)
    frames = scope.ledger.read(TRAJECTORIES, [part])
    by_embryo = frames[~frames["embryo_id"].isin(kept["embryo_id"])].groupby("embryo_id")
    is_points = finder(scope) is point_clouds
    unit_h = compute_unit_h(champion["last_age_hpf"] - champion["first_age_hpf"])
    fitted = pd.DataFrame([_row(own, is_points, unit_h) for _, own in by_embryo])
    rows = pd.concat([kept, fitted], ignore_index=True)
    ages = _against_age(frames[frames["in_range"] & frames["embryo_id"].isin(rows.dropna(subset="tempo")["embryo_id"])])
    rows = rows.drop(columns=["mean_lag_h", "m_anchor"]).join(ages, on="embryo_id")
    rows["delay_h"] = rows.pop("start_age_hpf") - rows["start_stage_hpf"]
    rows, problems, withheld_fields = withhold_contradicted(scope, rows, frames, champion, unit_h)
    # Their stored rows lack values that a corrected sheet restores, and so cannot be reused.
    reusable = {field: fingerprint for field, fingerprint in inputs.items() if field not in withheld_fields}
    return Result({TEMPO_SLOPES: rows}, {FIELD_INPUTS: reusable}, problems)


def _against_age(used: pd.DataFrame) -> pd.DataFrame:
    """By embryo_id. With no start age, all are NaN."""
    columns = [used[name].to_numpy() for name in ("elapsed_h", "age_hpf", "stage_hpf")]
    rows = {}
    for embryo_id, own in used.groupby("embryo_id").indices.items():
        elapsed_h, age_hpf, stage_hpf = (column[own] for column in columns)
        start_age_hpf = age_hpf[0] - elapsed_h[0]
        m_anchor = anchored_slope(age_hpf=age_hpf, stage_hpf=stage_hpf, start_age_hpf=start_age_hpf)
        rows[embryo_id] = (start_age_hpf, (age_hpf - stage_hpf).mean(), m_anchor)
    names = ["start_age_hpf", "mean_lag_h", "m_anchor"]
    return pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), dtype=str), columns=names, dtype=float)


def _row(frames: pd.DataFrame, is_points: bool, unit_h: float) -> dict[str, Any]:
    first, used = frames.iloc[0], frames[frames["in_range"]]
    row = {name: first[name] for name in ("experiment", "embryo_id", "model_version", "in_sample")}
    row["n_frames"] = len(used)
    try:
        fit = fit_tempo(
            elapsed_h=used["elapsed_h"].to_numpy(),
            stage_hpf=used["stage_unsmoothed_hpf"].to_numpy(),
            weight=used["weight"].to_numpy(),
            sd_h=used["stage_sd_h"].to_numpy(),
            least_span_h=MIN_POINTS_SPAN_H if is_points else MIN_SPAN_H,
        )
    except TooLittleDataError as error:
        return {**row, "withheld_reason": _withheld_reason(frames, error.reason, is_points)}
    try:
        row["start_stage_hpf"] = fit_start_stage_hpf(
            elapsed_h=used["elapsed_h"].to_numpy(),
            stage_hpf=used["stage_hpf"].to_numpy(),
            unsmoothed_hpf=used["stage_unsmoothed_hpf"].to_numpy(),
            weight=used["weight"].to_numpy(),
            unit_h=unit_h,
        )
    except TooLittleDataError as error:
        row["delay_withheld_reason"] = error.reason
    return row | vars(fit)


def _withheld_reason(frames: pd.DataFrame, too_few: str, is_points: bool) -> str:
    reasons = frames["unstaged_reason"].dropna()
    if (reasons == STRUCK).sum() > len(frames) / 2:
        return "Most of its frames are excluded, and the rest give no tempo."
    dead = frames[frames["unstaged_reason"] == DEAD]
    if len(dead):
        return f"It died at {dead['elapsed_h'].iloc[0]:.1f} h, and showed too little normal development before that."
    faults = reasons[reasons.isin(FAULTS)]
    if len(faults) > len(frames) / 2:
        return f"Most of its frames are unusable. The commonest fault: {faults.mode()[0]}"
    if frames["as_still"].any():
        return (
            _A_STILL if len(frames) == 1 else _TOO_SHORT.format("half of the reference's span" if is_points else "6 h")
        )
    return str(next((reason for reason in reasons if reason not in (BEYOND, BEGINS_NO_CLIP, STRUCK, *FAULTS)), too_few))


def most_embryos_have_a_tempo(scope: Scope) -> Verdict:
    """Tempo is withheld for at most half of the embryos."""
    tempos = scope.read(tempo_slopes)["tempo"]
    return Verdict(bool(tempos.count() >= len(tempos) / 2), f"{tempos.count()} of {len(tempos)} have a tempo.")


def reference_runs_at_tempo_one(scope: Scope) -> Verdict:
    """A reference run's median tempo is within 10% of 1. Otherwise it differs from the champion's reference."""
    rows = scope.read(tempo_slopes).merge(scope.read(embryos, ["embryo_id", "reference", "excluded"]), on="embryo_id")
    tempos = rows.loc[rows["reference"].astype(bool) & ~rows["excluded"], "tempo"].dropna()
    if tempos.empty:
        return Verdict(True, "Not a staged reference run.")
    return Verdict(bool(abs(tempos.median() - 1) <= 0.1), f"Median tempo {tempos.median():.3f}.")


def metadata(scope: Scope) -> dict[str, str | float]:
    tempos = scope.read(tempo_slopes)["tempo"]
    return {"median_tempo": round(float(tempos.median()), 3), "withheld": int(tempos.isna().sum())}


tempo_slopes: Step = Step(
    TEMPO_SLOPES,
    code_version="4",
    plans=(plan,),
    after=(embryos, duplicates, models, model_embeddings, trajectories),
    checks=(most_embryos_have_a_tempo, reference_runs_at_tempo_one),
    metadata=metadata,
)
