"""The detector's settings."""

from pydantic import Field

from devtempo_models.learning.recipes import Recipe

METHOD = "detector"


class DetectorRecipe(Recipe, frozen=True):
    epochs: int = Field(default=10, ge=1, le=10_000)
    # Random squares of the images, for each epoch.
    tiles: int = Field(default=256, ge=8, le=1_000_000)
    batch: int = Field(default=8, ge=1, le=256)
    learning_rate: float = Field(default=2e-3, gt=0, le=1)
    # Images are scaled so that a typical box is this wide.
    box_px: int = Field(default=48, ge=24, le=160)


PRESETS = {"default": DetectorRecipe()}
