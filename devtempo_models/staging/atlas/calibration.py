"""Scale an atlas's standard errors so that 95% of held-out stages lie within 1.96 of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from devtempo_models.arrays import FloatArray, IntArray
from devtempo_models.staging.atlas.alignment import align
from devtempo_models.staging.atlas.atlas import Atlas
from devtempo_models.staging.atlas.projection import Examples
from devtempo_models.staging.atlas.uncertainty import still_sd_h

# Held-out real embryos need factors near 1. Where nothing can be held out, these stand in.
FALLBACK_FACTORS = (3.0, 3.0)
_MAX_ALIGNED = 16


def calibrated(atlas: Atlas, unseen: Sequence[Examples]) -> Atlas:
    """`unseen` holds the reference's points, each from a regression that left its embryo out."""
    if not unseen:
        return replace(atlas, sd_factors=np.array(FALLBACK_FACTORS))
    ages_hpf = np.concatenate([embryo.copy_age_hpf for embryo in unseen])
    covered = (ages_hpf >= atlas.age_hpf[0]) & (ages_hpf <= atlas.age_hpf[-1])
    distances = atlas.distances(np.concatenate([embryo.copy_values for embryo in unseen])[covered])
    rows = distances.argmin(axis=1)
    stills = (atlas.age_hpf[rows] - ages_hpf[covered]) / still_sd_h(atlas, distances, rows)
    whole, thirds = [], []
    for embryo in unseen[:: -(-len(unseen) // _MAX_ALIGNED)]:
        # A shorter recording tells its offset from its stage less well, so thirds set the size if they are worse.
        rows = np.arange(len(embryo.age_hpf))
        whole.append(_errors(atlas, embryo, rows))
        thirds += [_errors(atlas, embryo, part) for part in np.array_split(rows, 3)]
    series = np.fmax(_factor(np.concatenate(whole), len(unseen)), _factor(np.concatenate(thirds), len(unseen)))
    factors = [_factor(stills, len(unseen)), series]
    return replace(atlas, sd_factors=np.where(np.isfinite(factors), factors, FALLBACK_FACTORS))


def _errors(atlas: Atlas, embryo: Examples, rows: IntArray) -> FloatArray:
    staging = align(atlas, embryo.age_hpf[rows], embryo.values[rows])
    return np.asarray(((staging.stage_hpf - embryo.age_hpf[rows]) / staging.sd_h)[staging.in_range])


def _factor(errors: FloatArray, n_embryos: int) -> float:
    """Embryos lie nearer to a path that they helped to draw than others will, by a known ratio."""
    if errors.size == 0:
        return np.nan
    return float(np.quantile(np.abs(errors), 0.95) / 1.96 * np.sqrt((n_embryos + 1) / (n_embryos - 1)))
