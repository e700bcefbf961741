"""An embryo's pixels or points, loaded only when a method asks for them."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from devtempo_assets.assets.frames import vectors
from devtempo_assets.assets.raw_images import frames_of, raw_images
from devtempo_assets.assets.step import Scope
from devtempo_assets.storage.experiments import load_experiment
from devtempo_assets.storage.ledger import Part
from devtempo_assets.storage.pixels import clouds_of, jpegs_of
from devtempo_assets.tables import FIELDS, POINT_CLOUDS, SEGMENTS
from devtempo_models.arrays import Cloud, Image
from devtempo_models.formats.folder import FORMATS
from devtempo_models.segmentation.crops import decode_crop
from devtempo_models.staging.interface import Pictures


def pictures_of(scope: Scope, boxes: Part, embryo_id: str, frames: pd.DataFrame) -> Pictures:
    """Takes the field's part of `segments` or `point_clouds`, and the embryo's rows of `embeddings`."""
    numbers = frames["frame"].tolist()
    if POINT_CLOUDS.name in boxes.files:
        return Pictures(embryo_id, vectors(frames), partial(_clouds, scope, boxes, numbers))
    originals = partial(_originals, scope, boxes, numbers) if boxes.facts.get("n_embryos") == 1 else None
    return Pictures(embryo_id, vectors(frames), partial(_crops, scope, boxes, embryo_id, numbers), originals)


def _crops(scope: Scope, part: Part, embryo_id: str, numbers: list[int], rows: Sequence[int] | None) -> list[Image]:
    frames = None if rows is None else [numbers[row] for row in rows]
    return list(map(decode_crop, jpegs_of(scope.ledger, part, embryo_id, frames)))


def _clouds(scope: Scope, part: Part, numbers: list[int], rows: Sequence[int] | None) -> list[Cloud]:
    clouds = clouds_of(scope.ledger, part)
    return clouds if rows is None else [clouds[numbers[row]] for row in rows]


def _originals(scope: Scope, part: Part, numbers: list[int], rows: Sequence[int] | None) -> Iterator[Image]:
    (field,) = scope.ledger.read(FIELDS, scope.output(raw_images).parts, where=[("field", "=", part.key)]).to_dict(
        "records"
    )
    frames = frames_of(scope, load_experiment(scope.ledger.home, scope.partition).folder, field)
    wanted = scope.ledger.read(SEGMENTS, [part], ["frame"])["frame"] if rows is None else [numbers[row] for row in rows]
    with FORMATS[field["format"]].open(frames) as read:
        yield from (read(frames[number]) for number in wanted)
