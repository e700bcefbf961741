"""Tables of what the champion model sees in each frame, and how frames and siblings compare."""

import numpy as np

from devtempo_assets.tables import columns as c
from devtempo_assets.tables.declaration import Column, Table

N_PROFILE_AGES = 49

MODEL_EMBEDDINGS = Table(
    name="model_embeddings",
    doc="One row per embryo and frame: its place in the champion model's own space, where similarity is the cosine.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, c.FRAME),
    values=(
        Column("embedding", np.ndarray, "By the fit that stages this embryo."),
        Column("ensemble", np.ndarray, "By the model's other fits or members, end to end."),
        c.MODEL_VERSION,
    ),
)

SIMILARITIES = Table(
    name="similarities",
    doc="One row per embryo and usable frame: how like the reference of each age it is, whether or not it was staged.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, c.FRAME),
    values=(
        c.ELAPSED_H,
        Column(
            "profile",
            np.ndarray,
            f"Mean similarity to the anchors at {N_PROFILE_AGES} even steps from the model's first age to its last.",
        ),
        Column("best_similarity", float, "To the most similar anchor of any age."),
        Column("best_match_hpf", float, "That anchor's age: the Twin Network's stage, with no smoothing or check."),
        Column("typical_match_hpf", float, "The median age of the profile's top tenth."),
        Column("matched_stage_hpf", float, "The best ages that never run backwards, by which groups are matched."),
        Column("arrow", float, "Positive if it looks later than the frame an hour before.", nullable=True),
        c.MODEL_VERSION,
    ),
)

ORDERINGS = Table(
    name="orderings",
    doc="One row per picture whose time is unknown: an experiment's stills, or the frames of a shuffled recording.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, c.FRAME),
    values=(
        Column("series", str, "What was ordered together: an embryo's id, or the stills of one species."),
        Column("position", int, "Its place in that series, from 0.", minimum=0),
        Column("youngest_first", bool, "False with no reference: then either end may be the youngest."),
        Column("paper_position", int, "Its place in the Twin Network's greedy chain, which has no direction."),
        c.MODEL_VERSION.or_null(),
    ),
)

ABNORMALITIES = Table(
    name="abnormalities",
    doc="One row per embryo with a model: whether it strayed from its batch while it lived.",
    key=(c.EXPERIMENT, c.EMBRYO_ID),
    values=(
        c.BATCH,
        Column(
            "abnormal", bool, "Whether it passed either route's limit, unless a person overruled that.", nullable=True
        ),
        Column("first_deviation_elapsed_h", float, "`elapsed_h` at which it first did.", nullable=True),
        *(
            column
            for route in ("similarity", "stage")
            for column in (
                Column(f"{route}_peak", float, f"Its highest `deviations.{route}_score`.", nullable=True),
                Column(f"{route}_limit", float, "The limit for that, from the model's normal embryos."),
                Column(f"{route}_elapsed_h", float, "When it first passed this limit.", nullable=True),
            )
        ),
        Column("unassessed_reason", str, "Why `abnormal` is null.", nullable=True),
        c.MODEL_VERSION,
    ),
    one_of=(("abnormal", "unassessed_reason"),),
)

DEVIATIONS = Table(
    name="deviations",
    doc="One row per embryo and time, at up to 120 times: how it compares with the rest of its batch.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, c.ELAPSED_H),
    values=(
        Column("similarity", float, "Its mean similarity to the others."),
        Column("paper_z", float, "The z-score of that within the batch."),
        Column("paper_z_sum", float, "The running sum of those z-scores."),
        Column("similarity_score", float, "ln(its dissimilarity / the batch's), over the last 1.5 h.", nullable=True),
        Column("stage_score", float, "Distance from the batch's stage in spreads, over the last 1.5 h.", nullable=True),
        c.MODEL_VERSION,
    ),
)

VARIABILITY = Table(
    name="variability",
    doc="One row per batch and time: how much its living embryos differ, without the abnormal ones.",
    key=(c.EXPERIMENT, c.BATCH, c.ELAPSED_H),
    values=(
        Column("n_embryos", int, "Embryos with a frame at this time.", minimum=2),
        Column("similarity_mean", float, "Of their pairwise similarities."),
        Column("similarity_sd", float, "The standard deviation of those."),
        Column("similarity_width", float, "The highest less the lowest."),
        Column("stage_median_hpf", float, "Of their stages.", nullable=True),
        Column("stage_sd_h", float, "The standard deviation of those.", nullable=True),
        Column("stage_width_h", float, "The highest less the lowest.", nullable=True),
        c.MODEL_VERSION,
    ),
)
