"""The `twin` method behind the staging interface. PyTorch is imported only once a network is needed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from devtempo_models.analysis.profiles import Anchors
from devtempo_models.arrays import FloatArray
from devtempo_models.learning.backbones import RESNET50
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging import readings
from devtempo_models.staging.anchoring import draw_anchors, frame_interval_h, load_anchored, save_anchored
from devtempo_models.staging.interface import Budget, Pictures, ReferenceEmbryo, Staging
from devtempo_models.staging.limits import covered_ages_hpf
from devtempo_models.staging.readings import Calibration, Reading
from devtempo_models.staging.twin.recipe import TwinRecipe

if TYPE_CHECKING:
    from devtempo_models.staging.twin.embedder import Embedder

_WEIGHTS = "members."


def matched(anchors: Anchors, embryo_id: str, time_h: FloatArray, embeddings: FloatArray) -> Reading:
    """A frame's own reading is the paper's: the age of the most similar anchor."""
    profiles = anchors.profiles(embeddings, embryo_id)[0]
    own_hpf, path_hpf = anchors.age_hpf[[profiles.argmax(axis=1), anchors.matched_rows(profiles, time_h)]]
    return Reading(time_h, embeddings, own_hpf, path_hpf, profiles.max(axis=1))


@dataclass(frozen=True)
class TwinModel:
    embedder: Embedder
    anchors: Anchors
    calibration: Calibration

    @property
    def n_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.embedder.members[0].parameters())

    def embed(self, pictures: Pictures) -> FloatArray:
        return self.embedder(pictures)

    def stage(self, embryo_id: str, elapsed_h: FloatArray, embeddings: FloatArray) -> Staging:
        reading = matched(self.anchors, embryo_id, elapsed_h, embeddings)
        return readings.stage(self.anchors.age_hpf, self.anchors.unit_h, self.calibration, reading)

    def save(self, path: Path) -> None:
        weights = {_WEIGHTS + name: value.cpu().numpy() for name, value in self.embedder.members.state_dict().items()}
        save_anchored(path, self.embedder.trunk.recipe, self.anchors, self.calibration, weights)


@dataclass(frozen=True)
class TwinMethod:
    recipe: TwinRecipe
    backbone_dir: Path | None = None
    name: str = "twin"
    modality: str = "images"
    embedder: str = f"{RESNET50.name}/1"

    @property
    def budget(self) -> Budget:
        # The paper's network holds its crops in memory; its authors trained on 44,000.
        return Budget(1, 440, 44_000) if self.recipe.network == "paper" else Budget(1, 24, 2400)

    def fit(
        self, reference: Sequence[ReferenceEmbryo], training_sets: Sequence[Collection[str]], workshop: Workshop
    ) -> list[TwinModel]:
        return [self._fit(reference, ids, workshop) for ids in training_sets]

    def _fit(self, reference: Sequence[ReferenceEmbryo], ids: Collection[str], workshop: Workshop) -> TwinModel:
        training, held_out = ([e for e in reference if (e.embryo_id in ids) == wanted] for wanted in (True, False))
        first, last = covered_ages_hpf([embryo.age_hpf for embryo in training])
        from devtempo_models.staging.twin.embedder import Embedder
        from devtempo_models.staging.twin.network import Trunk
        from devtempo_models.staging.twin.teaching import trained_members

        trunk = Trunk(self.recipe, self.backbone_dir)
        embedder = Embedder(trunk, trained_members(trunk, training, held_out, frame_interval_h(training), workshop))
        embeddings = {}
        with workshop.progress("anchors", len(reference)) as advance:
            for embryo in reference:
                embeddings[embryo.embryo_id] = embedder(embryo.pictures)[0]
                advance(1)
        anchors = draw_anchors(training, embeddings, (first, last), self.recipe.anchors, self.recipe.seed)
        unseen = [
            matched(anchors, embryo.embryo_id, embryo.age_hpf[covered], embeddings[embryo.embryo_id][covered])
            for embryo in held_out
            if (covered := (embryo.age_hpf >= first) & (embryo.age_hpf <= last)).any()
        ]
        return TwinModel(embedder, anchors, readings.calibrate(anchors.age_hpf, anchors.unit_h, unseen))

    def load(self, path: Path) -> TwinModel:
        import torch

        from devtempo_models.staging.twin.embedder import Embedder
        from devtempo_models.staging.twin.network import Trunk

        recipe, anchors, calibration, arrays = load_anchored(path, TwinRecipe)
        trunk = Trunk(recipe, self.backbone_dir)
        members = torch.nn.ModuleList(trunk.new_member() for _ in range(recipe.n_members)).eval()
        members.load_state_dict({name: torch.tensor(arrays[_WEIGHTS + name]) for name in members.state_dict()})
        return TwinModel(Embedder(trunk, members), anchors, calibration)
