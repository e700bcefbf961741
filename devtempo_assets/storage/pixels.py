"""From stored rows to an embryo's pixels or points."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from devtempo_assets.storage.ledger import Ledger, Part
from devtempo_assets.tables import CROPS, POINT_CLOUDS
from devtempo_models.arrays import Cloud
from devtempo_models.formats.recording import Frame

AXES = ["x_um", "y_um", "z_um"]


def raw_frames(folder: Path, listed: pd.DataFrame) -> list[Frame]:
    """Takes a field's rows of `raw_images`."""
    columns = (listed[name] for name in ("file", "plane", "elapsed_h"))
    return [Frame(folder / file, plane, 3600 * time_h) for file, plane, time_h in zip(*columns, strict=True)]


def jpegs_of(ledger: Ledger, part: Part, embryo_id: str, frames: Sequence[int] | None = None) -> list[bytes]:
    """Takes its field's part of `segments`. None stands for all of its frames."""
    where = [("embryo_id", "=", embryo_id), *([("frame", "in", frames)] if frames else [])]
    jpegs = ledger.read(CROPS, [part], ["frame", "jpeg"], where).set_index("frame")["jpeg"]
    return (jpegs if frames is None else jpegs.loc[list(frames)]).tolist()


def clouds_of(ledger: Ledger, part: Part) -> list[Cloud]:
    """One embryo's, by frame."""
    return [np.stack(axes, axis=1) for axes in ledger.read(POINT_CLOUDS, [part], AXES).itertuples(index=False)]
