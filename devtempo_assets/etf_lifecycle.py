"""What only `etf` models can do: come from a checkpoint, be fine-tuned, be taken apart and be explained."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from devtempo_assets import lifecycle
from devtempo_assets.assets.cohorts import group_of
from devtempo_assets.assets.embeddings import embeddings
from devtempo_assets.assets.frames import each_embryo, usable
from devtempo_assets.assets.pictures import pictures_of
from devtempo_assets.assets.reference import Origin, Reference
from devtempo_assets.assets.segments import segments
from devtempo_assets.assets.step import Scope
from devtempo_assets.settings import Home
from devtempo_assets.storage import registry, registry_store
from devtempo_assets.storage.ledger import Ledger
from devtempo_models.arrays import FloatArray
from devtempo_models.errors import InputError, TooLittleDataError
from devtempo_models.learning.recipes import choose_recipe
from devtempo_models.learning.workshop import Progress
from devtempo_models.staging.etf.checkpoint import read_checkpoint
from devtempo_models.staging.etf.evaluation import clip_errors
from devtempo_models.staging.etf.method import EtfMethod
from devtempo_models.staging.etf.model import EtfModel
from devtempo_models.staging.etf.pixels import prepared
from devtempo_models.staging.etf.recipe import ARCHITECTURE, FAMILIES, PRESETS, VARIANTS, fine_tuning
from devtempo_models.staging.etf.saliency import Saliency, smooth_grad
from devtempo_models.staging.limits import no_whole_clip
from devtempo_models.staging.trained import TrainedModel

_N_EXPLAINED = 5


@dataclass(frozen=True)
class Version:
    row: dict[str, Any]
    trained: TrainedModel
    model: EtfModel


def load_version(home: Home, version: int) -> Version:
    trained = registry.load_model(home, row := lifecycle.version_row(home, version))
    if not isinstance(model := trained.fits[0], EtfModel):
        raise InputError(f"version {version} is {row['method']}. Make one with: devtempo train --method etf")
    return Version(row, trained, model)


def checkpoint_method(path: Path, interval_min: float, known_hpf: tuple[float, float]) -> tuple[EtfMethod, Origin]:
    method = EtfMethod(*read_checkpoint(path, interval_min), known_hpf)
    return method, Origin({"imported_from": f"{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()}"})


def fine_tuning_method(home: Home, parent: Version, changes: Mapping[str, str]) -> tuple[EtfMethod, Origin]:
    if fixed := sorted(changes.keys() & ARCHITECTURE):
        raise InputError(f"a fine-tuning keeps its parent's `{fixed[0]}`. To change it, train a new model.")
    predictor, row = parent.model.predictor, parent.row
    recipe = choose_recipe("etf", {"": fine_tuning(predictor.recipe)}, "", changes)
    run_id = registry_store.connect(home).get_model_version(row["mlflow_name"], str(row["mlflow_version"])).run_id
    origin = Origin({"parent_version": row["version"]}, run_id, list(parent.trained.fit_of))
    return EtfMethod(recipe, predictor.network), origin


def errors_of(reference: Reference, versions: Sequence[Version]) -> list[dict[str, Any]]:
    """On the same held-out embryos, and at the ages where the last version can begin a clip."""
    unseen = lifecycle.unseen_embryos(reference, [own.trained for own in versions])
    first, last = versions[-1].model.ages_hpf[[0, -1]]
    return [
        {"version": own.row["version"], "n_parameters": own.model.n_parameters}
        | clip_errors(own.model.predictor, unseen, (first, last))
        for own in versions
    ]


def rungs(parts: Sequence[str], preset: str, changes: Mapping[str, str]) -> dict[str, EtfMethod]:
    """`full` comes last, since its clips are the longest."""
    own: dict[str, dict[str, str]] = {variant: {"variant": variant} for variant in VARIANTS[:-1] if "variants" in parts}
    own |= {f"full, no {family}": {family: "false"} for family in FAMILIES if "augmentations" in parts}
    if set_here := sorted(changes.keys() & {"variant"}.union(*own.values())):
        raise InputError(f"the ladder itself sets `{set_here[0]}`. Leave it out.")
    return {
        name: EtfMethod(choose_recipe("etf", PRESETS, preset, {**changes, **keys}))
        for name, keys in {**own, "full": dict[str, str]()}.items()
    }


def climb(reference: Reference, methods: Mapping[str, EtfMethod], progress: Progress) -> list[dict[str, Any]]:
    """A rung that was trained before, with these settings on this reference, is not trained again."""
    versions = []
    for name, method in methods.items():
        made = [
            row["version"]
            for row in registry.model_rows(reference.home)
            if row.get("reference_fingerprint") == reference.fingerprint
            and json.loads(row["settings"]) == method.recipe.model_dump()
            and not row.get("parent_version")
        ]

        def named(label: str, total: int, name: str = name) -> Any:
            return progress(f"{name}: {label}", total)

        versions.append(
            load_version(reference.home, max(made) if made else lifecycle.train_model(reference, method, named))
        )
    return [{"rung": name} | row for name, row in zip(methods, errors_of(reference, versions), strict=True)]


def by_clip_length(home: Home, version: Version, lengths: Sequence[int]) -> list[dict[str, Any]]:
    """The same weights on the same first frames. By default a sixth, a half and all of the length that it learned."""
    (reference,) = lifecycle.chosen_references(home, *group_of(version.row))
    unseen, predictor = lifecycle.unseen_embryos(reference, [version.trained]), version.model.predictor
    learned = predictor.clip
    clips = [
        replace(learned, n_frames=n) for n in sorted(set(lengths) or {-(-learned.n_frames // k) for k in (6, 2, 1)})
    ]
    first, last = version.model.ages_hpf[[0, -1]]
    last -= max(clips[-1].span_h - learned.span_h, 0)
    return [
        {"clip_len": clip.n_frames, "span_h": clip.span_h} | clip_errors(predictor, unseen, (first, last), clip)
        for clip in clips
    ]


def explain(
    home: Home, version: Version, experiment: str, field: str, embryo_id: str
) -> Iterator[tuple[list[int], FloatArray, Saliency]]:
    """For clips spread over the embryo's life: their frames, those frames' `elapsed_h`, and what mattered in them."""
    scope, predictor = Scope(Ledger(home), experiment), version.model.predictor
    frames = usable(dict(each_embryo(scope, embeddings, [field]))[embryo_id])
    elapsed_h = frames["elapsed_h"].to_numpy()
    if not len(frames) or not len(clips := predictor.clip.rows(elapsed_h)):
        raise TooLittleDataError(no_whole_clip(predictor.clip.span_h), embryo_id)
    (boxes,) = (part for part in scope.output(segments).parts if part.key == field)
    pixels = prepared(predictor.recipe, pictures_of(scope, boxes, embryo_id, frames))
    for rows in clips[np.unique(np.linspace(0, len(clips) - 1, _N_EXPLAINED).round().astype(int))]:
        yield frames["frame"].iloc[rows].tolist(), elapsed_h[rows], smooth_grad(predictor, pixels[rows])
