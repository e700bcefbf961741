"""The `foldingnet` method behind the staging interface. PyTorch is imported only once a network is needed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.foldingnet.recipe import FoldingRecipe
from devtempo_models.staging.interface import Budget, ReferenceEmbryo
from devtempo_models.staging.limits import MIN_POINTS_SPAN_H
from devtempo_models.staging.shape.registration import register

if TYPE_CHECKING:
    from devtempo_models.staging.foldingnet.model import FoldingModel, Timer

_BUDGET = Budget(n_folds=1, n_embryos=24, n_frames=4800, least_span_h=MIN_POINTS_SPAN_H)


@dataclass(frozen=True)
class FoldingMethod:
    recipe: FoldingRecipe
    name: str = "foldingnet"
    modality: str = "points"
    embedder: str = "foldingnet/1"
    budget: Budget = _BUDGET

    def fit(
        self, reference: Sequence[ReferenceEmbryo], training_sets: Sequence[Collection[str]], workshop: Workshop
    ) -> list[FoldingModel]:
        from devtempo_models.staging.foldingnet.model import FoldingModel

        ages_hpf = register(reference, self.recipe.seed).age_hpf
        registered = [replace(embryo, age_hpf=ages_hpf[embryo.embryo_id]) for embryo in reference]
        return [FoldingModel.fit(self.recipe, registered, ids, workshop) for ids in training_sets]

    def aligners(
        self, targets: Sequence[ReferenceEmbryo], others: Sequence[ReferenceEmbryo], workshop: Workshop
    ) -> list[Timer]:
        from devtempo_models.staging.foldingnet.model import Timer
        from devtempo_models.staging.foldingnet.teaching import held_clouds, trained_coder

        coder = trained_coder(self.recipe, held_clouds(self.recipe, others or targets), workshop)
        return [Timer.fit(coder, [embryo], f"regression-{n}", workshop) for n, embryo in enumerate(targets, start=1)]

    def load(self, path: Path) -> FoldingModel:
        from devtempo_models.staging.foldingnet.model import FoldingModel

        return FoldingModel.load(path)
