"""From a reference to an `etf` model: train or take its network, and then anchor and calibrate it."""

from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from devtempo_models.errors import TooLittleDataError
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.anchoring import draw_anchors, frame_interval_h
from devtempo_models.staging.etf.model import EtfModel
from devtempo_models.staging.etf.network import Network
from devtempo_models.staging.etf.predictor import Predictor
from devtempo_models.staging.etf.recipe import EtfRecipe
from devtempo_models.staging.etf.teaching import new_network, teach_ages
from devtempo_models.staging.interface import ReferenceEmbryo
from devtempo_models.staging.limits import MIN_REFERENCE_SPAN_H, covered_ages_hpf
from devtempo_models.staging.readings import calibrate

_N_ANCHORS = 10
# The default's clips step by about this share of the reference's span: 24 min in a day.
_INTERVAL_SHARE = 1 / 60


def fit(
    recipe: EtfRecipe,
    start: Network | None,
    known_hpf: tuple[float, float],
    reference: Sequence[ReferenceEmbryo],
    ids: Collection[str],
    workshop: Workshop,
) -> EtfModel:
    """With no `ids` to learn from, `start` stays as it is. It reads clips that begin within `known_hpf`."""
    training, held_out = ([e for e in reference if (e.embryo_id in ids) == wanted] for wanted in (True, False))
    normal = training or held_out
    first, last = covered_ages_hpf([embryo.age_hpf for embryo in normal])
    if recipe.clip_interval_min is None:
        own_h = frame_interval_h(normal)
        n_skipped = max(round(_INTERVAL_SHARE * (last - first) / own_h), 1) if recipe.view == "unrolled" else 1
        recipe = recipe.model_copy(update={"clip_interval_min": 60 * own_h * n_skipped})
    predictor = Predictor(recipe, deepcopy(start) if start else new_network(recipe, np.linspace(first, last)))
    youngest, oldest = max(first, known_hpf[0]), min(last - predictor.clip.span_h, known_hpf[1])
    if oldest - youngest < MIN_REFERENCE_SPAN_H:
        raise TooLittleDataError(
            f"clips of {predictor.clip.span_h:.1f} h could begin in only {max(oldest - youngest, 0):.1f} h of this "
            f"reference ({first:.1f} to {last:.1f} hpf), and a model needs {MIN_REFERENCE_SPAN_H:g} h. Add a longer "
            "reference recording, or train with a lower `clip_len`."
        )
    if training:
        teach_ages(predictor, training, held_out, workshop)
    tokens = {}
    with workshop.progress("anchors", len(reference)) as advance:
        for embryo in reference:
            tokens[embryo.embryo_id] = predictor.tokens_of(embryo.pictures)
            advance(1)
    centre = np.concatenate([tokens[embryo.embryo_id] for embryo in normal]).mean(axis=0)
    embeddings = {embryo_id: own - centre for embryo_id, own in tokens.items()}
    anchors = draw_anchors(normal, embeddings, (youngest, last), _N_ANCHORS, recipe.seed)
    ages_hpf = anchors.age_hpf[: max(np.searchsorted(anchors.age_hpf, oldest + 1e-6), 2)]
    model = EtfModel(predictor, centre, anchors, ages_hpf, calibrate(ages_hpf, anchors.unit_h, []))
    unseen = [
        model.read(embryo.embryo_id, embryo.age_hpf, embeddings[embryo.embryo_id], clips)
        for embryo in held_out
        if len(clips := predictor.clip.rows_between(embryo.age_hpf, youngest, oldest))
    ]
    return replace(model, calibration=calibrate(ages_hpf, anchors.unit_h, unseen))
