"""Stage an array. It goes through the pipeline's own steps in a scratch home, and so gets the same numbers."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from devtempo_assets import tables as t
from devtempo_assets.assets.cohorts import group_of
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.model_embeddings import model_embeddings
from devtempo_assets.assets.models import models
from devtempo_assets.assets.pipeline import JOBS
from devtempo_assets.assets.runner import run_step
from devtempo_assets.assets.segments import segments
from devtempo_assets.assets.signatures import SIGNATURES
from devtempo_assets.assets.step import Scope
from devtempo_assets.assets.tempo_slopes import tempo_slopes
from devtempo_assets.assets.training_ids import get_training_signatures
from devtempo_assets.assets.trajectories import trajectories
from devtempo_assets.settings import Home
from devtempo_assets.sheets.facility import Settings
from devtempo_assets.storage import registry
from devtempo_assets.storage.experiments import register
from devtempo_assets.storage.home import open_home
from devtempo_assets.storage.ledger import WHOLE_HOME, Entry, Ledger, Part
from devtempo_models.arrays import FloatArray
from devtempo_models.errors import InputError
from devtempo_models.formats.writing import write_ome_tiff, write_points
from devtempo_models.segmentation.identity import CORNERS

_NAME = "array"


@dataclass(frozen=True)
class Staged:
    # One row per embryo: the columns of `tempo_slopes`, and `death_elapsed_h`.
    embryos: pd.DataFrame
    # One row per embryo and frame: those of `trajectories`, and in images the box.
    frames: pd.DataFrame
    # Frames that were set aside, and why.
    problems: list[str]


def stage_array(
    home: Home,
    frames: Any,
    frame_interval_min: float | None,
    elapsed_h: ArrayLike | None,
    start_age_hpf: float | None,
    cropped: bool,
    version: int | None,
) -> Staged:
    model = _model(home, version)
    species, reference_set, modality = group_of(model)
    sheet = {"species": species, "reference_set": reference_set, "modality": modality, "cropped": cropped}
    with TemporaryDirectory() as scratch:
        ledger = Ledger(open_home(Home(Path(scratch).resolve()), create=True))
        _write(folder := ledger.home.root / _NAME, frames, frame_interval_min, elapsed_h, modality)
        typed = {key: str(own) for key, own in (sheet | {"start_age_hpf": start_age_hpf}).items() if own is not None}
        scope = Scope(ledger, register(ledger.home, folder, typed, Settings(), has_moved=lambda *_: False))
        champion = model | {"path": str(home.root / model["path"])}
        champion[SIGNATURES] = get_training_signatures(Ledger(home), model)
        ledger.commit(models.name, WHOLE_HOME, Entry([Part("", "given", facts={"champions": [champion]})]))
        entries = [
            run_step(step, scope).entry
            for step in (*JOBS["read_experiment"], model_embeddings, trajectories, tempo_slopes)
        ]
        problems = [problem.reason for entry in entries for problem in entry.problems]
        if not scope.output(tempo_slopes).n_rows(t.TEMPO_SLOPES):
            raise InputError(next(iter([*problems, *(own.waiting for own in entries if own.waiting)])))
        deaths, boxes = scope.read(embryos, ["embryo_id", "death_elapsed_h"]), scope.read(segments)
        found = scope.read(trajectories).drop(columns="experiment")
        if len(boxes):
            found = found.merge(boxes[["embryo_id", "frame", *CORNERS]])
        return Staged(scope.read(tempo_slopes).drop(columns="experiment").merge(deaths), found, problems)


def _model(home: Home, version: int | None) -> dict[str, Any]:
    rows = registry.model_rows(home)
    chosen = [row for row in rows if (row["is_champion"] if version is None else row["version"] == version)]
    if len(chosen) != 1:
        known = [f"{row['version']} ({row['method']}, {', '.join(group_of(row))})" for row in rows]
        raise InputError(f"give `model`, one of this home's versions: {'; '.join(known) or 'it has none yet'}.")
    return chosen[0]


def _write(folder: Path, frames: Any, interval_min: float | None, elapsed_h: ArrayLike | None, modality: str) -> None:
    arrays = [np.asarray(frame) for frame in frames]
    shapes = {own.shape[modality == "points" :] for own in arrays}
    is_numbers = all(own.dtype.kind in "uif" for own in arrays)
    if modality == "points":
        if shapes != {(3,)} or not is_numbers:
            raise InputError("this model takes points: for each time, an array of numbers with three columns.")
        write_points(folder / "nuclei.parquet", arrays, _times_h(len(arrays), interval_min, elapsed_h).tolist())
        return
    if len(shapes) != 1 or len(shape := shapes.pop()) != 2 or min(shape) <= 4 or not is_numbers:
        raise InputError("give grey frames of one size, indexed [time, y, x]. For a single picture, give [picture].")
    write_ome_tiff(folder / "field.ome.tif", arrays, _times_h(len(arrays), interval_min, elapsed_h))


def _times_h(n_frames: int, interval_min: float | None, elapsed_h: ArrayLike | None) -> FloatArray:
    if n_frames > 1 and (interval_min is None) == (elapsed_h is None):
        raise InputError("give either `frame_interval_min` or `elapsed_h`. Time is never guessed.")
    times_h = np.arange(n_frames) * (interval_min or 0) / 60 if elapsed_h is None else np.asarray(elapsed_h, float)
    if (
        times_h.shape != (n_frames,)
        or times_h[0] != 0
        or not (np.isfinite(times_h).all() and all(np.diff(times_h) > 0))
    ):
        raise InputError(f"the times must begin at 0 and rise, with one for each of the {n_frames} frames.")
    return times_h
