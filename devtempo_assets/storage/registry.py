"""Models in MLflow's registry.

MLflow stores absolute paths, which a moved home would break. So each version is tagged with a
relative path and a checksum, and is loaded through those.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from devtempo_assets.settings import Home, backbone_dir
from devtempo_assets.storage.home import digest, read_json
from devtempo_assets.storage.registry_store import connect, peek
from devtempo_models.errors import InputError, StoredDataError, UnreachableError

if TYPE_CHECKING:
    from devtempo_models.detection.network import Detector
    from devtempo_models.staging.trained import TrainedModel

CHAMPION = "champion"
ROW_TAG = "devtempo.row"
INPUTS_TAG = "devtempo.inputs"
RUN_TAG = "devtempo.run."
_ROW_KEYS = {"version", "path", "checksum"}
_IS_LIVE = "current_stage != 'Deleted_Internal'"


def registry_state(home: Home) -> str:
    """Changes when a version, an alias or one of devtempo's tags does, in the MLflow UI too."""
    return digest(_tags(home), peek(home, "SELECT * FROM registered_model_aliases ORDER BY 1, 2, 3"))


def n_deleted(home: Home) -> int:
    """How many versions were made and are gone. Making one more leaves it unchanged."""
    return last_version(home) - len(_rows(home))


def model_rows(home: Home) -> list[dict[str, Any]]:
    """The rows of the `models` table."""
    return [row for row in _rows(home) if "method" in row]


def detector_rows(home: Home) -> list[dict[str, Any]]:
    """The rows of the `detectors` table."""
    return [row for row in _rows(home) if "method" not in row]


def get_champion_key(row: Mapping[str, Any]) -> tuple[str, ...]:
    """Return what a version competes for. The name of its registered model can be edited in MLflow, so it is no key."""
    if "method" not in row:
        return (row["name"],)
    return row["species"], row["reference_set"], row.get("modality") or "images"


def _rows(home: Home) -> list[dict[str, Any]]:
    """Return one row for each of devtempo's versions, with at most one champion for each key.

    MLflow's "Promote model" copies a version with its tags. The oldest one stands for all its copies, and it is the
    champion if any copy in the same registered model has the alias.
    """
    aliases = peek(home, f"SELECT name, version FROM registered_model_aliases WHERE alias = '{CHAMPION}'")
    rows: dict[int, dict[str, Any]] = {}
    champions: dict[tuple[str, ...], int] = {}
    for name, version, key, value in _tags(home):
        if key == ROW_TAG and (row := _parse_tag(value, _ROW_KEYS)):
            row = rows.setdefault(row["version"], row | {"mlflow_name": name, "mlflow_version": version})
            if (name, version) in aliases and name == row["mlflow_name"]:
                champions[get_champion_key(row)] = row["version"]
    return [row | {"is_champion": version in champions.values()} for version, row in rows.items()]


def _parse_tag(value: str | None, required_keys: set[str]) -> dict[str, Any] | None:
    """Return None for a tag that was edited into something else."""
    with suppress(ValueError):
        if isinstance(content := json.loads(value or ""), dict) and required_keys <= content.keys():
            return content
    return None


def _tags(home: Home) -> list[Any]:
    """Return name, version, key and value of devtempo's tags on the live versions, oldest version first."""
    return peek(
        home,
        "SELECT name, version, key, value FROM model_version_tags JOIN model_versions USING (name, version) "
        f"WHERE {_IS_LIVE} AND key LIKE 'devtempo.%' ORDER BY creation_time, name, version, key",
    )


def run_rows(home: Home) -> list[dict[str, Any]]:
    """The rows of the `model_runs` table."""
    versions = {(row["mlflow_name"], row["mlflow_version"]): row["version"] for row in model_rows(home)}
    return [
        {"model_version": versions[name, version], "experiment": key.removeprefix(RUN_TAG)} | errors
        for name, version, key, value in _tags(home)
        if key.startswith(RUN_TAG) and (name, version) in versions and (errors := _parse_tag(value, {"n_held_out"}))
    ]


