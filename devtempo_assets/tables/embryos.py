"""Tables about the embryos found in the images."""

import numpy as np

from devtempo_assets.tables import columns as c
from devtempo_assets.tables.declaration import Column, Table

SEGMENTS = Table(
    name="segments",
    doc="One row per embryo and frame: the box around it, or its chorion.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, c.FRAME),
    values=(
        c.FIELD,
        Column("x0", int, "Left edge, in raw pixels.", minimum=0),
        Column("y0", int, "Top edge, in raw pixels.", minimum=0),
        Column("x1", int, "One past the right edge, in raw pixels.", minimum=0),
        Column("y1", int, "One past the bottom edge, in raw pixels.", minimum=0),
        Column("detected", bool, "False where the chorion was not seen, and the box was carried over."),
        Column("opacity", float, "Mean optical density (natural log) inside the chorion; it jumps at death."),
        Column("focus", float, "Fine edges over coarse ones: lower is blurred, and over 1.1 is noise.", nullable=True),
        Column(
            "brightness", float, "The crop's 99th percentile, in raw values less any offset or widening.", nullable=True
        ),
        Column("clipped_share", float, "Share of the chorion that is as bright as its brightest.", nullable=True),
        Column("detector_version", int, "The row of `detectors` that found it, if one did.", nullable=True),
    ),
)

CROPS = Table(
    name="crops",
    doc="One row per embryo and frame: the picture that later steps see.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, c.FRAME),
    values=(Column("jpeg", bytes, "Grey JPEG, 224 pixels square and 1.1 chorion diameters wide."),),
)

EMBEDDINGS = Table(
    name="embeddings",
    doc="One row per embryo and frame: what the frozen network sees in its crop, or its cloud's descriptors.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, c.FRAME),
    values=(
        Column("embedding", np.ndarray, "The feature vector."),
        Column("embedder", str, "The network and preprocessing; only equal embedders are comparable."),
    ),
)

EMBRYOS = Table(
    name="embryos",
    doc="One row per embryo, dead or alive, with its place in the design.",
    key=(c.EXPERIMENT, c.EMBRYO_ID),
    values=(
        c.FIELD,
        c.WELL,
        Column("place", str, "Its well or field in `plate_map`; null if that has none for it.", nullable=True),
        *c.DESIGN,
        c.MODALITY,
        c.TEMPERATURE_C,
        Column("n_frames", int, "Frames in which it was tracked.", minimum=1),
        Column(
            "death_elapsed_h",
            float,
            "`elapsed_h` of its first dead frame; null if it lived, and for points.",
            nullable=True,
        ),
        Column(
            "abnormal", bool, "It strayed from its batch; null if not assessed.", nullable=True, source="abnormalities"
        ),
        Column("first_deviation_elapsed_h", float, "When it first did.", nullable=True, source="abnormalities"),
        Column("excluded", bool, "Struck out by a person. It keeps its stages and tempo, but enters no fit."),
    ),
)

DUPLICATES = Table(
    name="duplicates",
    doc="One row per embryo that a study or a reference does not count, because another has the same pixels.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, Column("within", str, "study or reference: where it is not counted.")),
    values=(
        Column("duplicate_of", str, "The other embryo."),
        Column("conflict", str, "A sheet key in which the copies differ; none of them is then counted.", nullable=True),
    ),
)
