"""The step that found an experiment's embryos, so that later ones need not know its modality."""

import pandas as pd

from devtempo_assets.assets.point_clouds import point_clouds
from devtempo_assets.assets.segments import segments
from devtempo_assets.assets.step import Scope, Step
from devtempo_assets.storage.ledger import Part

FINDERS = (segments, point_clouds)


def finder(scope: Scope) -> Step:
    return point_clouds if scope.output(point_clouds).parts else segments


def found_by_field(scope: Scope) -> dict[str, Part]:
    return {part.key: part for part in scope.output(finder(scope)).parts}


def sightings(scope: Scope, part: Part, columns: list[str]) -> pd.DataFrame:
    """A field's rows, one for each embryo and frame. Measures of pictures are NaN for points."""
    table = (point_clouds if point_clouds.name in part.files else segments).table
    return scope.ledger.read(table, [part], [c for c in columns if c in table.schema.names]).reindex(columns=columns)
