"""Run the frozen network over the stored crops, or describe the stored clouds."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from joblib import cpu_count

from devtempo_assets.assets.finders import FINDERS, sightings
from devtempo_assets.assets.point_clouds import point_clouds
from devtempo_assets.assets.segments import segments
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task, Verdict
from devtempo_assets.settings import backbone_dir
from devtempo_assets.storage.ledger import Part
from devtempo_assets.storage.pixels import clouds_of
from devtempo_assets.tables import CROPS, EMBEDDINGS
from devtempo_assets.tables.declaration import Chunks
from devtempo_models.arrays import Image
from devtempo_models.clouds import descriptors
from devtempo_models.segmentation.crops import decode_crop
from devtempo_models.staging import features

_CROPS_AT_ONCE = 1024
_MAX_THREADS = 4


def plan(scope: Scope) -> list[Task]:
    clouds = [
        Task(part.key, [part.files, descriptors.EMBEDDER], partial(_describe, scope, part), part.facts["n_frames_read"])
        for part in scope.output(point_clouds).parts
        if part.files
    ]
    return clouds + [
        Task(
            part.key,
            [part.files[CROPS.name], features.EMBEDDER],
            partial(_embed, scope, part),
            part.n_rows[CROPS.name],
        )
        for part in scope.output(segments).parts
        if CROPS.name in part.files
    ]


def _embed(scope: Scope, part: Part, advance: Advance) -> Result:
    def chunks() -> Iterator[pd.DataFrame]:
        for rows in scope.ledger.read_in_turn(CROPS, part):
            for start in range(0, len(rows), _CROPS_AT_ONCE):
                crops = rows[start : start + _CROPS_AT_ONCE]
                vectors = features.embed(len(crops), partial(_crop, crops["jpeg"].tolist()), backbone_dir())
                yield crops.drop(columns="jpeg").assign(embedding=list(vectors), embedder=features.EMBEDDER)
                advance(len(crops))

    return _result(part.n_rows[CROPS.name], chunks())


def _crop(jpegs: list[bytes], row: int) -> Image:
    return decode_crop(jpegs[row])


def _describe(scope: Scope, part: Part, advance: Advance) -> Result:
    vectors = []
    with ThreadPoolExecutor(min(cpu_count(), _MAX_THREADS)) as pool:
        for vector in pool.map(descriptors.describe, clouds_of(scope.ledger, part)):
            vectors.append(vector)
            advance(1)
    keys = sightings(scope, part, ["experiment", "embryo_id", "frame"])
    return _result(len(keys), [keys.assign(embedding=pd.Series(vectors), embedder=descriptors.EMBEDDER)])


def _result(n_rows: int, chunks: Iterable[pd.DataFrame]) -> Result:
    facts = {"n_finite": 0}

    def counted() -> Iterator[pd.DataFrame]:
        for rows in chunks:
            facts["n_finite"] += int(np.isfinite(rows["embedding"].tolist()).all(axis=1).sum())
            yield rows

    return Result({EMBEDDINGS: Chunks(n_rows, counted())}, facts)


def every_segment_is_embedded(scope: Scope) -> Verdict:
    """Each row of segments or point_clouds has one embedding, with no NaN in it."""
    wanted = sum(scope.output(step).n_rows(step.table) for step in FINDERS)
    made = sum(part.facts.get("n_finite", 0) for part in scope.output(embeddings).parts)
    return Verdict(made == wanted, f"{made} finite embeddings for {wanted} crops or clouds.")


embeddings = Step(
    EMBEDDINGS, code_version="1", plans=(plan,), after=FINDERS, checks=(every_segment_is_embedded,), runs_a_network=True
)
