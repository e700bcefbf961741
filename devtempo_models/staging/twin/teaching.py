"""Train the members of a Twin Network on triplets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import nn

from devtempo_models.arrays import IntArray
from devtempo_models.learning.loop import Lesson, Schedule, teach
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.interface import ReferenceEmbryo
from devtempo_models.staging.twin.network import Trunk
from devtempo_models.staging.twin.recipe import MARGIN, TwinRecipe
from devtempo_models.staging.twin.views import CachedViews, FreshViews

Views = CachedViews | FreshViews
_PATIENCE = 5
_WEIGHT_DECAY = 0.05


@dataclass(frozen=True)
class Batch:
    views: Views
    triplets: IntArray
    phase: int
    seed: int


def triplet_loss(anchors: torch.Tensor, positives: torch.Tensor, negatives: torch.Tensor) -> torch.Tensor:
    """Of each triplet. The three may broadcast."""
    to_positive, to_negative = ((anchors - other).square().sum(-1) for other in (positives, negatives))
    return torch.relu(to_positive - to_negative + MARGIN)


def trained_members(
    trunk: Trunk,
    training: Sequence[ReferenceEmbryo],
    held_out: Sequence[ReferenceEmbryo],
    step_h: float,
    workshop: Workshop,
) -> nn.ModuleList:
    recipe = trunk.recipe
    if recipe.network == "untrained":
        return nn.ModuleList([trunk.new_member()])

    def views_of(embryos: Sequence[ReferenceEmbryo], count: int) -> Views:
        if recipe.network == "paper":
            return FreshViews(trunk, embryos, step_h)
        return CachedViews(trunk, embryos, step_h, count, workshop)

    views = views_of(training, recipe.views)
    unseen = views_of(held_out, recipe.views // 20) if held_out else None
    members = nn.ModuleList()
    for number in range(1, recipe.members + 1):
        torch.manual_seed(recipe.seed * recipe.members + number)
        members.append(member := trunk.new_member())
        for phase in range(views.n_phases):
            teach(member, _lesson(recipe, member, number, phase, views, unseen), recipe.seed, workshop)
    return members


def _lesson(
    recipe: TwinRecipe, member: nn.Module, number: int, phase: int, views: Views, unseen: Views | None
) -> Lesson[Batch]:
    size, is_paper = min(recipe.batch, recipe.triplets), recipe.network == "paper"
    n_steps = recipe.triplets // size
    rng = np.random.default_rng([recipe.seed, number, phase])
    # The paper draws a phase's triplets once.
    fixed = views.pool.draw(recipe.sampler, n_steps * size, rng)

    def split(source: Views, triplets: IntArray, rng: np.random.Generator) -> list[Batch]:
        return [Batch(source, own, phase, int(rng.integers(2**62))) for own in triplets.reshape(-1, size, 3)]

    def batches(rng: np.random.Generator) -> list[Batch]:
        return split(
            views, rng.permutation(fixed) if is_paper else views.pool.draw(recipe.sampler, len(fixed), rng), rng
        )

    loss = _loss if is_paper else partial(_loss_with_every_negative, recipe.sampler)
    n_unseen = max(n_steps // 4, 1) * size
    judged = split(unseen, unseen.pool.draw(recipe.sampler, n_unseen, rng), rng) if unseen else []
    return Lesson(
        name=f"member-{number}" + (f"-phase-{phase + 1}" if views.n_phases > 1 else ""),
        n_epochs=recipe.epochs,
        n_steps=n_steps,
        batches=batches,
        loss=lambda batch, done: loss(member, batch),
        learning_rate=recipe.learning_rate,
        weight_decay=0 if is_paper else _WEIGHT_DECAY,
        schedule=None if is_paper else Schedule(),
        validate=(lambda own: float(np.mean([float(loss(own, batch)) for batch in judged]))) if judged else None,
        # The default does not choose its epoch by the embryos that judge it.
        patience=_PATIENCE if is_paper else 0,
    )


def _loss(member: nn.Module, batch: Batch) -> torch.Tensor:
    embeddings = member(batch.views.of(batch.triplets, batch.phase, batch.seed)).float()
    return triplet_loss(*embeddings.chunk(3)).mean()


def _loss_with_every_negative(sampler: str, member: nn.Module, batch: Batch) -> torch.Tensor:
    """Each pair also meets the other triplets' negatives, which gives many more triplets for one pass."""
    anchors, positives, negatives = member(batch.views.of(batch.triplets, batch.phase, batch.seed)).float().chunk(3)
    is_negative = batch.views.pool.differ(sampler, batch.triplets[:, :1], batch.triplets[:, 2])
    return triplet_loss(anchors[:, None], positives[:, None], negatives)[torch.from_numpy(is_negative)].mean()
