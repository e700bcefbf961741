"""Train the autoencoder on clouds, and the regression on their codes."""

from collections.abc import Sequence

import numpy as np
import torch

from devtempo_models.arrays import Cloud, FloatArray, IntArray
from devtempo_models.clouds.changes import radius_um, sampled
from devtempo_models.learning.backbones import device
from devtempo_models.learning.loop import Lesson, Schedule, teach
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.foldingnet.coder import Coder, tensors
from devtempo_models.staging.foldingnet.neighbours import chamfer_distance
from devtempo_models.staging.foldingnet.network import Autoencoder, regression
from devtempo_models.staging.foldingnet.recipe import FoldingRecipe
from devtempo_models.staging.interface import ReferenceEmbryo

_REGRESSION_BATCH = 64


def held_clouds(recipe: FoldingRecipe, embryos: Sequence[ReferenceEmbryo]) -> list[Cloud]:
    """Every frame, with no more points than keeps its draws varied and its axes steady."""
    rng, most = np.random.default_rng(recipe.seed), max(2 * recipe.points, 4096)
    return [sampled(own, most, rng) for e in embryos for own in e.pictures.crops(range(len(e.age_hpf)))]


def trained_coder(recipe: FoldingRecipe, clouds: Sequence[Cloud], workshop: Workshop) -> Coder:
    torch.manual_seed(recipe.seed)
    centre_um = np.mean([cloud.mean(axis=0) for cloud in clouds], axis=0)
    coder = Coder(recipe, Autoencoder(recipe), np.r_[centre_um, np.mean(list(map(radius_um, clouds))) or 1])
    n_steps = -(-(recipe.clouds or len(clouds)) // recipe.batch)
    k = recipe.loss_neighbours if recipe.loss == "modified" else 1

    def batches(rng: np.random.Generator) -> list[tuple[IntArray, int]]:
        rows = np.resize(rng.permutation(len(clouds)), (n_steps, recipe.batch))
        return [(own, int(rng.integers(2**62))) for own in rows]

    def loss(batch: tuple[IntArray, int], done: float) -> torch.Tensor:
        rng = np.random.default_rng(batch[1])
        given = tensors([coder.changed(clouds[row], 180, rng) for row in batch[0]])
        return torch.stack(
            [chamfer_distance(*pair, k) for pair in zip(given, coder.network(given), strict=True)]
        ).mean()

    lesson = Lesson("autoencoder", recipe.epochs, n_steps, batches, loss, recipe.learning_rate, 1e-6, Schedule())
    teach(coder.network, lesson, recipe.seed, workshop)
    return coder


def trained_regression(
    coder: Coder, clouds: Sequence[Cloud], share: FloatArray, name: str, workshop: Workshop
) -> tuple[torch.nn.Module, FloatArray, FloatArray]:
    """`share` is each cloud's place in the reference's span. Also gives the centre and scale of the codes."""
    recipe, rng = coder.recipe, np.random.default_rng(coder.recipe.seed)
    rows = np.linspace(-0.49, len(clouds) - 0.51, recipe.views).round().astype(int)
    codes = workshop.kept(name, lambda: coder.changed_codes([clouds[row] for row in rows], rng))
    centre, scale = codes.mean(axis=0), np.sqrt(codes.var(axis=0).mean(keepdims=True)) + 1e-9
    inputs, wanted = (
        torch.tensor(own, dtype=torch.float32, device=device()) for own in ((codes - centre) / scale, share[rows] - 0.5)
    )
    torch.manual_seed(recipe.seed)
    network, n_steps = regression(), -(-len(rows) // _REGRESSION_BATCH)

    def batches(rng: np.random.Generator) -> list[IntArray]:
        return np.array_split(rng.permutation(len(rows)), n_steps)

    def loss(batch: IntArray, done: float) -> torch.Tensor:
        return torch.nn.functional.mse_loss(network(inputs[batch])[:, 0].float(), wanted[batch])

    teach(
        network,
        Lesson(name, recipe.regression_epochs, n_steps, batches, loss, 1e-3, 0.01, Schedule()),
        recipe.seed,
        workshop,
    )
    return network.cpu(), centre, scale
