"""A fitted `etf`. Its embeddings are the frames' tokens, and a frame's stage comes from the clip that it begins."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import isotonic_regression

from devtempo_models.analysis.profiles import Anchors
from devtempo_models.arrays import FloatArray, IntArray
from devtempo_models.staging import limits, readings
from devtempo_models.staging.anchoring import load_anchored, save_anchored
from devtempo_models.staging.etf.network import Network
from devtempo_models.staging.etf.predictor import Predictor
from devtempo_models.staging.etf.recipe import EtfRecipe
from devtempo_models.staging.interface import Pictures, Staging
from devtempo_models.staging.readings import Calibration, Reading

_WEIGHTS = "network."


@dataclass(frozen=True)
class EtfModel:
    predictor: Predictor
    # The reference's mean token. What all frames share would swamp their cosine similarities.
    centre: FloatArray
    anchors: Anchors
    # The ages at which it has learned to begin a clip.
    ages_hpf: FloatArray
    calibration: Calibration

    @property
    def n_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.predictor.network.parameters())

    def embed(self, pictures: Pictures) -> FloatArray:
        return np.asarray(self.predictor.tokens_of(pictures) - self.centre)[None]

    def read(self, embryo_id: str, time_h: FloatArray, embeddings: FloatArray, clips: IntArray) -> Reading:
        """Of the frames that begin these clips."""
        own_hpf, starts = self.predictor.ages_hpf(embeddings + self.centre, clips), clips[:, 0]
        similarity = self.anchors.profiles(embeddings[starts], embryo_id)[0].max(axis=1)
        return Reading(time_h[starts], embeddings[starts], own_hpf, isotonic_regression(own_hpf).x, similarity)

    def stage(self, embryo_id: str, elapsed_h: FloatArray, embeddings: FloatArray) -> Staging:
        clip = self.predictor.clip
        if not len(clips := clip.rows(elapsed_h)):
            return Staging.none(len(elapsed_h), limits.no_whole_clip(clip.span_h))
        reading = self.read(embryo_id, elapsed_h, embeddings, clips)
        found = readings.stage(self.ages_hpf, self.anchors.unit_h, self.calibration, reading)
        whole = Staging.none(len(elapsed_h), found.misfit)
        for name in ("stage_hpf", "sd_h", "unsmoothed_hpf", "weight", "in_range"):
            getattr(whole, name)[clips[:, 0]] = getattr(found, name)
        begins_none = np.isin(np.arange(len(elapsed_h)), clips[:, 0], invert=True)
        return replace(whole, as_stills=found.as_stills, begins_no_clip=begins_none)

    def save(self, path: Path) -> None:
        arrays = {_WEIGHTS + name: value.cpu().numpy() for name, value in self.predictor.network.state_dict().items()}
        arrays |= {"centre": self.centre, "ages_hpf": self.ages_hpf}
        save_anchored(path, self.predictor.recipe, self.anchors, self.calibration, arrays)

    @classmethod
    def load(cls, path: Path) -> EtfModel:
        recipe, anchors, calibration, arrays = load_anchored(path, EtfRecipe)
        network = Network(recipe)
        network.load_state_dict({name: torch.tensor(arrays[_WEIGHTS + name]) for name in network.state_dict()})
        return cls(Predictor(recipe, network), arrays["centre"], anchors, arrays["ages_hpf"], calibration)
