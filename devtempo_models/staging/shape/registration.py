"""Put a reference's embryos on one clock. Recordings of nuclei seldom begin at the same stage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from devtempo_models.analysis.tempo import huber_line
from devtempo_models.arrays import FloatArray
from devtempo_models.clouds.descriptors import COUNT
from devtempo_models.staging.interface import ReferenceEmbryo
from devtempo_models.staging.limits import MAX_STRAY
from devtempo_models.staging.shape.alignment import align
from devtempo_models.staging.shape.evidence import weigh
from devtempo_models.staging.shape.template import examples_of, fit_template

_COPIES = 800
# As shares of the reference's span: the least scatter of embryos, and that which is taken for a lone one.
_LEAST_SD, _LONE_SD = 0.01, 0.02


@dataclass(frozen=True)
class Registration:
    # By embryo id: its clock, shifted and stretched to fit the others. On average they keep their ages and pace.
    age_hpf: dict[str, FloatArray]
    # How far an embryo's stages stray from its clock, once its own start is allowed for.
    sd_h: float
    # Those that do not keep pace with most.
    strangers: frozenset[str] = frozenset()


def register(reference: Sequence[ReferenceEmbryo], seed: int) -> Registration:
    """An embryo that shares too little with the others, or does not follow them, keeps its own clock."""
    ages_hpf = {embryo.embryo_id: embryo.age_hpf for embryo in reference}
    pivot = _most_typical(reference)
    first, last = pivot.age_hpf[[0, -1]]
    if len(reference) == 1:
        return Registration(ages_hpf, _LONE_SD * (last - first))
    template = fit_template([examples_of(pivot, _COPIES, seed)], (first, last))
    paths = {}
    for embryo in reference:
        stage_hpf = align(weigh(template, embryo.pictures.features), embryo.age_hpf - embryo.age_hpf[0]).stage_hpf
        inside = (stage_hpf > first) & (stage_hpf < last)
        if embryo is pivot:
            paths[embryo.embryo_id] = embryo.age_hpf, embryo.age_hpf
        elif inside.sum() > 5 and np.ptp(embryo.age_hpf[inside]) > (last - first) / 4:
            paths[embryo.embryo_id] = embryo.age_hpf[inside], stage_hpf[inside]
    lines = {i: huber_line(*path, np.ones(len(path[0]))) for i, path in paths.items()}
    usual = max(np.median([slope for slope, _ in lines.values()]), 1e-3)
    strays_h = {i: np.std(stage_hpf / usual - age_hpf) for i, (age_hpf, stage_hpf) in paths.items()}
    strangers = {i for i in paths if strays_h[i] > MAX_STRAY * np.ptp(paths[i][0])}
    if 2 * len(strangers) >= len(paths):
        return Registration(ages_hpf, float(np.mean(list(strays_h.values()))))
    lines = {i: line for i, line in lines.items() if i not in strangers}
    scatter_h = [strays_h[i] for i in lines]
    pace = np.exp(np.mean([np.log(slope) for slope, _ in lines.values()]))
    fitted = {i: (slope * ages_hpf[i] + intercept) / pace for i, (slope, intercept) in lines.items()}
    shift_h = np.mean([np.mean(ages_hpf[i] - own) for i, own in fitted.items()])
    sd_h = np.linalg.norm(scatter_h) / np.sqrt(len(lines) - 1) if len(lines) > 1 else _LONE_SD * (last - first)
    ages_hpf |= {i: own + shift_h for i, own in fitted.items()}
    return Registration(ages_hpf, float(max(sd_h, _LEAST_SD * (last - first))), frozenset(strangers))


def _most_typical(reference: Sequence[ReferenceEmbryo]) -> ReferenceEmbryo:
    """Of the half that divides most, the one whose first, middle and last counts lie nearest to the usual ones."""
    longer = sorted(reference, key=lambda embryo: -np.ptp(embryo.pictures.features[:, COUNT]))[
        : (len(reference) + 1) // 2
    ]
    counts = np.array([np.quantile(embryo.pictures.features[:, COUNT], [0.05, 0.5, 0.95]) for embryo in longer])
    return longer[int(np.abs(counts - np.median(counts, axis=0)).sum(axis=1).argmin())]
