"""The training loop. It uses CUDA with mixed precision where there is one, and goes on where it was stopped."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from devtempo_models.errors import TooLittleDataError
from devtempo_models.learning.backbones import device
from devtempo_models.learning.workshop import Advance, Workshop


@dataclass(frozen=True)
class Schedule:
    """The learning rate warms up, and then falls along a cosine to a share of its peak."""

    warm_up_share: float = 0.05
    last_share: float = 0.0

    def share(self, done: float) -> float:
        fall = (1 + math.cos(math.pi * done)) / 2
        return min(done / self.warm_up_share, self.last_share + (1 - self.last_share) * fall)


@dataclass(frozen=True)
class Lesson[Batch]:
    # Of its checkpoint and its curves.
    name: str
    n_epochs: int
    n_steps: int
    # One epoch's `n_steps` batches. All chance must come from the generator, or a resumed training would differ.
    batches: Callable[[np.random.Generator], Sequence[Batch]]
    # It also takes the share of the training that is done.
    loss: Callable[[Batch, float], torch.Tensor]
    learning_rate: float
    weight_decay: float = 0.0
    schedule: Schedule | None = None
    max_gradient_norm: float = 10.0
    # Above 0, a moving average of the weights is what gets judged and kept.
    ema_decay: float = 0.0
    # A network's loss on embryos or images that are not learned from.
    validate: Callable[[Any], float] | None = None
    # Stop after this many epochs without a better validation loss, and keep the best. With 0, keep the last.
    patience: int = 0


def teach(network: torch.nn.Module, lesson: Lesson[Any], seed: int, workshop: Workshop) -> None:
    """Train the parameters that require a gradient, and leave the network ready for use."""
    network.to(device())
    learned = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learned, lesson.learning_rate, weight_decay=lesson.weight_decay, fused=True)
    scaler = torch.amp.GradScaler(device(), enabled=device() == "cuda")
    parts: dict[str, Any] = {"network": network, "optimiser": optimiser, "scaler": scaler}
    if lesson.ema_decay:
        blend = get_ema_multi_avg_fn(lesson.ema_decay)  # type: ignore[no-untyped-call]
        parts["average"] = AveragedModel(network, multi_avg_fn=blend)
    kept = parts["average"].module if lesson.ema_decay else network
    state: dict[str, Any] = {"n_done": 0, "best_loss": math.inf, "best_epoch": 0, "best": None}
    path = workshop.folder / f"{lesson.name}.pt"
    if path.exists():
        state = torch.load(path, map_location="cpu", weights_only=True)
        for name, part in parts.items():
            # A scaler that was off has no state, and the training may have moved to a GPU since.
            if saved := state.pop(name):
                part.load_state_dict(saved)

    with workshop.progress(lesson.name, (lesson.n_epochs - state["n_done"]) * lesson.n_steps) as advance:
        for epoch in range(state["n_done"], lesson.n_epochs):
            if lesson.patience and state["best"] and epoch - state["best_epoch"] > lesson.patience:
                break
            rng = np.random.default_rng([seed, crc32(lesson.name.encode()), epoch])
            torch.manual_seed(int(rng.integers(2**62)))
            loss = _one_epoch(lesson, epoch, rng, advance, **parts)
            if not math.isfinite(loss):
                raise TooLittleDataError("the training diverged, so no model was made. Lower `learning_rate`.")
            workshop.log(f"{lesson.name}/loss", loss, epoch)
            if lesson.validate:
                with torch.no_grad():
                    workshop.log(f"{lesson.name}/validation_loss", loss := lesson.validate(kept.eval()), epoch)
                if lesson.patience and loss < state["best_loss"]:
                    state |= {"best_loss": loss, "best_epoch": epoch, "best": deepcopy(kept.state_dict())}
            state["n_done"] = epoch + 1
            with workshop.writing(path) as scratch:
                torch.save(state | {name: part.state_dict() for name, part in parts.items()}, scratch)
    network.load_state_dict(state["best"] or kept.state_dict())
    network.eval()


def _one_epoch(
    lesson: Lesson[Any],
    epoch: int,
    rng: np.random.Generator,
    advance: Advance,
    network: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    scaler: torch.amp.GradScaler,
    average: AveragedModel | None = None,
) -> float:
    network.train()
    losses = []
    for step, batch in enumerate(lesson.batches(rng), start=epoch * lesson.n_steps):
        done = (step + 0.5) / (lesson.n_epochs * lesson.n_steps)
        share = lesson.schedule.share(done) if lesson.schedule else 1
        optimiser.param_groups[0]["lr"] = lesson.learning_rate * share
        with torch.autocast(device(), enabled=scaler.is_enabled()):
            loss = lesson.loss(batch, done)
        optimiser.zero_grad()
        torch.autograd.backward(scaler.scale(loss))
        scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], lesson.max_gradient_norm)
        scaler.step(optimiser)
        scaler.update()
        if average:
            average.update_parameters(network)
        losses.append(loss.detach())
        advance(1)
    return float(torch.stack(losses).mean())
