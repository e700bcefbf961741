"""Recognize a model's training embryos under other names, so that they are held out or marked `in_sample`."""

from collections.abc import Mapping
from typing import Any

from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.signatures import SIGNATURES
from devtempo_assets.assets.step import Scope
from devtempo_assets.storage.ledger import Ledger
from devtempo_models.analysis.duplicates import index_signatures
from devtempo_models.staging.trained import read_training_signatures


def get_training_signatures(ledger: Ledger, model: Mapping[str, Any]) -> dict[str, str]:
    """Return them by embryo_id, for a row of `models`. Those that the model does not store come from the home."""
    try:
        stored = read_training_signatures(ledger.home.root / model["path"])
    except OSError, ValueError:
        return {}  # Loading the model reports its missing or damaged files.
    signatures: dict[str, str] = {}
    # An embryo_id starts with its experiment's id, which has no underscore.
    for experiment in {embryo_id.partition("_")[0] for embryo_id, signature in stored.items() if not signature}:
        signatures |= ledger.output(embryos.name, experiment).facts.get(SIGNATURES, {})
    return {embryo_id: signature or signatures.get(embryo_id, "") for embryo_id, signature in stored.items()}


def find_training_ids(scope: Scope, model: Mapping[str, Any]) -> dict[str, str]:
    """Return the id under which `model` learned from each embryo of this experiment, where that id is another.

    One identical frame is sufficient: whatever else differs, it shows the same embryo.
    """
    index = index_signatures(model.get(SIGNATURES) or get_training_signatures(scope.ledger, model))
    training_ids = {}
    for embryo_id, signature in scope.output(embryos).facts.get(SIGNATURES, {}).items():
        matches = [match for token in signature.split() for match in index.get(token, ())]
        if matches and embryo_id not in matches:
            training_ids[embryo_id] = max(matches, key=matches.count)
    return training_ids


def select_field(training_ids: Mapping[str, str], experiment: str, field: str) -> dict[str, str]:
    """Return the items of one field, whose embryo ids are `experiment_field` with or without `_eNN`."""
    prefix = f"{experiment}_{field}"
    return {key: value for key, value in training_ids.items() if prefix in (key, key.rpartition("_")[0])}
