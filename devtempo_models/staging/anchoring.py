"""Anchors for a network: reference embryos' own embeddings at evenly spaced ages."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from devtempo_models.analysis.batches import nearest_rows
from devtempo_models.analysis.profiles import Anchors
from devtempo_models.arrays import FloatArray
from devtempo_models.learning.recipes import Recipe
from devtempo_models.staging.interface import ReferenceEmbryo
from devtempo_models.staging.readings import Calibration

_MAX_AGES = 360


def frame_interval_h(embryos: Sequence[ReferenceEmbryo]) -> float:
    return float(np.median([np.median(np.diff(embryo.age_hpf)) for embryo in embryos]))


def draw_anchors(
    embryos: Sequence[ReferenceEmbryo],
    embeddings: Mapping[str, FloatArray],
    span_hpf: tuple[float, float],
    count: int,
    seed: int,
) -> Anchors:
    """At each age, embryos are drawn afresh. Where too few have a frame of that age, they repeat."""
    age_hpf = np.linspace(*span_hpf, min(round(np.ptp(span_hpf) / frame_interval_h(embryos)) + 1, _MAX_AGES))
    rng, count = np.random.default_rng(seed), min(count, len(embryos))
    rows = np.stack([nearest_rows(embryo.age_hpf, age_hpf, np.inf) for embryo in embryos], axis=1)
    off_h = np.abs(
        np.stack([e.age_hpf[own] for e, own in zip(embryos, rows.T, strict=True)], axis=1) - age_hpf[:, None]
    )
    is_near = off_h <= off_h.min(axis=1, keepdims=True) + age_hpf[1] - age_hpf[0]
    chosen = [np.resize(rng.permutation(np.flatnonzero(own)), count) for own in is_near]
    vectors = [[embeddings[embryos[e].embryo_id][rows[age, e]] for e in own.tolist()] for age, own in enumerate(chosen)]
    return Anchors(age_hpf, np.array(vectors), np.array([embryo.embryo_id for embryo in embryos])[chosen])


def save_anchored(
    path: Path, recipe: Recipe, anchors: Anchors, calibration: Calibration, arrays: Mapping[str, FloatArray]
) -> None:
    """The recipe says how crops are prepared, which must never differ between training and use."""
    arrays = {**arrays, "age_hpf": anchors.age_hpf, "anchors": anchors.embeddings, **vars(calibration)}
    notes = {"recipe": recipe.model_dump_json(), "owners": json.dumps(anchors.owners.tolist())}
    save_file({name: np.array(values, order="C") for name, values in arrays.items()}, path, notes)


def load_anchored[RecipeT: Recipe](
    path: Path, kind: type[RecipeT]
) -> tuple[RecipeT, Anchors, Calibration, dict[str, FloatArray]]:
    with safe_open(path, "np") as file:
        notes, arrays = file.metadata(), {name: file.get_tensor(name) for name in file.offset_keys()}
    anchors = Anchors(arrays["age_hpf"], arrays["anchors"], np.array(json.loads(notes["owners"])))
    calibration = Calibration(arrays["sd_h"], arrays["least_similarity"])
    return kind.model_validate_json(notes["recipe"]), anchors, calibration, arrays
