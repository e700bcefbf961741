"""Tables of what else a trajectory says. They hold the embryos that have a tempo."""

from devtempo_assets.tables import columns as c
from devtempo_assets.tables.declaration import Column, Table

READOUTS = Table(
    name="readouts",
    doc="One row per embryo with a tempo and a start age: EmbryoTempoFormer's readouts, over the frames in range.",
    key=(c.EXPERIMENT, c.EMBRYO_ID),
    values=(
        Column("m_anchor", float, "As in `tempo_slopes`: the slope of a line forced through the start age."),
        Column("m_anchor_earlier", float, "That slope if the start age were 0.5 h less."),
        Column("m_anchor_later", float, "That slope if the start age were 0.5 h more."),
        Column("anchored_rmse_h", float, "Root mean square of unsmoothed stages about that line."),
        Column("anchored_max_h", float, "Their greatest distance from it."),
        Column("start_offset_hpf", float, "Mean of unsmoothed stage - `elapsed_h`, without a fifth at each end."),
        Column("origin_slope", float, "Of unsmoothed stage on age, through fertilisation."),
        Column("origin_residual_mean_h", float, "Mean residual from that line."),
        Column("origin_residual_sd_h", float, "Standard deviation of those residuals."),
        Column("mae_h", float, "Mean |stage - age|. It is an error only for embryos that develop as the reference."),
        Column("rmse_h", float, "Root mean square of stage - age."),
        Column("r_squared", float, "1 - its square over the variance of age."),
        c.MODEL_VERSION,
        c.IN_SAMPLE,
    ),
)

STAGE_ERRORS = Table(
    name="stage_errors",
    doc="One row per batch and period of age by the clock: stage against age, in embryos that the model held out.",
    key=(c.EXPERIMENT, c.BATCH, c.PERIOD),
    values=(
        c.START_HPF,
        Column("n_embryos", int, "Embryos with frames of those ages.", minimum=1),
        Column("n_frames", int, "Those frames.", minimum=1),
        Column("mae_h", float, "Mean |stage - age|."),
        Column("rmse_h", float, "Root mean square of stage - age."),
        Column("mean_error_h", float, "Mean of stage - age."),
        c.MODEL_VERSION,
    ),
)

PERIOD_TEMPOS = Table(
    name="period_tempos",
    doc="One row per embryo and developmental period, if it was seen to pass through half of the period's stages.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, c.PERIOD),
    values=(
        c.START_HPF,
        Column("tempo", float, "Least-squares slope of `stage_hpf` on time, while it looked of that period."),
        Column("first_stage_hpf", float, "The youngest stage in that fit."),
        Column("last_stage_hpf", float, "The oldest."),
        Column("n_frames", int, "Frames in it.", minimum=1),
        c.MODEL_VERSION,
    ),
)

STAGE_TIMES = Table(
    name="stage_times",
    doc="One row per embryo and named stage within the reference's ages: when it first looked that old.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, Column("stage_hpf", float, "The stage's onset in the reference.")),
    values=(
        Column("stage_name", str, "Its name; for a species with none, its age."),
        Column("elapsed_h", float, "Hours since the experiment's first frame; null if it was not seen.", nullable=True),
        Column("age_hpf", float, "The same in hours post fertilisation; null with no start age.", nullable=True),
        Column("before_elapsed_h", float, "It was already past the stage in this, its first frame.", nullable=True),
        Column("after_elapsed_h", float, "It had not reached it by this, its last frame in range.", nullable=True),
        c.MODEL_VERSION,
    ),
)
