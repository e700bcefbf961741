"""Staging methods by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devtempo_models.errors import InputError
from devtempo_models.learning.recipes import Recipe, choose_recipe
from devtempo_models.staging.atlas import method as atlas
from devtempo_models.staging.etf import method as etf
from devtempo_models.staging.etf import recipe as etf_recipe
from devtempo_models.staging.foldingnet import method as foldingnet
from devtempo_models.staging.foldingnet import recipe as folding_recipe
from devtempo_models.staging.interface import StagingMethod
from devtempo_models.staging.shape import method as shape
from devtempo_models.staging.twin import method as twin
from devtempo_models.staging.twin import recipe as twin_recipe


@dataclass(frozen=True)
class Listed:
    # From a recipe, and the folder of pretrained backbones.
    make: Callable[[Any, Path | None], StagingMethod]
    presets: Mapping[str, Recipe]
    # For a methods paragraph: the end of "The method ...", and the paper to cite.
    words: str
    source: str | None = None


DEFAULT_METHODS = {"images": "atlas", "points": "shape"}
METHODS = {
    "atlas": Listed(
        atlas.AtlasMethod,
        atlas.PRESETS,
        "aligns each embryo's sequence of frozen MobileNetV3 features, after a fitted linear projection, to the mean "
        "course of the reference embryos",
    ),
    "twin": Listed(
        twin.TwinMethod,
        twin_recipe.PRESETS,
        "gives each picture the age of the reference pictures that are most similar to it in a ResNet-50 embedding, "
        "after the Twin Network",
        "Toulany et al. 2023",
    ),
    "etf": Listed(
        lambda recipe, _: etf.EtfMethod(recipe),
        etf_recipe.PRESETS,
        "predicts the age of short clips with a neural network, after EmbryoTempoFormer",
        "Deng et al. 2026",
    ),
    "shape": Listed(
        lambda recipe, _: shape.ShapeMethod(recipe),
        shape.PRESETS,
        "aligns the count and shape of each embryo's nuclei to a template of the reference embryos, with a hidden "
        "Markov model",
    ),
    "foldingnet": Listed(
        lambda recipe, _: foldingnet.FoldingMethod(recipe),
        folding_recipe.PRESETS,
        "regresses age on the code that a FoldingNet autoencoder gives each cloud of nuclei",
        "Chen et al. 2025",
    ),
}


def staging_method(
    name: str = "atlas",
    preset: str = "default",
    changes: Mapping[str, str] | None = None,
    *,
    backbone_dir: Path | None = None,
) -> StagingMethod:
    if name not in METHODS:
        raise InputError(f"this devtempo has no staging method {name!r}. It has {', '.join(METHODS)}.")
    changes = changes or {}
    if name in DEFAULT_METHODS.values():
        # Their fits have a closed form, which any number of epochs would reach.
        changes = {key: value for key, value in changes.items() if key != "epochs"}
    return METHODS[name].make(choose_recipe(name, METHODS[name].presets, preset, changes), backbone_dir)
