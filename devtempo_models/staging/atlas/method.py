"""The `atlas` method behind the staging interface."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field
from safetensors.numpy import load_file, save_file

from devtempo_models.analysis.profiles import Anchors
from devtempo_models.arrays import FloatArray, IntArray
from devtempo_models.learning.recipes import Recipe
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging import features
from devtempo_models.staging.atlas.alignment import align
from devtempo_models.staging.atlas.atlas import Atlas
from devtempo_models.staging.atlas.calibration import calibrated
from devtempo_models.staging.atlas.projection import Examples, Regressions, fit_atlas
from devtempo_models.staging.interface import Budget, Pictures, ReferenceEmbryo, Staging
from devtempo_models.staging.limits import covered_ages_hpf
from devtempo_models.staging.reimaging import reimage

MAX_COPIES_PER_FRAME = 8
_MIN_EXAMPLES = 24
_BUDGET = Budget(n_folds=8, n_embryos=2000, n_frames=100_000)


class AtlasRecipe(Recipe, frozen=True):
    copies: int = Field(default=4800, ge=1, le=100_000)


PRESETS = {"default": AtlasRecipe()}


@dataclass(frozen=True)
class AtlasModel:
    atlas: Atlas

    @cached_property
    def anchors(self) -> Anchors:
        return Anchors(self.atlas.age_hpf, self.atlas.path[:, None], np.full((len(self.atlas.path), 1), ""))

    @property
    def n_parameters(self) -> int:
        return self.atlas.centre.size + self.atlas.projection.size + self.atlas.path.size

    def embed(self, pictures: Pictures) -> FloatArray:
        return self.atlas.points(pictures.features)[None]

    def stage(self, embryo_id: str, elapsed_h: FloatArray, embeddings: FloatArray) -> Staging:
        return align(self.atlas, elapsed_h, embeddings.astype(np.float64))

    def save(self, path: Path) -> None:
        save_file({f.name: np.ascontiguousarray(getattr(self.atlas, f.name)) for f in fields(self.atlas)}, path)


@dataclass(frozen=True)
class AtlasMethod:
    recipe: AtlasRecipe
    backbone_dir: Path | None = None
    name: str = "atlas"
    modality: str = "images"
    embedder: str = features.EMBEDDER
    budget: Budget = _BUDGET
    # Training fits again when it drops an embryo, and making the copies is most of a fit.
    _copies: WeakKeyDictionary[Pictures, tuple[IntArray, FloatArray]] = field(default_factory=WeakKeyDictionary)

    def fit(
        self, reference: Sequence[ReferenceEmbryo], training_sets: Sequence[Collection[str]], workshop: Workshop
    ) -> list[AtlasModel]:
        reference = sorted(reference, key=lambda embryo: embryo.embryo_id)
        # A group lies wholly inside or outside each training set. Those of the usual folds need no further split.
        keys = [
            (index % self.budget.n_folds, *(embryo.embryo_id in ids for ids in training_sets))
            for index, embryo in enumerate(reference)
        ]
        groups = sorted(set(keys))
        # A reference that is too short is refused before its copies are made.
        covered_ages_hpf([embryo.age_hpf for embryo in reference])
        # Hours of development count alike, however often a run took its frames.
        spans_h = np.array([np.ptp(embryo.age_hpf) for embryo in reference])
        counts = np.maximum(self.recipe.copies * spans_h / spans_h.sum(), _MIN_EXAMPLES).astype(int).tolist()
        regressions = Regressions(
            [self._examples(reference[seed], groups.index(key), counts[seed], seed) for seed, key in enumerate(keys)]
        )
        return [
            AtlasModel(calibrated(*fit_atlas(regressions, [g for g, key in enumerate(groups) if key[1 + number]])))
            for number in range(len(training_sets))
        ]

    def load(self, path: Path) -> AtlasModel:
        return AtlasModel(Atlas(**load_file(path)))

    def _examples(self, embryo: ReferenceEmbryo, group: int, count: int, seed: int) -> Examples:
        """Its own frames are thinned, or their one kind of imaging would outvote the copies'."""
        pictures, n_frames = embryo.pictures, len(embryo.age_hpf)
        own = np.unique(np.linspace(0, n_frames - 1, max(count // 2, _MIN_EXAMPLES)).round().astype(int))
        if pictures not in self._copies:
            self._copies[pictures] = self._reimaged(pictures, min(count, MAX_COPIES_PER_FRAME * n_frames), seed)
        copied, copies = self._copies[pictures]
        interval_h = float(np.median(np.diff(embryo.age_hpf)))
        return Examples(group, interval_h, embryo.age_hpf[own], pictures.features[own], embryo.age_hpf[copied], copies)

    def _reimaged(self, pictures: Pictures, count: int, seed: int) -> tuple[IntArray, FloatArray]:
        """Evenly spread rows, and the embedding of a copy of each."""
        copied = np.linspace(-0.49, len(pictures.features) - 0.51, count).round().astype(int)
        rows, of_copy = np.unique(copied, return_inverse=True)
        crops = pictures.crops(rows.tolist())
        return copied, features.embed(
            count,
            lambda i: reimage(crops[of_copy[i]], np.random.default_rng([seed, i, self.recipe.seed])),
            self.backbone_dir,
        )
