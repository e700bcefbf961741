"""The Twin Network's settings."""

from typing import Literal

from pydantic import Field

from devtempo_models.learning.recipes import Recipe

MARGIN = 0.5


class TwinRecipe(Recipe, frozen=True):
    # pooled: the head alone learns, from cached means of the frozen layers. paper: the last two bottlenecks learn
    # too, and the head takes their whole map. untrained: no head, but the mean of that map.
    network: Literal["pooled", "paper", "untrained"] = "pooled"
    # The paper's two versions. In v1 a positive has the anchor's age; in v2 it is the anchor, seen anew.
    sampler: Literal["v1", "v2"] = "v1"
    size_px: int = Field(default=160, ge=64, le=448, multiple_of=32)
    # Re-imaged crops that a pooled network learns from.
    views: int = Field(default=6000, ge=32, le=200_000)
    # Of each phase, where there are several.
    epochs: int = Field(default=10, ge=1, le=10_000)
    triplets: int = Field(default=6400, ge=8, le=10_000_000)
    batch: int = Field(default=64, ge=2, le=4096)
    learning_rate: float = Field(default=1e-3, gt=0, le=1)
    # Networks that differ only in their first weights and triplets.
    members: int = Field(default=3, ge=1, le=10)
    anchors: int = Field(default=10, ge=1, le=50)

    @property
    def n_members(self) -> int:
        return 1 if self.network == "untrained" else self.members


_PAPER = TwinRecipe(network="paper", size_px=224, triplets=100_000, learning_rate=1e-4, members=1)
PRESETS = {
    "default": TwinRecipe(),
    "paper": _PAPER,
    "paper-v2": _PAPER.model_copy(update={"sampler": "v2", "triplets": 1_000_000, "epochs": 2, "batch": 5}),
    "untrained": TwinRecipe(network="untrained", size_px=224),
}
