"""What every staging method provides. Nothing outside a method's own folder knows which one it has."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from devtempo_models.analysis.profiles import Anchors
from devtempo_models.arrays import BoolArray, FloatArray, Image
from devtempo_models.learning.recipes import Recipe
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.limits import MIN_REFERENCE_SPAN_H


@dataclass(frozen=True, eq=False)
class Pictures:
    """Some of one embryo's frames."""

    embryo_id: str
    # What the frozen network of `features.py` sees in each; or each cloud's descriptors.
    features: FloatArray
    # Loads the crops, or the clouds, of these rows. None stands for all of its frames.
    crops: Callable[[Sequence[int] | None], list[Image]]
    # Likewise the raw frames, if it has its field to itself.
    originals: Callable[[Sequence[int] | None], Iterable[Image]] | None = None


@dataclass(frozen=True)
class ReferenceEmbryo:
    """An embryo's usable frames, in time order, and its age in each."""

    pictures: Pictures
    age_hpf: FloatArray
    # Its imaging run.
    run: str = ""
    # A person has called it normal, whatever it looks like beside the others.
    is_vouched_for: bool = False

    @property
    def embryo_id(self) -> str:
        return self.pictures.embryo_id


@dataclass(frozen=True)
class Staging:
    """How old an embryo looks in each frame."""

    stage_hpf: FloatArray
    # Its standard error, scaled so that 95% of held-out reference frames lie within 1.96 of them.
    sd_h: FloatArray
    # What each frame says before smoothing over time; its scatter sets the tempo's interval.
    unsmoothed_hpf: FloatArray
    # Relative precision of each frame's estimate.
    weight: FloatArray
    # False where the embryo is too near or past the reference's first or last age to be measured.
    in_range: BoolArray
    # Why these frames cannot be staged by this model, and what to do; None if they can.
    misfit: str | None = None
    # The frames show too little change for a tempo, so nothing confirms that they lie within the reference's ages.
    as_stills: bool = False
    # For a method that reads clips: the frames that have no stage because too few follow them.
    begins_no_clip: BoolArray | bool = False

    @classmethod
    def none(cls, n_frames: int, misfit: str | None) -> Staging:
        stage_hpf, sd_h, unsmoothed_hpf = np.full((3, n_frames), np.nan)
        return cls(stage_hpf, sd_h, unsmoothed_hpf, np.zeros(n_frames), np.zeros(n_frames, dtype=bool), misfit)


class StagingModel(Protocol):
    """A fitted reference."""

    @property
    def anchors(self) -> Anchors:
        """Normal development, in its own embeddings."""
        ...

    @property
    def n_parameters(self) -> int: ...

    def embed(self, pictures: Pictures) -> FloatArray:
        """Indexed [member of its ensemble, frame, axis]. The first member is the one that stages."""
        ...

    def stage(self, embryo_id: str, elapsed_h: FloatArray, embeddings: FloatArray) -> Staging:
        """Takes usable frames in time order. It is given no age, so it cannot copy the clock."""
        ...

    def save(self, path: Path) -> None: ...


@dataclass(frozen=True)
class Budget:
    """How much a method can afford to learn from."""

    # Fits with embryos left out. A network affords one, which is then the model. With 0, nothing is learned.
    n_folds: int
    n_embryos: int
    n_frames: int
    # The reference must cover this long.
    least_span_h: float = MIN_REFERENCE_SPAN_H


class StagingMethod(Protocol):
    """A way to turn reference embryos into a model."""

    @property
    def name(self) -> str: ...

    @property
    def modality(self) -> str:
        """images or points"""
        ...

    @property
    def embedder(self) -> str:
        """Changes whenever stored models would be given other input than they learned from."""
        ...

    @property
    def recipe(self) -> Recipe: ...

    @property
    def budget(self) -> Budget: ...

    def fit(
        self, reference: Sequence[ReferenceEmbryo], training_sets: Sequence[Collection[str]], workshop: Workshop
    ) -> Sequence[StagingModel]:
        """One model for each set of embryo ids. They come together so that shared work is done once."""
        ...

    def load(self, path: Path) -> StagingModel: ...
