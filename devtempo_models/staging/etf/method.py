"""The `etf` method behind the staging interface. PyTorch is imported only once a network is needed."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.etf.recipe import EtfRecipe
from devtempo_models.staging.interface import Budget, ReferenceEmbryo

if TYPE_CHECKING:
    from devtempo_models.staging.etf.model import EtfModel
    from devtempo_models.staging.etf.network import Network


@dataclass(frozen=True)
class EtfMethod:
    recipe: EtfRecipe
    # Weights to go on from.
    start: Network | None = None
    # If given, those weights are kept as they are, and these are the ages at which they learned to begin a clip.
    known_hpf: tuple[float, float] | None = None
    name: str = "etf"
    modality: str = "images"
    embedder: str = "etf/1"

    @property
    def budget(self) -> Budget:
        if self.known_hpf:
            return Budget(0, 24, 24_000)
        # Prepared frames are held in memory: the paper's 141 embryos take 4 GB.
        return Budget(1, 100, 20_000) if self.recipe.view == "unrolled" else Budget(1, 141, 27_072)

    def fit(
        self, reference: Sequence[ReferenceEmbryo], training_sets: Sequence[Collection[str]], workshop: Workshop
    ) -> list[EtfModel]:
        from devtempo_models.staging.etf.fitting import fit

        known_hpf = self.known_hpf or (0, math.inf)
        return [fit(self.recipe, self.start, known_hpf, reference, ids, workshop) for ids in training_sets]

    def load(self, path: Path) -> EtfModel:
        from devtempo_models.staging.etf.model import EtfModel

        return EtfModel.load(path)
