"""Train a network on pairs of clips from one embryo."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import nn

from devtempo_models.arrays import FloatArray, Image, IntArray
from devtempo_models.errors import TooLittleDataError
from devtempo_models.learning.backbones import device
from devtempo_models.learning.loop import Lesson, Schedule, teach
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.etf.augmentation import augmented
from devtempo_models.staging.etf.clips import ClipShape
from devtempo_models.staging.etf.network import Network
from devtempo_models.staging.etf.pixels import evened, prepared
from devtempo_models.staging.etf.predictor import Predictor
from devtempo_models.staging.etf.recipe import EtfRecipe
from devtempo_models.staging.interface import ReferenceEmbryo
from devtempo_models.staging.reimaging import reimage

_PAIRS_PER_EMBRYO = 32
_START_JITTER = 2
_ONE_VALIDATES_IN = 6
_RAMP_SHARE = 0.2


@dataclass(frozen=True)
class _Example:
    age_hpf: FloatArray
    frames: Image
    # The stored crops, if some clips are to be re-imaged.
    crops: Sequence[Image]
    clips: IntArray


# Rows of embryo, first clip and second clip; and a seed.
Batch = tuple[IntArray, int]


def pair_loss(predicted_hpf: torch.Tensor, true_hpf: torch.Tensor, weight: float) -> torch.Tensor:
    """Both are indexed [pair, clip]. `weight` is that of the consistency of a pair's two predictions."""
    consistency = nn.functional.smooth_l1_loss(predicted_hpf.diff(), true_hpf.diff())
    return (predicted_hpf - true_hpf).abs().mean() + weight * consistency


def consistency_weight(recipe: EtfRecipe, done: float) -> float:
    return min(done / _RAMP_SHARE, 1.0) if recipe.variant == "full" else 0.0


def new_network(recipe: EtfRecipe, age_hpf: FloatArray) -> Network:
    torch.manual_seed(recipe.seed)
    network = Network(recipe)
    if recipe.view == "unrolled":
        # The head gives hours. A short training would spend itself on growing to their size.
        last = network.head[-1].state_dict()
        last["weight"] *= float(age_hpf.std())
        last["bias"].fill_(float(age_hpf.mean()))
    return network


def teach_ages(
    predictor: Predictor, training: Sequence[ReferenceEmbryo], held_out: Sequence[ReferenceEmbryo], workshop: Workshop
) -> None:
    recipe, network, clip = predictor.recipe, predictor.network, predictor.clip
    examples, unseen = _examples(recipe, clip, training), _examples(recipe, clip, held_out)
    chooses = recipe.keep_best and len(examples) > 2
    if chooses:
        # The held-out embryos judge the model, so they must have no say in it.
        unseen = [examples.pop(row) for row in reversed(range(1, len(examples), _ONE_VALIDATES_IN))]
    if not examples:
        raise TooLittleDataError(
            f"no reference embryo has a whole clip of {clip.span_h:.1f} h. Lower `clip_len` or `clip_interval_min`."
        )
    n_steps = max((recipe.pairs or _PAIRS_PER_EMBRYO * len(examples)) // recipe.batch, 1)
    network.train_only(recipe.trainable)
    lesson = Lesson(
        name="etf",
        n_epochs=recipe.epochs,
        n_steps=n_steps,
        batches=partial(_batches, examples, n_steps, recipe.batch),
        loss=partial(_loss, predictor, examples),
        learning_rate=recipe.learning_rate,
        weight_decay=0.01,
        schedule=Schedule(recipe.warm_up_share, last_share=0.05),
        max_gradient_norm=1,
        ema_decay=recipe.ema_decay,
        validate=partial(_mae_h, recipe, unseen) if unseen else None,
        patience=recipe.epochs if chooses else 0,
    )
    teach(network, lesson, recipe.seed, workshop)


def _examples(recipe: EtfRecipe, clip: ClipShape, embryos: Sequence[ReferenceEmbryo]) -> list[_Example]:
    reimages = recipe.reimaged_share and recipe.photometric and recipe.view == "unrolled"
    return [
        _Example(
            embryo.age_hpf,
            prepared(recipe, embryo.pictures),
            embryo.pictures.crops(range(len(embryo.age_hpf))) if reimages else (),
            clips,
        )
        for embryo in embryos
        if len(clips := clip.rows(embryo.age_hpf))
    ]


def _batches(examples: Sequence[_Example], n_steps: int, size: int, rng: np.random.Generator) -> list[Batch]:
    owners = np.resize(rng.permutation(len(examples)), n_steps * size)
    pairs = np.column_stack([owners] * 3)
    for owner, example in enumerate(examples):
        count, own = len(example.clips), owners == owner
        starts = np.resize(rng.permutation(count), (own.sum(), 2))
        pairs[own, 1:] = np.clip(starts + rng.integers(-_START_JITTER, _START_JITTER + 1, starts.shape), 0, count - 1)
    return [(own, int(rng.integers(2**62))) for own in rng.permutation(pairs).reshape(n_steps, size, 3)]


def _loss(predictor: Predictor, examples: Sequence[_Example], batch: Batch, done: float) -> torch.Tensor:
    pairs, rng = batch[0], np.random.default_rng(batch[1])
    chosen = [(examples[owner], examples[owner].clips[number]) for owner, *both in pairs.tolist() for number in both]
    clips = torch.from_numpy(np.stack([_drawn(predictor, example, rows, rng) for example, rows in chosen]))
    true_hpf = torch.tensor([example.age_hpf[rows[0]] for example, rows in chosen], dtype=torch.float32)
    predicted_hpf = predictor.network(clips.to(device()))
    weight = consistency_weight(predictor.recipe, done)
    return pair_loss(predicted_hpf.view(-1, 2), true_hpf.to(device()).view(-1, 2), weight)


def _drawn(predictor: Predictor, example: _Example, rows: IntArray, rng: np.random.Generator) -> FloatArray:
    recipe = predictor.recipe
    if recipe.temporal and recipe.max_speed > 1:
        # A network that saw only the reference's pace would take a slow embryo's later frames for a younger one's.
        rows = predictor.clip.at_speed(example.age_hpf, rows[0], recipe.max_speed ** rng.uniform(-1, 1))
    frames = example.frames[rows]
    if example.crops and rng.random() < recipe.reimaged_share:
        seed = rng.integers(2**62)
        frames = np.stack(
            [evened(reimage(example.crops[row], np.random.default_rng(seed)), recipe.size_px) for row in rows]
        )
    return augmented(frames, recipe, rng)


def _mae_h(recipe: EtfRecipe, unseen: Sequence[_Example], network: Network) -> float:
    judged = Predictor(recipe, network)
    errors_h = [judged.ages_hpf(judged.tokens(e.frames), e.clips) - e.age_hpf[e.clips[:, 0]] for e in unseen]
    return float(np.abs(np.concatenate(errors_h)).mean())
