"""A fitted `foldingnet`. Its embeddings are the clouds' codes, less the reference's mean."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from devtempo_models.analysis.profiles import Anchors
from devtempo_models.arrays import Cloud, FloatArray
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging import readings
from devtempo_models.staging.anchoring import draw_anchors, load_anchored, save_anchored
from devtempo_models.staging.foldingnet.coder import Coder
from devtempo_models.staging.foldingnet.network import Autoencoder, regression
from devtempo_models.staging.foldingnet.recipe import FoldingRecipe
from devtempo_models.staging.foldingnet.teaching import held_clouds, trained_coder, trained_regression
from devtempo_models.staging.interface import Pictures, ReferenceEmbryo, Staging
from devtempo_models.staging.limits import MIN_POINTS_SPAN_H, covered_ages_hpf
from devtempo_models.staging.readings import Calibration, Reading

_N_ANCHORS = 8


def between_envelopes(values: FloatArray) -> FloatArray:
    """The mean of the highest value so far and the lowest still to come. It never falls."""
    return np.asarray((np.maximum.accumulate(values) + np.minimum.accumulate(values[::-1])[::-1]) / 2)


@dataclass(frozen=True)
class Timer:
    """From clouds to ages."""

    coder: Coder
    regression: torch.nn.Module
    centre: FloatArray
    scale: FloatArray
    # The regression gives -0.5 and 0.5 for these two.
    span_hpf: FloatArray

    @classmethod
    def fit(cls, coder: Coder, embryos: Sequence[ReferenceEmbryo], name: str, workshop: Workshop) -> Timer:
        age_hpf = np.concatenate([embryo.age_hpf for embryo in embryos])
        share, clouds = (age_hpf - age_hpf.min()) / np.ptp(age_hpf), held_clouds(coder.recipe, embryos)
        return cls(coder, *trained_regression(coder, clouds, share, name, workshop), np.quantile(age_hpf, [0, 1]))

    def embed(self, pictures: Pictures) -> FloatArray:
        return np.asarray((self.coder.codes(pictures.crops(range(len(pictures.features)))) - self.centre) / self.scale)

    def own_hpf(self, embeddings: FloatArray) -> FloatArray:
        with torch.inference_mode():
            share = self.regression(torch.tensor(embeddings, dtype=torch.float32))[:, 0].numpy() + 0.5
        return np.asarray(np.interp(share, [0, 1], self.span_hpf))

    def aligned_hpf(self, pictures: Pictures, elapsed_h: FloatArray) -> FloatArray:
        return between_envelopes(self.own_hpf(self.embed(pictures)))


@dataclass(frozen=True)
class FoldingModel:
    timer: Timer
    anchors: Anchors
    calibration: Calibration

    @classmethod
    def fit(
        cls, recipe: FoldingRecipe, reference: Sequence[ReferenceEmbryo], ids: Collection[str], workshop: Workshop
    ) -> FoldingModel:
        training, held_out = ([e for e in reference if (e.embryo_id in ids) == wanted] for wanted in (True, False))
        first, last = covered_ages_hpf([embryo.age_hpf for embryo in training], MIN_POINTS_SPAN_H)
        timer = Timer.fit(
            trained_coder(recipe, held_clouds(recipe, training), workshop), training, "regression", workshop
        )
        codes = {embryo.embryo_id: timer.embed(embryo.pictures) for embryo in reference}
        anchors = draw_anchors(training, codes, (first, last), _N_ANCHORS, recipe.seed)
        model = cls(timer, anchors, readings.calibrate(anchors.age_hpf, anchors.unit_h, []))
        unseen = [
            model.read(embryo.embryo_id, embryo.age_hpf[covered], codes[embryo.embryo_id][covered])
            for embryo in held_out
            if (covered := (embryo.age_hpf >= first) & (embryo.age_hpf <= last)).any()
        ]
        return replace(model, calibration=readings.calibrate(anchors.age_hpf, anchors.unit_h, unseen))

    @property
    def n_parameters(self) -> int:
        return sum(parameter.numel() for parameter in _networks(self.timer).parameters())

    def embed(self, pictures: Pictures) -> FloatArray:
        return self.timer.embed(pictures)[None]

    def reconstruction(self, cloud: Cloud) -> tuple[Cloud, Cloud]:
        return self.timer.coder.reconstruction(cloud)

    def read(self, embryo_id: str, time_h: FloatArray, embeddings: FloatArray) -> Reading:
        own_hpf = self.timer.own_hpf(embeddings).clip(*self.anchors.age_hpf[[0, -1]])
        similarity = self.anchors.profiles(embeddings, embryo_id)[0].max(axis=1)
        return Reading(time_h, embeddings, own_hpf, between_envelopes(own_hpf), similarity)

    def stage(self, embryo_id: str, elapsed_h: FloatArray, embeddings: FloatArray) -> Staging:
        reading = self.read(embryo_id, elapsed_h, embeddings)
        return readings.stage(self.anchors.age_hpf, self.anchors.unit_h, self.calibration, reading)

    def save(self, path: Path) -> None:
        timer = self.timer
        arrays = {name: value.cpu().numpy() for name, value in _networks(timer).state_dict().items()}
        arrays |= {"centre": timer.centre, "scale": timer.scale, "span_hpf": timer.span_hpf}
        save_anchored(
            path, timer.coder.recipe, self.anchors, self.calibration, arrays | {"frame_um": timer.coder.frame_um}
        )

    @classmethod
    def load(cls, path: Path) -> FoldingModel:
        recipe, anchors, calibration, arrays = load_anchored(path, FoldingRecipe)
        coder = Coder(recipe, Autoencoder(recipe), arrays["frame_um"])
        timer = Timer(coder, regression(), arrays["centre"], arrays["scale"], arrays["span_hpf"])
        networks = _networks(timer).eval()
        networks.load_state_dict({name: torch.tensor(arrays[name]) for name in networks.state_dict()})
        return cls(timer, anchors, calibration)


def _networks(timer: Timer) -> torch.nn.Module:
    return torch.nn.ModuleDict({"autoencoder": timer.coder.network, "regression": timer.regression})
