"""Read each embryo's points, once. For a run of points, this takes the place of `segments`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from devtempo_assets.assets.raw_images import frames_of, listed_fields, raw_images
from devtempo_assets.assets.sheets import sheets
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task
from devtempo_assets.storage.experiments import load_experiment
from devtempo_assets.storage.pixels import AXES
from devtempo_assets.tables import POINT_CLOUDS
from devtempo_models.formats.points import POINTS


def plan(scope: Scope) -> list[Task]:
    folder = load_experiment(scope.ledger.home, scope.partition).folder
    return [
        Task(
            field["field"],
            [field["pixel_fingerprint"], voxel_um],
            partial(_read, scope, folder, field, voxel_um),
            field["n_frames"],
        )
        for field, values in listed_fields(scope, points=True)
        for voxel_um in [values.get("voxel_size_um") or [1, 1, 1]]
    ]


def _read(scope: Scope, folder: Path, field: dict[Any, Any], voxel_um: Sequence[float], advance: Advance) -> Result:
    frames, rows = frames_of(scope, folder, field), []
    key = {"experiment": scope.partition, "embryo_id": f"{scope.partition}_{field['field']}", "field": field["field"]}
    with POINTS.open(frames) as read:
        for number, frame in enumerate(frames):
            axes = np.ascontiguousarray((read(frame) * voxel_um).T, dtype=np.float32)
            rows.append({**key, "frame": number, "n_points": axes.shape[1], **dict(zip(AXES, axes, strict=True))})
            advance(1)
    return Result({POINT_CLOUDS: rows}, {"n_frames_read": len(frames), "n_embryos": 1})


def metadata(scope: Scope) -> dict[str, str | float]:
    counts = scope.read(point_clouds, ["n_points"])["n_points"]
    return {"fewest_points": int(counts.min()), "most_points": int(counts.max())}


point_clouds: Step = Step(POINT_CLOUDS, code_version="1", plans=(plan,), after=(sheets, raw_images), metadata=metadata)
