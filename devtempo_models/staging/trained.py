"""A method's fits, used so that no reference embryo is staged by one that saw it, where that can be had."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.linalg import orthogonal_procrustes

from devtempo_models.analysis.batches import Course, nearest_rows
from devtempo_models.analysis.deviation import LEAST_LIMITS
from devtempo_models.analysis.profiles import Anchors
from devtempo_models.arrays import FloatArray
from devtempo_models.staging.interface import Pictures, Staging, StagingMethod, StagingModel

_MANIFEST = "training_embryos.json"


@dataclass(frozen=True)
class TrainedModel:
    """The main fit, at index 0, and any that each left some of its embryos out."""

    fits: Sequence[StagingModel]
    # For each embryo that was learned from, the fit that stages it; 0 if every fit saw it.
    fit_of: dict[str, int]
    # The scores beyond which an embryo is abnormal, by route.
    limits: Sequence[float] = LEAST_LIMITS
    # The pixel signature of each embryo in `fit_of`, which identifies it under another name.
    signatures: dict[str, str] = field(default_factory=dict)

    @property
    def anchors(self) -> Anchors:
        return self.fits[0].anchors

    @cached_property
    def _turns(self) -> list[FloatArray | None]:
        """Each fit has axes of its own. These turn them onto the main fit's, so that embryos can be compared."""
        turns: list[FloatArray | None] = [None]
        for fit in self.fits[1:]:
            rows = nearest_rows(fit.anchors.age_hpf, self.anchors.age_hpf, self.anchors.unit_h / 4)
            own, main = fit.anchors.embeddings[rows[rows >= 0]], self.anchors.embeddings[rows >= 0]
            turns.append(orthogonal_procrustes(own.mean(axis=1), main.mean(axis=1))[0])
        return turns

    def embed(self, pictures: Pictures) -> FloatArray:
        """Indexed [member, frame, axis]. The first member is the one that stages this embryo."""
        own = self.fit_of.get(pictures.embryo_id, 0)
        members = []
        for index in sorted(range(len(self.fits)), key=lambda index: index != own):
            found, turn = self.fits[index].embed(pictures), self._turns[index]
            members.append(found if turn is None else found @ turn)
        return np.concatenate(members).astype(np.float32)

    def stage(self, embryo_id: str, elapsed_h: FloatArray, embeddings: FloatArray) -> Staging:
        own = self.fit_of.get(embryo_id, 0)
        turn = self._turns[own]
        return self.fits[own].stage(embryo_id, elapsed_h, embeddings if turn is None else embeddings @ turn.T)

    def course(self, embryo_id: str, time_h: FloatArray, embeddings: FloatArray, stage_hpf: FloatArray) -> Course:
        """Takes the stages that are in range, and NaN. An embryo with none gets the ages that it matches best."""
        if np.isnan(stage_hpf).all():
            profiles = self.anchors.profiles(embeddings, embryo_id)[0]
            matched_hpf = self.anchors.age_hpf[self.anchors.matched_rows(profiles, time_h)]
            return Course(embryo_id, time_h, embeddings, matched_hpf, is_staged=False)
        return Course(embryo_id, time_h, embeddings, stage_hpf)

    def in_sample(self, embryo_id: str) -> bool:
        return self.fit_of.get(embryo_id) == 0

    def save(self, folder: Path) -> None:
        for index, fit in enumerate(self.fits):
            fit.save(folder / f"fit-{index}.safetensors")
        manifest = {
            "n_fits": len(self.fits),
            "fit_of": self.fit_of,
            "limits": self.limits,
            "signatures": self.signatures,
        }
        (folder / _MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, method: StagingMethod, folder: Path) -> TrainedModel:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        fits = [method.load(folder / f"fit-{index}.safetensors") for index in range(manifest["n_fits"])]
        return cls(fits, manifest["fit_of"], manifest.get("limits", LEAST_LIMITS), manifest.get("signatures", {}))


def read_training_signatures(model_directory: Path) -> dict[str, str | None]:
    """Return the signature of each training embryo by id, without loading the model. Version 0.5.0 stored none."""
    manifest = json.loads((model_directory / _MANIFEST).read_bytes())
    return dict.fromkeys(manifest["fit_of"]) | dict(manifest.get("signatures", {}))
