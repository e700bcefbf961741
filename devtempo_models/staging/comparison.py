"""Several models on the same unseen embryos, and the same frames of them."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from devtempo_models.arrays import FloatArray
from devtempo_models.staging.interface import Budget, ReferenceEmbryo
from devtempo_models.staging.trained import TrainedModel
from devtempo_models.staging.training import staged

BUDGET = Budget(n_folds=0, n_embryos=16, n_frames=2400)


def compare_models(models: Sequence[TrainedModel], unseen: Sequence[ReferenceEmbryo]) -> list[dict[str, float | None]]:
    """One row for each model. Differences are from the first."""
    # Indexed [model, smoothed or not, frame].
    errors_h = [np.stack([_stages_hpf(model, embryo) for model in models]) - embryo.age_hpf for embryo in unseen]
    n_withheld = np.sum([np.isnan(own[:, 0]).all(axis=1) for own in errors_h], axis=0)
    shared = [own[:, :, staged] for own in errors_h if (staged := np.isfinite(own).all(axis=(0, 1))).any()]
    rows: list[dict[str, float | None]] = [{"n_embryos": len(shared), "n_withheld": int(n)} for n in n_withheld]
    if not shared:
        return rows
    by_embryo_h = np.array([np.abs(own[:, 0]).mean(axis=1) for own in shared])
    for number, (row, (error_h, best_match_error_h)) in enumerate(
        zip(rows, np.concatenate(shared, axis=2), strict=True)
    ):
        gaps_h = by_embryo_h[:, number] - by_embryo_h[:, 0]
        margin_h = stats.t.ppf(0.975, len(gaps_h) - 1) * stats.sem(gaps_h) if number and len(gaps_h) > 1 else None
        row |= {
            "mae_h": float(by_embryo_h[:, number].mean()),
            "mean_error_h": float(error_h.mean()),
            "best_match_mae_h": float(np.abs(best_match_error_h).mean()),
            "mae_gap_h": float(gaps_h.mean()) if number else None,
            "gap_margin_h": None if margin_h is None else float(margin_h),
        }
    return rows


def _stages_hpf(model: TrainedModel, embryo: ReferenceEmbryo) -> FloatArray:
    embeddings, staging = staged(model, embryo)
    best = model.anchors.profiles(embeddings, embryo.embryo_id)[0].argmax(axis=1)
    return np.stack([staging.stage_hpf, model.anchors.age_hpf[best]])
