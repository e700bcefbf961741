"""The paper's errors, from every clip's own prediction. Nothing is smoothed or withheld."""

from collections.abc import Sequence

import numpy as np

from devtempo_models.arrays import FloatArray
from devtempo_models.errors import TooLittleDataError
from devtempo_models.staging.etf.clips import ClipShape
from devtempo_models.staging.etf.predictor import Predictor
from devtempo_models.staging.interface import ReferenceEmbryo

PAIRED_FACTORS = (0.6, 0.8, 1.25, 1.5)
_MIN_CLIPS = 3


def clip_errors(
    predictor: Predictor,
    embryos: Sequence[ReferenceEmbryo],
    span_hpf: tuple[float, float],
    clip: ClipShape | None = None,
) -> dict[str, float]:
    """For the clips that begin within these ages. `clip` replaces the shape that the network learned."""
    clip, true, predicted, paired = clip or predictor.clip, [], [], []
    for embryo in embryos:
        if len(clips := clip.rows_between(embryo.age_hpf, *span_hpf)) >= _MIN_CLIPS:
            tokens = predictor.tokens_of(embryo.pictures)
            true.append(embryo.age_hpf[clips[:, 0]])
            predicted.append(predictor.ages_hpf(tokens, clips))
            tempo = np.polyfit(true[-1], predicted[-1], 1)[0]
            paired += [_retimed(predictor, clip, embryo, tokens, span_hpf, own) / tempo - 1 for own in PAIRED_FACTORS]
    if not true:
        raise TooLittleDataError(
            f"no held-out embryo has {_MIN_CLIPS} clips of {clip.span_h:.1f} h that begin between {span_hpf[0]:.1f} "
            f"and {span_hpf[1]:.1f} hpf. Add reference embryos, or longer ones."
        )
    age_hpf, stage_hpf = np.concatenate(true), np.concatenate(predicted)
    error_h = stage_hpf - age_hpf
    return {
        "n_embryos": len(true),
        "mae_h": float(np.abs(error_h).mean()),
        "rmse_h": float(np.sqrt(np.mean(error_h**2))),
        "r_squared": float(1 - np.mean(error_h**2) / age_hpf.var()),
        "origin_slope": float(age_hpf @ stage_hpf / (age_hpf @ age_hpf)),
        "paired_tempo_error": float(np.nanmean(np.abs(paired))),
        "mean_age_mae_h": float(np.abs(age_hpf - age_hpf.mean()).mean()),
    }


def _retimed(
    predictor: Predictor,
    clip: ClipShape,
    embryo: ReferenceEmbryo,
    tokens: FloatArray,
    span_hpf: tuple[float, float],
    factor: float,
) -> float:
    """Tempo over `factor`, had the embryo developed so many times as fast during a recording of the same length.

    The clock is stretched instead of frames being repeated, which would give the answer away.
    """
    age_hpf = embryo.age_hpf
    kept = np.searchsorted(age_hpf, age_hpf[0] + factor * np.ptp(age_hpf), "right")
    clips = clip.rows_between(age_hpf[:kept] / factor, span_hpf[0] / factor, span_hpf[1] / factor)
    if len(clips) < _MIN_CLIPS:
        return np.nan
    return float(np.polyfit(age_hpf[clips[:, 0]], predictor.ages_hpf(tokens, clips), 1)[0])
