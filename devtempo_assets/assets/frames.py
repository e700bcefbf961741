"""Join stored tables into each embryo's frames, as methods and analyses take them."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.exclusions import curation_of
from devtempo_assets.assets.finders import found_by_field, sightings
from devtempo_assets.assets.raw_images import raw_images
from devtempo_assets.assets.step import Scope, Step
from devtempo_assets.storage.ledger import Part
from devtempo_models.analysis.frame_quality import (
    DEAD,
    FROZEN,
    MEASURES,
    STRUCK,
    find_frozen_frames,
    frame_faults,
    within,
)
from devtempo_models.arrays import FloatArray


def parts_of(scope: Scope, step: Step, fields: Collection[str]) -> list[Part]:
    """Of a step that has one for each field."""
    wanted = set(fields)
    return [part for part in scope.output(step).parts if part.key in wanted and part.files]


def frame_inputs(scope: Scope, step: Step, fields: Collection[str]) -> list[object]:
    """All that `each_embryo` depends on, but for ages. No edit of the design changes it."""
    timing = scope.output(embryos).facts["timing"]
    return [(part.files, timing[part.key]) for part in parts_of(scope, step, fields)]


def each_embryo(
    scope: Scope, step: Step, fields: Collection[str], more: Sequence[str] = ()
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each embryo's id and rows of a table of embeddings, with field, elapsed_h, age_hpf and unstaged_reason.

    A few embryos are in memory at a time.
    """
    known = scope.read(embryos, ["embryo_id", "start_age_hpf", "death_elapsed_h"])
    lives = {embryo_id: rest for embryo_id, *rest in known.itertuples(index=False)}
    times = dict(list(scope.read(raw_images, ["field", "frame", "elapsed_h"]).groupby("field")))
    boxes, curation = found_by_field(scope), curation_of(scope)
    for part in parts_of(scope, step, fields):
        about = sightings(scope, boxes[part.key], ["embryo_id", "frame", *MEASURES]).merge(times[part.key], on="frame")
        chunks = scope.ledger.read_in_turn(step.table, part, ["embryo_id", "frame", "embedding", *more])
        for embryo_id, frames in (own for rows in chunks for own in rows.merge(about).groupby("embryo_id")):
            start_age_hpf, death_h = lives[str(embryo_id)]
            columns = {name: frames[name].to_numpy() for name in ("elapsed_h", *MEASURES)}
            # Death changes the picture, so the dead frames must not set what is usual for the living.
            is_struck = within(columns["elapsed_h"], curation.get(str(embryo_id), {}).get("struck_h", ()))
            is_alive = ~(columns["elapsed_h"] >= death_h) & ~is_struck
            reasons = np.select([is_struck, is_alive], [STRUCK, FROZEN], DEAD).astype(object)
            is_judged = is_alive & ~find_frozen_frames(**{name: columns[name] for name in MEASURES})
            reasons[is_judged] = frame_faults(**{name: values[is_judged] for name, values in columns.items()})
            yield str(embryo_id), frames.assign(age_hpf=start_age_hpf + columns["elapsed_h"], unstaged_reason=reasons)


def usable(frames: pd.DataFrame) -> pd.DataFrame:
    return frames[frames["unstaged_reason"].isna()]


def vectors(frames: pd.DataFrame, column: str = "embedding") -> FloatArray:
    return np.stack(frames[column].tolist()) if len(frames) else np.zeros((0, 0))
