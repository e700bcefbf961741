"""Tables of stages and tempos."""

from devtempo_assets.tables import columns as c
from devtempo_assets.tables.declaration import Column, Table

TRAJECTORIES = Table(
    name="trajectories",
    doc="One row per embryo and frame: how old it is, and how old it looks to the champion model.",
    key=(c.EXPERIMENT, c.EMBRYO_ID, c.FRAME),
    values=(
        c.ELAPSED_H,
        Column("age_hpf", float, "Hours post fertilisation by the clock; null with no start age.", nullable=True),
        Column("stage_hpf", float, "The age at which reference embryos look like this.", nullable=True),
        Column("stage_sd_h", float, "Its standard error, calibrated on held-out embryos.", nullable=True, minimum=0),
        Column("stage_low_hpf", float, "Lower end of its 95% interval; null if a still may be younger.", nullable=True),
        Column("stage_high_hpf", float, "Upper end; null if a still may be older than the reference.", nullable=True),
        Column("as_still", bool, "Staged by its looks alone: the recording is too short for a tempo.", nullable=True),
        Column("stage_name", str, "The latest named stage reached, for zebrafish and medaka.", nullable=True),
        Column("stage_unsmoothed_hpf", float, "This frame's own estimate, before smoothing.", nullable=True),
        Column("weight", float, "Precision of that estimate, relative to the embryo's other frames.", minimum=0),
        Column("in_range", bool, "Alive, staged, and clear of the reference's first and last age: used for tempo."),
        Column("unstaged_reason", str, "Why `stage_hpf` is null.", nullable=True),
        c.MODEL_VERSION,
        c.IN_SAMPLE,
    ),
    one_of=(("stage_hpf", "unstaged_reason"),),
)

TEMPO_SLOPES = Table(
    name="tempo_slopes",
    doc="One row per embryo: how fast it developed.",
    key=(c.EXPERIMENT, c.EMBRYO_ID),
    values=(
        Column("tempo", float, "Stage hours gained per clock hour; 1 matches the reference.", nullable=True),
        Column("tempo_low", float, "Lower end of its 95% interval.", nullable=True),
        Column("tempo_high", float, "Upper end of its 95% interval.", nullable=True),
        Column("start_stage_hpf", float, "Stage at the first frame, from the frames near it.", nullable=True),
        Column("delay_h", float, "Start age minus `start_stage_hpf`; positive is behind.", nullable=True),
        Column("mean_lag_h", float, "Age minus stage, averaged over the frames used.", nullable=True),
        Column("m_anchor", float, "Slope of a line forced through the start age; it absorbs delay.", nullable=True),
        Column("residual_rmse_h", float, "Scatter of unsmoothed stages about the line.", nullable=True),
        Column("n_frames", int, "Frames used.", minimum=0),
        Column("withheld_reason", str, "Why there is no tempo, and what to do.", nullable=True),
        Column(
            "delay_withheld_reason",
            str,
            "Why it has a tempo but no delay, other than a missing start age.",
            nullable=True,
        ),
        c.DUPLICATE_OF,
        c.MODEL_VERSION,
        c.IN_SAMPLE,
    ),
    one_of=(("tempo", "withheld_reason"),),
)
