"""Every table that SQL shows."""

from devtempo_assets.tables.embryos import CROPS, EMBEDDINGS, EMBRYOS, SEGMENTS
from devtempo_assets.tables.inputs import EXPERIMENTS, FIELDS, PLATE_MAP, PROBLEMS, RAW_IMAGES, SHEETS
from devtempo_assets.tables.results import (
    ARRHENIUS_FITS,
    ARRHENIUS_POINTS,
    MODEL_RUNS,
    MODELS,
    TEMPO_SLOPES,
    TRAJECTORIES,
)

ALL_TABLES = (
    EXPERIMENTS,
    PROBLEMS,
    SHEETS,
    PLATE_MAP,
    FIELDS,
    RAW_IMAGES,
    SEGMENTS,
    CROPS,
    EMBEDDINGS,
    EMBRYOS,
    MODELS,
    MODEL_RUNS,
    TRAJECTORIES,
    TEMPO_SLOPES,
    ARRHENIUS_FITS,
    ARRHENIUS_POINTS,
)
