"""Hash each embryo's frames from what is stored, so that no raw image is read."""

import numpy as np

from devtempo_assets.assets.finders import finder
from devtempo_assets.assets.point_clouds import point_clouds
from devtempo_assets.assets.segments import segments
from devtempo_assets.assets.step import Scope
from devtempo_assets.tables import POINT_CLOUDS
from devtempo_models.analysis.duplicates import FrameHashes, hash_frames
from devtempo_models.arrays import FloatArray

# The fact of `embryos` that maps each embryo_id to its signature.
SIGNATURES = "signatures"
_IMAGE_MEASURES = ["opacity", "focus", "clipped_share"]


def read_frame_hashes(scope: Scope) -> dict[str, FrameHashes]:
    """Return the hashes of each embryo's frames in time order, by embryo_id."""
    if finder(scope) is segments:
        frames = scope.read(segments, ["embryo_id", *_IMAGE_MEASURES]).dropna()
        # The saturated crops of all embryos are identical.
        frames = frames[frames["clipped_share"] < 1]
        hashes = hash_frames(frames[_IMAGE_MEASURES].to_numpy(dtype=float))
        return {str(embryo_id): hashes[indices] for embryo_id, indices in frames.groupby("embryo_id").indices.items()}
    parts = (part for part in scope.output(point_clouds).parts if part.files)
    clouds = (scope.ledger.read(POINT_CLOUDS, [part], ["embryo_id", "x_um"]) for part in parts)
    return {
        rows["embryo_id"].iloc[0]: hash_frames(np.array([_measure_cloud(x) for x in rows["x_um"]])) for rows in clouds
    }


def _measure_cloud(x_um: FloatArray) -> list[float]:
    """Return values that depend on neither the order of the points nor `voxel_size_um`."""
    x_um = x_um.astype(float)
    scale_um = np.abs(x_um).max() or 1.0
    return [len(x_um), *(float(value / scale_um) for value in (x_um.mean(), x_um.std(), x_um.min()))]
