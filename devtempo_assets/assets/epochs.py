"""Divide each embryo's recording into epochs, by its likeness to itself."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from devtempo_assets.assets.embeddings import embeddings
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.frames import each_embryo, frame_inputs, parts_of, usable, vectors
from devtempo_assets.assets.model_embeddings import model_embeddings, staged_cohorts
from devtempo_assets.assets.segments import segments
from devtempo_assets.assets.sheets import sheets
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task
from devtempo_assets.reports.epochs import epoch_sheet_row
from devtempo_assets.storage.pixels import jpegs_of
from devtempo_assets.tables import EPOCHS, FIGURES, SELF_SIMILARITIES
from devtempo_models.analysis.epochs import MIN_FRAMES, Epochs, feature_parts, find_epochs, paper_starts
from devtempo_models.analysis.frame_quality import DEAD
from devtempo_models.arrays import FloatArray

_MAX_STORED_TIMES = 120
_SHOWN = ["first_frame", "middle_frame", "last_frame"]


def plan(scope: Scope) -> list[Task]:
    by_model = scope.output(sheets).facts.get("epoch_embeddings") == "model"
    versions = {
        field: champion["version"] for c, champion in staged_cohorts(scope) for field in c["fields"] if by_model
    }
    fields: dict[int | None, list[str]] = defaultdict(list)
    for cohort in scope.output(embryos).facts.get("cohorts", ()):
        # Most descriptors of a cloud flicker from frame to frame, and would give epochs of their own.
        if cohort.get("modality") != "points":
            fields[versions.get(cohort["fields"][0])] += cohort["fields"]
    tasks = []
    for version, own in fields.items():
        step = embeddings if version is None else model_embeddings
        compute = partial(_divide, scope, step, own, version)
        tasks.append(
            Task(
                str(version),
                frame_inputs(scope, step, own),
                compute,
                sum(part.n_rows[step.name] for part in parts_of(scope, step, own)),
            )
        )
    return tasks


def _divide(scope: Scope, step: Step, fields: list[str], version: int | None, advance: Advance) -> Result:
    boxes = {part.key: part for part in scope.output(segments).parts}
    spans, matrices, figures = [], [], []
    for embryo_id, frames in each_embryo(scope, step, fields, () if version is None else ["ensemble"]):
        advance(len(frames))
        # Decay would outweigh all that came before it. It is divided too, since a call of death can be wrong.
        lives = {False: usable(frames), True: frames[frames["unstaged_reason"] == DEAD]}
        found = {dead: find_epochs(_members(own)) for dead, own in lives.items() if len(own) >= MIN_FRAMES}
        if not found:
            continue
        rows = [row | {"after_death": dead} for dead, own in found.items() for row in _spans(lives[dead], own)]
        spans += [row | {"embryo_id": embryo_id, "epoch": number} for number, row in enumerate(rows, start=1)]
        if False in found:
            matrices.append(_matrix(lives[False], found[False]).assign(embryo_id=embryo_id))
        shown = [row[name] for row in rows for name in _SHOWN]
        jpegs = jpegs_of(scope.ledger, boxes[frames["field"].iloc[0]], embryo_id, shown)
        strips = [jpegs[start : start + len(_SHOWN)] for start in range(0, len(jpegs), len(_SHOWN))]
        figures.append(epoch_sheet_row(scope.partition, embryo_id, rows, strips))
    named = {"experiment": scope.partition, "model_version": version}
    stored = pd.concat(matrices).assign(**named) if matrices else pd.DataFrame()
    return Result({EPOCHS: [row | named for row in spans], SELF_SIMILARITIES: stored, FIGURES: figures})


def _members(frames: pd.DataFrame) -> FloatArray:
    own = vectors(frames)
    if "ensemble" not in frames:
        return feature_parts(own)
    return np.hstack([own, vectors(frames, "ensemble")]).reshape(len(own), -1, own.shape[1]).transpose(1, 0, 2)


def _spans(frames: pd.DataFrame, found: Epochs) -> list[dict[str, Any]]:
    frame, elapsed_h = frames["frame"].tolist(), frames["elapsed_h"].tolist()
    return [
        {
            "start_elapsed_h": elapsed_h[start],
            "end_elapsed_h": elapsed_h[min(end, len(frame) - 1)],
            **dict(zip(_SHOWN, (frame[start], frame[(start + end - 1) // 2], frame[end - 1]), strict=True)),
            "support": support,
        }
        for start, end, support in zip(
            [0, *found.starts], [*found.starts, len(frame)], [None, *found.support], strict=True
        )
    ]


def _matrix(frames: pd.DataFrame, found: Epochs) -> pd.DataFrame:
    step = -(-len(found.point_rows) // _MAX_STORED_TIMES)
    kept = found.matrices[:, ::step, ::step].astype(np.float32)
    columns = {
        "elapsed_h": frames["elapsed_h"].to_numpy()[found.point_rows[::step]],
        "similarity_mean": list(kept.mean(axis=0)),
        "similarity_sd": list(kept.std(axis=0)),
        "paper_boundary": np.isin(np.arange(kept.shape[1]), paper_starts(found.matrices.mean(axis=0)) // step),
    }
    return pd.DataFrame(columns)


epochs = Step(
    EPOCHS,
    code_version="1",
    plans=(plan,),
    after=(sheets, segments, embeddings, embryos, model_embeddings),
    side_tables=(SELF_SIMILARITIES, FIGURES),
    sets_aside=False,
)
