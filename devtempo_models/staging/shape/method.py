"""The `shape` method behind the staging interface."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import Field

from devtempo_models.arrays import FloatArray
from devtempo_models.clouds import descriptors
from devtempo_models.clouds.descriptors import COUNT, MIN_SHAPED, PAIRS, SHAPE
from devtempo_models.learning.recipes import Recipe
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.interface import Budget, ReferenceEmbryo
from devtempo_models.staging.limits import MIN_POINTS_SPAN_H, covered_ages_hpf
from devtempo_models.staging.shape.model import ShapeModel
from devtempo_models.staging.shape.registration import register
from devtempo_models.staging.shape.template import examples_of, fit_template

_BUDGET = Budget(n_folds=8, n_embryos=64, n_frames=32_000, least_span_h=MIN_POINTS_SPAN_H)


class ShapeRecipe(Recipe, frozen=True):
    copies: int = Field(default=2000, ge=100, le=100_000)


PRESETS = {"default": ShapeRecipe()}


@dataclass(frozen=True)
class ShapeMethod:
    recipe: ShapeRecipe
    name: str = "shape"
    modality: str = "points"
    embedder: str = descriptors.EMBEDDER
    budget: Budget = _BUDGET

    def fit(
        self, reference: Sequence[ReferenceEmbryo], training_sets: Sequence[Collection[str]], workshop: Workshop
    ) -> list[ShapeModel]:
        covered_ages_hpf([embryo.age_hpf for embryo in reference], MIN_POINTS_SPAN_H)
        registration, count = register(reference, self.recipe.seed), self.recipe.copies // len(reference)
        examples = {
            e.embryo_id: examples_of(replace(e, age_hpf=registration.age_hpf[e.embryo_id]), count, self.recipe.seed + n)
            for n, e in enumerate(reference)
        }
        values = np.concatenate([embryo.values for embryo in examples.values()], dtype=np.float64)
        shaped = values[values[:, COUNT] >= min(np.log(2 * MIN_SHAPED), np.median(values[:, COUNT]))]
        # The analyses compare embeddings by their cosine, in which the count then weighs as much as all of the shape.
        scale = (shaped.std(axis=0) + 0.01) * np.sqrt(SHAPE.stop)
        scale[COUNT], scale[PAIRS] = values[:, COUNT].std() + 0.01, 100
        models, normal = [], examples.keys() - registration.strangers
        whole_hpf = covered_ages_hpf([examples[i].age_hpf for i in normal], MIN_POINTS_SPAN_H)
        for ids in training_sets:
            own = [examples[i] for i in sorted(normal & set(ids) or ids)]
            template = fit_template(own, _span_hpf([embryo.age_hpf for embryo in own], whole_hpf))
            models.append(ShapeModel(template, shaped.mean(axis=0), scale, np.array([registration.sd_h])))
        return models

    def aligners(
        self, targets: Sequence[ReferenceEmbryo], others: Sequence[ReferenceEmbryo], workshop: Workshop
    ) -> list[ShapeModel]:
        return [self.fit([embryo], [[embryo.embryo_id]], workshop)[0] for embryo in targets]

    def load(self, path: Path) -> ShapeModel:
        return ShapeModel.load(path)


def _span_hpf(ages_hpf: Sequence[FloatArray], whole_hpf: tuple[float, float]) -> tuple[float, float]:
    """A fit that leaves an embryo out must stage it, so it keeps those of the reference's ages that it has seen."""
    grid = np.linspace(*whole_hpf, 200)
    seen = np.flatnonzero(np.any([(grid >= own[0] - 1e-9) & (grid <= own[-1] + 1e-9) for own in ages_hpf], axis=0))
    if len(seen) > len(grid) / 2 and len(seen) == np.ptp(seen) + 1:
        return grid[seen[0]], grid[seen[-1]]
    return covered_ages_hpf(ages_hpf, MIN_POINTS_SPAN_H)
