"""Tables of staging atlases, which need no reference."""

import numpy as np

from devtempo_assets.tables import columns as c
from devtempo_assets.tables.declaration import Column, Table

_EPOCH = Column("epoch", int, "From 1, in time order.", minimum=1)
_SPAN = (
    Column("start_elapsed_h", float, "`elapsed_h` at which it begins.", minimum=0),
    Column("end_elapsed_h", float, "The next one's start, or the last frame's time.", minimum=0),
)
_MODEL = Column("model_version", int, "The model whose embeddings were used; null for frozen ones.", nullable=True)

EPOCHS = Table(
    name="epochs",
    doc="One row per embryo and epoch: a stretch of its recording in which it looks alike.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, _EPOCH),
    values=(
        *_SPAN,
        Column("first_frame", int, "Its first usable frame, as in `crops`.", minimum=0),
        Column("middle_frame", int, "Its middle one.", minimum=0),
        Column("last_frame", int, "Its last one.", minimum=0),
        Column("support", float, "Share of the ensemble's members that start an epoch here too.", nullable=True),
        Column("after_death", bool, "It lies after the embryo's `death_elapsed_h`."),
        _MODEL,
    ),
)

SELF_SIMILARITIES = Table(
    name="self_similarities",
    doc="Each living embryo's self-similarity matrix, at up to 120 times: one row of it in each row.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, c.ELAPSED_H),
    values=(
        Column("similarity_mean", np.ndarray, "To itself at each of these times: the mean over the ensemble."),
        Column("similarity_sd", np.ndarray, "The standard deviation over the ensemble."),
        Column("paper_boundary", bool, "The Twin Network's own rule puts a boundary here."),
        _MODEL,
    ),
)

EPOCH_CONSENSUS = Table(
    name="epoch_consensus",
    doc="One row per batch and epoch of its normal embryos' mean self-similarity.",
    key=(c.EXPERIMENT, c.BATCH, _EPOCH),
    values=(
        *_SPAN,
        Column("n_embryos", int, "Embryos in that mean.", minimum=1),
        Column("agreement", float, "Share of them that start an epoch of their own near here.", nullable=True),
        _MODEL,
    ),
)

CONSENSUS_SIMILARITIES = Table(
    name="consensus_similarities",
    doc="Each batch's mean self-similarity matrix: one row of it in each row.",
    key=(c.EXPERIMENT, c.BATCH, c.ELAPSED_H),
    values=(
        Column("similarity_mean", np.ndarray, "The mean over embryos of `self_similarities.similarity_mean`."),
        Column("similarity_sd", np.ndarray, "The standard deviation over embryos."),
        _MODEL,
    ),
)
