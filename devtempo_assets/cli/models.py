"""`train`, `compare` and `promote`."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from devtempo_assets import lifecycle
from devtempo_assets.assets.cohorts import group_of
from devtempo_assets.assets.reference import Reference
from devtempo_assets.cli.output import print_records, progress_bar, say
from devtempo_assets.cli.run import bring_up_to_date, update_and_report
from devtempo_assets.cli.summary import home_option
from devtempo_assets.settings import Home, backbone_dir
from devtempo_assets.storage import registry
from devtempo_models.errors import InputError, TooLittleDataError
from devtempo_models.staging.methods import staging_method

_COMPARED = (
    "version",
    "method",
    "is_champion",
    "n_embryos",
    "n_withheld",
    "mae_h",
    "mean_error_h",
    "best_match_mae_h",
    "mae_gap_h",
    "gap_margin_h",
)


def train_models(
    home: Home,
    name: str,
    preset: str,
    changes: Mapping[str, str],
    species: str | None,
    reference_set: str | None,
    *,
    promote: bool,
) -> int:
    method = staging_method(name, preset, changes, backbone_dir=backbone_dir())
    bring_up_to_date(home)
    versions = []
    for reference in lifecycle.chosen_references(home, species, reference_set, method.modality):
        say(
            f"Training {name} on {reference.species}, reference set {reference.reference_set}. "
            "If it is stopped, the same command goes on."
        )
        versions.append(lifecycle.train_model(reference, method, progress_bar))
        say(f"\nTrained version {versions[-1]}.")
        champions = [row["version"] for row in registry.model_rows(home) if row["is_champion"]]
        try:
            _print_comparison(home, [reference], [*champions, versions[-1]], "table")
        except TooLittleDataError as error:
            say(f"It cannot be compared with the champion: {error}")
        say()
    return promote_versions(home, versions) if promote else update_and_report(home, [])


def train_detector(
    home: Home,
    name: str,
    preset: str,
    changes: Mapping[str, str],
    boxes: Path,
    images: Path | None,
    validate: Path | None,
    *,
    promote: bool,
) -> int:
    version = lifecycle.train_detector(
        home, name, preset, changes, progress_bar, boxes=boxes, images=images, validate=validate
    )
    is_named = promote or any(row["is_champion"] and row["version"] == version for row in registry.detector_rows(home))
    option = shlex.quote(f"detector={name if is_named else version}")
    say(f"Trained detector {version}. To use it: devtempo run FOLDER --set {option}{home_option(home)}")
    return promote_versions(home, [version] if promote else [])


def promote_versions(home: Home, versions: Sequence[int]) -> int:
    replaced = [registry.promote(home, version) for version in versions]
    code = update_and_report(home, [])
    for version in sorted(set(replaced) - {*versions, None}, key=str):
        say(f"  devtempo promote {version}{home_option(home)}    # to go back")
    return code


def compare(home: Home, versions: Sequence[int], species: str | None, reference_set: str | None, output: str) -> None:
    rows = [lifecycle.version_row(home, version) for version in versions]
    if len(groups := {group_of(row) for row in rows}) > 1:
        raise InputError(
            "these versions are of different species, modalities or reference sets, and so share no embryos."
        )
    chosen = lifecycle.chosen_references(home, *next(iter(groups), (species, reference_set, None)))
    _print_comparison(home, chosen, versions, output)


def _print_comparison(home: Home, chosen: Sequence[Reference], versions: Sequence[int], output: str) -> None:
    rows = [row for reference in chosen for row in lifecycle.compare_versions(home, reference, versions)]
    if output == "table":
        say("On the same held-out embryos. The gap is from the first row, with its 95% margin.")
    print_records(rows, output, _COMPARED)