def find_untagged_versions(home: Home, listed_rows: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Return those of `listed_rows` whose version is still in MLflow, but whose row tag was deleted or made invalid."""
    tagged = {row["version"] for row in _rows(home)}
    live = peek(home, f"SELECT name, version, run_id FROM model_versions WHERE {_IS_LIVE}")
    run_ids = {(name, version): run_id for name, version, run_id in live}
    return [
        row
        for row in listed_rows
        if row["version"] not in tagged
        and run_ids.get((row["mlflow_name"], row["mlflow_version"])) in row["path"].split("/")
    ]


def restore_row_tag(home: Home, row: Mapping[str, Any]) -> None:
    derived_keys = ("mlflow_name", "mlflow_version", "is_champion", "reference_changed", "superseded_by")
    tag = {key: value for key, value in row.items() if key not in derived_keys}
    connect(home).set_model_version_tag(row["mlflow_name"], str(row["mlflow_version"]), ROW_TAG, json.dumps(tag))


def has_trained_on(home: Home, inputs: str) -> bool:
    return any((key, value) == (INPUTS_TAG, inputs) for _, _, key, value in _tags(home))


def can_stage(row: Mapping[str, Any]) -> bool:
    """False for a model that takes the embeddings of an earlier devtempo."""
    return bool(row["embedder"] == _embedder(row["method"]))


@cache
def _embedder(method: str) -> str:
    from devtempo_models.staging.methods import staging_method

    return staging_method(method).embedder


def choose_missing_champions(home: Home, former_champions: Collection[int]) -> list[int]:
    """Return a version for each key that has no usable champion: its former champion, or else its newest version."""
    rows = [row for row in _rows(home) if "method" not in row or can_stage(row)]
    rows.sort(key=lambda row: (row["is_champion"], row["version"] in former_champions, row["version"]))
    preferred = {get_champion_key(row): row for row in rows}
    return [row["version"] for row in preferred.values() if not row["is_champion"]]


def promote(home: Home, version: int) -> int | None:
    """Returns the champion that it replaces."""
    rows = _rows(home)
    row = next((row for row in rows if row["version"] == version), None)
    if row is None:
        raise InputError(f"there is no model version {version}. `devtempo status` lists them.")
    if "method" in row and not can_stage(row):
        raise InputError(f"model {version} takes the embeddings of an earlier devtempo. Promote a newer version.")
    checked_folder(home, row)
    client, key = connect(home), get_champion_key(row)
    client.set_registered_model_alias(row["mlflow_name"], CHAMPION, str(row["mlflow_version"]))
    replaced = next((other for other in rows if other["is_champion"] and get_champion_key(other) == key), None)
    # They differ after a registered model was renamed.
    if replaced and replaced["mlflow_name"] != row["mlflow_name"]:
        client.delete_registered_model_alias(replaced["mlflow_name"], CHAMPION)
    return replaced["version"] if replaced else None


def load_model(home: Home, row: Mapping[str, Any]) -> TrainedModel:
    """Load a row of the `models` table."""
    from devtempo_models.staging.methods import staging_method
    from devtempo_models.staging.trained import TrainedModel

    return TrainedModel.load(staging_method(row["method"], backbone_dir=backbone_dir()), checked_folder(home, row))


def detector_row(home: Home, name_or_version: str) -> dict[str, Any]:
    """A name stands for its champion."""
    rows = detector_rows(home)
    for row in rows:
        if name_or_version == str(row["version"]) or (row["is_champion"] and name_or_version == row["name"]):
            return row
    known = ", ".join(sorted({row["name"] for row in rows if row["is_champion"]})) or "none"
    # Results that an earlier detector gave must outlast a slip of the pen.
    raise UnreachableError(
        f"there is no detector {name_or_version!r}; this home has {known}. "
        "Train one with: devtempo train --method detector --name NAME --boxes PATH"
    )


def load_detector(home: Home, row: Mapping[str, Any]) -> Detector:
    from devtempo_models.detection.network import Detector

    return Detector.load(checked_folder(home, row))


def checked_folder(home: Home, row: Mapping[str, Any]) -> Path:
    folder = home.root / str(row["path"])
    if not folder.is_dir() or checksum(folder) != row["checksum"]:
        raise StoredDataError(f"the files of model {row['version']} are missing or changed. Restore them.", folder)
    return folder


def counter_path(home: Home) -> Path:
    return home.mlflow / "last_version.json"


def last_version(home: Home) -> int:
    """The counter outlives deleted versions, and the tags cover a crash before the counter was written."""
    return int(max([read_json(counter_path(home)) or 0, *(row["version"] for row in _rows(home))]))


def checksum(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
