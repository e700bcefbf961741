"""Fit any method to the normal embryos of a reference, and judge it on embryos that it left out."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from devtempo_models.analysis.batches import Course
from devtempo_models.analysis.deviation import LEAST_LIMITS, calibrated_limits, deviations
from devtempo_models.arrays import FloatArray
from devtempo_models.errors import TooLittleDataError
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.interface import ReferenceEmbryo, Staging, StagingMethod
from devtempo_models.staging.limits import MAX_STRAY, covered_ages_hpf
from devtempo_models.staging.run_agreement import require_consistent_runs
from devtempo_models.staging.trained import TrainedModel

HELD_OUT_SHARE = 0.2
_MIN_TO_JUDGE = 3


@dataclass(frozen=True)
class HeldOut:
    """How reference embryos were staged by the fits that left them out."""

    metrics: dict[str, float]
    # Like `metrics`: n_held_out and, if there are any, holdout_mae_h, holdout_rmse_h and mean_error_h.
    by_run: dict[str, dict[str, float]]
    # The embryos that were abnormal, or followed no other.
    left_out: list[str]


@dataclass(frozen=True)
class _Judged:
    model: TrainedModel
    # Of the embryos that were held out and could be staged.
    errors_h: dict[str, FloatArray]
    # Each embryo's highest deviation from its run, by route.
    peaks: dict[str, FloatArray]


def train(
    method: StagingMethod, reference: Sequence[ReferenceEmbryo], workshop: Workshop, seen: Collection[str] = ()
) -> tuple[TrainedModel, HeldOut]:
    """A method that can hold out every embryo also drops those that are abnormal or follow none of the others.

    `seen` are the embryos that a network has learned from already, in the model that it goes on from.
    """
    judged = _judge(_fit(method, reference, workshop, seen), reference)
    # After the first fit, whose re-imaged copies it reuses. A network cannot afford another fit.
    if method.budget.n_folds > 1:
        require_consistent_runs(method, reference, workshop)
    normal = list(reference)
    if len(reference) >= _MIN_TO_JUDGE and len(judged.model.fits) > 1:
        if not judged.errors_h:
            raise TooLittleDataError(
                f"the {len(reference)} reference embryos do not develop alike, so no model was made. "
                "Check their start ages and that their frames are in order."
            )
        kept = [e for e in reference if e.embryo_id in judged.errors_h and _is_normal(e, judged, method.modality)]
        # An unfertilised egg or a bubble would drag the mean away from every real embryo.
        if len(reference) / 2 < len(kept) < len(reference):
            normal = kept
            judged = _judge(_fit(method, normal, workshop), normal)
    errors_h = judged.errors_h
    by_run = {
        run: _summary([errors_h[e.embryo_id] for e in reference if e.run == run and e.embryo_id in errors_h])
        for run in sorted({embryo.run for embryo in reference})
    }
    model = replace(judged.model, limits=calibrated_limits(np.array(list(judged.peaks.values())).T))
    left_out = sorted({embryo.embryo_id for embryo in reference} - {embryo.embryo_id for embryo in normal})
    return model, HeldOut({"n_embryos": len(model.fit_of), **_summary(list(errors_h.values()))}, by_run, left_out)


def _is_normal(embryo: ReferenceEmbryo, judged: _Judged, modality: str) -> bool:
    """Deviations compare embryos of one age, and recordings of points seldom begin at one."""
    if embryo.is_vouched_for:
        return True
    if modality == "points":
        return bool(np.std(judged.errors_h[embryo.embryo_id]) <= MAX_STRAY * np.ptp(embryo.age_hpf))
    return not any(judged.peaks[embryo.embryo_id] > LEAST_LIMITS)


def _summary(errors_h: Sequence[FloatArray]) -> dict[str, float]:
    if not errors_h:
        return {"n_held_out": 0}
    pooled = np.concatenate(errors_h)
    return {
        "n_held_out": len(errors_h),
        "holdout_mae_h": float(np.abs(pooled).mean()),
        "holdout_rmse_h": float(np.sqrt(np.mean(pooled**2))),
        "mean_error_h": float(pooled.mean()),
    }


def staged(model: TrainedModel, embryo: ReferenceEmbryo) -> tuple[FloatArray, Staging]:
    """Its embeddings and stages."""
    embeddings = model.embed(embryo.pictures)[0]
    return embeddings, model.stage(embryo.embryo_id, embryo.age_hpf - embryo.age_hpf[0], embeddings)


def _fit(
    method: StagingMethod, reference: Sequence[ReferenceEmbryo], workshop: Workshop, seen: Collection[str] = ()
) -> TrainedModel:
    ids = sorted(embryo.embryo_id for embryo in reference)
    n_folds = min(len(ids), method.budget.n_folds)
    if not n_folds:
        return TrainedModel(method.fit(reference, [()], workshop), {})
    try:
        if n_folds > 1:
            fit_of = {embryo_id: 1 + index % n_folds for index, embryo_id in enumerate(ids)}
            training_sets = [{i for i in ids if fit_of[i] != fit} for fit in range(n_folds + 1)]
            return TrainedModel(method.fit(reference, training_sets, workshop), fit_of)
        if len(ids) > 1 and (fresh := [i for i in ids if i not in seen]):
            # The split owes nothing to the seed, so versions of one reference hold out the same embryos.
            count = max(round(HELD_OUT_SHARE * len(ids)), 1)
            held_out = {fresh[int((number + 0.5) * len(fresh) / count)] for number in range(count)}
            learned = [i for i in ids if i not in held_out]
            covered_ages_hpf(
                [embryo.age_hpf for embryo in reference if embryo.embryo_id in learned], method.budget.least_span_h
            )
            ids = learned
    except TooLittleDataError:
        pass  # Without its one long-lived embryo the reference is too short: nothing can be held out.
    return TrainedModel(method.fit(reference, [ids], workshop), dict.fromkeys([*seen, *ids], 0))


def _judge(model: TrainedModel, reference: Sequence[ReferenceEmbryo]) -> _Judged:
    errors_h: dict[str, FloatArray] = {}
    runs = defaultdict[str, list[Course]](list)
    for embryo in reference:
        embeddings, staging = staged(model, embryo)
        measured_hpf = np.where(staging.in_range, staging.stage_hpf, np.nan)
        runs[embryo.run].append(model.course(embryo.embryo_id, embryo.age_hpf, embeddings, measured_hpf))
        error_h = staging.stage_hpf - embryo.age_hpf
        if np.isfinite(error_h).any() and not model.in_sample(embryo.embryo_id):
            errors_h[embryo.embryo_id] = error_h[np.isfinite(error_h)]
    batches = [deviations(courses, model.anchors.unit_h) for courses in runs.values()]
    peaks = {i: own for batch in batches for i, own in zip(batch.embryo_ids, batch.peaks.T, strict=True)}
    return _Judged(model, errors_h, peaks)
