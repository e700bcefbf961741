"""Train a model or a detector on request, and compare versions. The CLI and the Dagster job share this."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from devtempo_assets.assets.abnormalities import assessed_embryos
from devtempo_assets.assets.cohorts import group_of
from devtempo_assets.assets.models import require_consistent_reference
from devtempo_assets.assets.reference import Origin, Reference, make_model, references
from devtempo_assets.settings import Home, backbone_dir
from devtempo_assets.storage import registry
from devtempo_assets.storage.home import digest
from devtempo_assets.storage.ledger import Ledger
from devtempo_assets.storage.training_runs import registered_name, training_run
from devtempo_models.detection import recipe as detector_recipe
from devtempo_models.detection.examples import find_examples, split
from devtempo_models.errors import InputError, TooLittleDataError
from devtempo_models.learning.recipes import choose_recipe
from devtempo_models.learning.workshop import Progress
from devtempo_models.species import species_name
from devtempo_models.staging.comparison import BUDGET, compare_models
from devtempo_models.staging.interface import ReferenceEmbryo, StagingMethod
from devtempo_models.staging.trained import TrainedModel

_DEMO = "demo"


def chosen_references(
    home: Home, species: str | None, reference_set: str | None, modality: str | None = None
) -> list[Reference]:
    """The demo's counts only if it is named, or the only one."""
    every = references(Ledger(home))
    chosen = [
        own
        for own in every
        if own.species == species_name(species or own.species)
        and own.reference_set == (reference_set or own.reference_set).lower()
        and own.modality == (modality or own.modality)
    ]
    if not chosen:
        known = "; ".join(f"{own.species} {own.modality} in reference set {own.reference_set}" for own in every)
        raise InputError(
            f"there is no such reference{f' of {modality}' if modality else ''}. This home has: {known}."
            if known
            else "there is no reference that is wholly read. Run a recording of normal embryos with: "
            "devtempo run FOLDER --set reference=true --set start_age_hpf=HOURS"
        )
    return [own for own in chosen if own.reference_set != _DEMO] or chosen


def train_model(reference: Reference, method: StagingMethod, progress: Progress, origin: Origin | None = None) -> int:
    """The home must be up to date, for the champion's calls to be known."""
    require_consistent_reference(reference)
    return make_model(reference, method, progress, {}, _abnormal(reference), origin)


def version_row(home: Home, version: int) -> dict[str, Any]:
    for row in registry.model_rows(home):
        if row["version"] == version and registry.can_stage(row):
            return row
    raise InputError(f"there is no model version {version} that can stage. `devtempo status` lists them.")


def unseen_embryos(reference: Reference, models: Sequence[TrainedModel]) -> list[ReferenceEmbryo]:
    """Normal ones that none of these models learned from."""
    seen = {i for i in reference.embryo_ids() if any(model.in_sample(i) for model in models)}
    if not (unseen := reference.embryos(BUDGET, seen | _abnormal(reference))):
        raise TooLittleDataError(
            "no reference embryo was held out from all of these versions. Name fewer, or add a reference run."
        )
    return unseen


def _abnormal(reference: Reference) -> set[str]:
    """By the champion, or by an earlier training on this reference. A network is blind to those that it learned."""
    flagged = {i for member, _ in reference.shares for i in assessed_embryos(member).query("abnormal")["embryo_id"]}
    for row in registry.model_rows(reference.home):
        if row.get("reference_fingerprint") == reference.fingerprint:
            flagged.update(json.loads(row["left_out"]))
    return flagged & set(reference.embryo_ids())


def train_detector(
    home: Home,
    name: str,
    preset: str,
    changes: Mapping[str, str],
    progress: Progress,
    *,
    boxes: Path,
    images: Path | None = None,
    validate: Path | None = None,
) -> int:
    recipe = choose_recipe(detector_recipe.METHOD, detector_recipe.PRESETS, preset, changes)
    if not (name := " ".join(name.lower().split())) or name.isdigit():
        raise InputError("a detector's name needs a letter, since the sheet takes a number for a version.")
    examples = find_examples(boxes, images)
    training, held_out = (examples, find_examples(validate, images)) if validate else split(examples)
    if shared := {path.resolve() for path, _ in training} & {path.resolve() for path, _ in held_out}:
        raise InputError("it is among the images to learn from, so it cannot judge the detector.", min(shared))
    data = digest([(str(path.resolve()), path.stat().st_size, own.boxes.tolist()) for path, own in training])
    from devtempo_models.detection.teaching import fit_detector

    with training_run(home, detector_recipe.METHOD, recipe, {"name": name}, data, progress) as run:
        detector, scores = fit_detector(recipe, training, held_out, backbone_dir(), run.workshop)
        sizes = {
            "n_images": len(training),
            "n_boxes": sum(len(own.boxes) for _, own in training),
            "n_held_out": len(held_out),
        }
        row = {"name": name, **sizes, **scores}
        version = run.register(registered_name("detector", name), row, sizes | scores, detector.save, {})
    if not any(own["is_champion"] for own in registry.detector_rows(home) if own["name"] == name):
        registry.promote(home, version)
    return version


def compare_versions(home: Home, reference: Reference, versions: Sequence[int] = ()) -> list[dict[str, Any]]:
    """These versions of the reference's models, or all, on its normal embryos that none of them learned from."""
    rows = [
        row
        for row in registry.model_rows(home)
        if group_of(row) == (reference.species, reference.reference_set, reference.modality)
        and registry.can_stage(row)
        and (row["version"] in versions or not versions)
    ]
    if not rows:
        return []
    rows.sort(key=lambda row: (not row["is_champion"], row["version"]))
    models = [registry.load_model(home, row) for row in rows]
    unseen = unseen_embryos(reference, models)
    names = ("version", "method", "is_champion")
    return [
        {name: row[name] for name in names} | own for row, own in zip(rows, compare_models(models, unseen), strict=True)
    ]
