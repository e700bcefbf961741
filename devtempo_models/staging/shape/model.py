"""A fitted `shape`."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.stats import spearmanr

from devtempo_models.analysis.batches import nearest_rows
from devtempo_models.analysis.profiles import Anchors
from devtempo_models.arrays import BoolArray, FloatArray, IntArray
from devtempo_models.clouds.descriptors import COUNT, SHAPE
from devtempo_models.staging import limits
from devtempo_models.staging.interface import Pictures, Staging
from devtempo_models.staging.shape.alignment import align
from devtempo_models.staging.shape.evidence import Evidence, weigh
from devtempo_models.staging.shape.template import OTHER, Template

# Other real embryos, thinned, lie up to about 1.2 from the template, halves beyond 2, and other species beyond 5.
MAX_DISTANCE = 1.6
# Frames may be staged this share of the span beyond the reference; they are then put at its end.
_SLACK = 0.025
_MIN_ORDER = 0.5
UNLIKE = (
    "Its clouds are unlike the reference's. Check `voxel_size_um`, and that it is one whole embryo of this species "
    "and these ages."
)


@dataclass(frozen=True)
class ShapeModel:
    template: Template
    # An embedding is the descriptors less this centre, over this scale.
    centre: FloatArray
    scale: FloatArray
    # A single value: how far normal embryos stray from their clocks.
    sd_h: FloatArray

    @property
    def anchors(self) -> Anchors:
        course = np.tile(self.centre, (len(self.template.age_hpf), 1))
        course[:, COUNT], course[:, SHAPE] = self.template.log_count, self.template.shape[OTHER]
        embeddings = ((course - self.centre) / self.scale)[:, None]
        return Anchors(self.template.age_hpf, embeddings, np.full((len(course), 1), ""))

    @property
    def n_parameters(self) -> int:
        return sum(getattr(self.template, own.name).size for own in fields(Template))

    def embed(self, pictures: Pictures) -> FloatArray:
        return np.asarray((pictures.features - self.centre) / self.scale)[None]

    def aligned_hpf(self, pictures: Pictures, elapsed_h: FloatArray) -> FloatArray:
        stage_hpf = align(weigh(self.template, pictures.features), elapsed_h).stage_hpf
        return np.asarray(stage_hpf.clip(*self.template.age_hpf[[0, -1]]))

    def stage(self, embryo_id: str, elapsed_h: FloatArray, embeddings: FloatArray) -> Staging:
        ages_hpf, unit_h = self.template.age_hpf, self.anchors.unit_h
        evidence = weigh(self.template, embeddings * self.scale + self.centre)
        path = align(evidence, elapsed_h)
        stage_hpf, rows = path.stage_hpf.clip(ages_hpf[0], ages_hpf[-1]), nearest_rows(ages_hpf, path.stage_hpf, np.inf)
        shown = np.abs(path.stage_hpf - stage_hpf) <= _SLACK * np.ptp(ages_hpf)
        if misfit := _misfit(evidence, elapsed_h, rows, shown, unit_h):
            return Staging.none(len(rows), misfit)
        are_stills = len(rows) < limits.MIN_FRAMES
        in_range = limits.within_reference(ages_hpf, unit_h, elapsed_h, rows) & (not are_stills)
        stage_hpf, sd_h = (np.where(shown, own, np.nan) for own in (stage_hpf, np.hypot(path.sd_h, self.sd_h[0])))
        weight = np.where(in_range, (self.sd_h[0] / sd_h) ** 2, 0)
        return Staging(stage_hpf, sd_h, stage_hpf, weight, in_range, as_stills=are_stills)

    def save(self, path: Path) -> None:
        arrays = {**vars(self.template), "centre": self.centre, "scale": self.scale, "sd_h": self.sd_h}
        save_file({name: np.ascontiguousarray(values) for name, values in arrays.items()}, path)

    @classmethod
    def load(cls, path: Path) -> ShapeModel:
        arrays = load_file(path)
        return cls(Template(**{own.name: arrays.pop(own.name) for own in fields(Template)}), **arrays)


def _misfit(evidence: Evidence, elapsed_h: FloatArray, rows: IntArray, shown: BoolArray, unit_h: float) -> str | None:
    """Why this path is no account of the frames; None if it is."""
    ages_hpf, own_hpf, is_series = evidence.template.age_hpf, evidence.own_hpf, len(rows) >= limits.MIN_FRAMES
    if is_series and np.std(own_hpf) > unit_h and limits.is_disordered(own_hpf[:, None]):
        return limits.DISORDERED
    distance = evidence.distance[np.arange(len(rows)), rows]
    if len(known := distance[np.isfinite(distance) & shown]) and np.median(known) > MAX_DISTANCE:
        return UNLIKE
    develops = shown.any() and np.ptp(ages_hpf[rows[shown]]) >= unit_h and np.ptp(own_hpf[shown]) > 0
    if develops and spearmanr(own_hpf[shown], elapsed_h[shown]).statistic >= _MIN_ORDER:
        return None
    return limits.too_little_development(ages_hpf) if is_series or not shown.any() else None
