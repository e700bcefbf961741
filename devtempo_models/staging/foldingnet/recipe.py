"""FoldingNet's settings. The paper's text has lost most of its numbers, so those are our own."""

from typing import Literal

from pydantic import Field

from devtempo_models.learning.recipes import Recipe

CODE_SIZE = 256


class FoldingRecipe(Recipe, frozen=True):
    # At most this many of a cloud's points are drawn.
    points: int = Field(default=384, ge=4, le=50_000)
    sphere_points: int = Field(default=256, ge=16, le=20_000)
    graph_neighbours: int = Field(default=16, ge=1, le=64)
    fold_width: int = Field(default=128, ge=8, le=2048)
    loss: Literal["modified", "chamfer"] = "modified"
    loss_neighbours: int = Field(default=20, ge=2, le=64)
    # principal: each cloud is centred and turned onto its own axes. centred: only centred. given: neither.
    pose: Literal["principal", "centred", "given"] = "principal"
    # For the regression, clouds are turned by up to this much about each axis. The autoencoder sees every turn.
    rotation_deg: float = Field(default=0, ge=0, le=180)
    # As a share of a cloud's radius.
    jitter: float = Field(default=0.01, ge=0, le=0.5)
    # Clouds are thinned to between this share of their points and all.
    least_kept: float = Field(default=0.5, gt=0, le=1)
    epochs: int = Field(default=20, ge=1, le=10_000)
    # Clouds an epoch; with 0, each frame once.
    clouds: int = Field(default=800, ge=0, le=1_000_000)
    batch: int = Field(default=16, ge=1, le=1024)
    learning_rate: float = Field(default=1e-3, gt=0, le=1)
    # Changed clouds whose codes the regression learns from.
    views: int = Field(default=4000, ge=32, le=200_000)
    regression_epochs: int = Field(default=150, ge=1, le=10_000)


PRESETS = {
    "default": FoldingRecipe(),
    "paper": FoldingRecipe(
        points=4096,
        sphere_points=2025,
        fold_width=512,
        pose="given",
        rotation_deg=20,
        least_kept=1,
        epochs=300,
        clouds=0,
        learning_rate=1e-4,
    ),
}
