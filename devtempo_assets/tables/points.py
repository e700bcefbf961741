"""Tables about point clouds."""

import numpy as np

from devtempo_assets.tables import columns as c
from devtempo_assets.tables.declaration import Column, Table

POINT_CLOUDS = Table(
    name="point_clouds",
    doc="One row per embryo and frame of a run of points: where its nuclei are.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, c.FRAME),
    values=(
        c.FIELD,
        Column("n_points", int, "Nuclei in this frame.", minimum=1),
        *(Column(f"{axis}_um", np.ndarray, f"Each one's {axis}, times `voxel_size_um`.") for axis in "xyz"),
    ),
)

ALIGNMENTS = Table(
    name="alignments",
    doc="One row per staged cloud and reference embryo: that embryo's frame of the same stage.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, c.FRAME, Column("reference_embryo_id", str, "One of the reference's embryos.")),
    values=(
        c.ELAPSED_H,
        Column("reference_frame", float, "Its `frame`, with a fraction between two frames.", minimum=0),
        Column("reference_elapsed_h", float, "Its `elapsed_h` there.", minimum=0),
        c.MODEL_VERSION,
    ),
)
