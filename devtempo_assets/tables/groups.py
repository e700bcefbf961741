"""Tables about groups of embryos."""

from devtempo_assets.tables import columns as c
from devtempo_assets.tables.declaration import Column, Table

GROWTH_RATES = Table(
    name="growth_rates",
    doc="One row per batch: the Twin Network's pooled RANSAC growth rate, beside the mean of its embryos' tempos.",
    key=(c.EXPERIMENT, c.BATCH),
    values=(
        *c.DESIGN,
        c.TEMPERATURE_C,
        Column("growth_rate", float, "Slope of one line through all frames and the start age.", nullable=True),
        Column("growth_low", float, "Lower end of a 95% bootstrap of whole embryos.", nullable=True),
        Column("growth_high", float, "Upper end of that.", nullable=True),
        Column("r_squared", float, "Of the frames within 2 h of the line.", nullable=True),
        Column("inlier_share", float, "The share of frames that are.", nullable=True),
        Column("mean_tempo", float, "Of the same embryos in `tempo_slopes`.", nullable=True),
        Column("n_pooled", int, "Embryos with a tempo that are not abnormal.", minimum=0),
        *c.COUNTS,
        Column("withheld_reason", str, "Why there is no growth rate.", nullable=True),
        c.MODEL_VERSION,
    ),
    one_of=(("growth_rate", "withheld_reason"),),
)

# A treated group: the embryos of a study that agree in all of these.
GROUP_KEY = (
    c.STUDY,
    Column("condition", str, "The treatment's name; with none typed, its genotype, compound and dose, or its °C."),
    c.GENOTYPE,
    c.COMPOUND,
    c.DOSE,
    c.DOSE_UNIT,
    Column(
        "temperature_c",
        float,
        "The group's °C; those within 0.3 °C are one, or 1 °C if each has its own controls.",
        nullable=True,
    ),
    c.MODEL_VERSION,
)
CONTRAST_KEY = (
    *GROUP_KEY,
    Column("control", str, "The names of its controls; each kind of them gets a row.", nullable=True),
)
_SIDE = (Column("n_compared", int, "Its embryos in the test.", nullable=True), *c.COUNTS)
TALLY = (
    *_SIDE,
    *(Column(f"control_{own.name}", int, f"As `{own.name}`, of the controls.", nullable=True) for own in _SIDE),
    Column("unequal_loss", bool, "The two differ in their share of lost embryos (p < 0.05)."),
    c.NOTE,
    Column("withheld_reason", str, "Why there is no p-value, and what to do.", nullable=True),
)

PHENOTYPE_CALLS = Table(
    name="phenotype_calls",
    doc="One row per treated group of a study that has controls: whether it looks unlike them at the same stage.",
    key=CONTRAST_KEY,
    values=(
        Column("p_value", float, "Of being less like the controls at matched stage, by permutation.", nullable=True),
        Column("p_adjusted", float, "For the study's number of groups (Benjamini-Hochberg).", nullable=True),
        Column("abnormal", bool, "`p_adjusted` is 0.05 or less. Mere slowness does not count.", nullable=True),
        Column("finding", str, "malformed; else slower or faster; else no difference found.", nullable=True),
        Column("unit", str, "What was permuted: embryo, well, clutch or run.", nullable=True),
        Column("well_margin", float, "Dissimilarity discounted because permuted embryos share wells.", nullable=True),
        Column("excess_dissimilarity", float, "At matched stage; 0.2 is 20% more than among controls.", nullable=True),
        Column("p_same_time", float, "As `p_value`, at the same age, where slowness counts too.", nullable=True),
        Column("lag_h", float, "Mean hours of stage behind the controls, within the reference.", nullable=True),
        Column("p_lag", float, "Of that lag, two-sided and unadjusted.", nullable=True),
        Column("p_lag_adjusted", float, "As `p_adjusted`, for the lag; it decides slower or faster.", nullable=True),
        Column("paper_share_significant", float, "Share of times with a Mann-Whitney p under 0.01.", nullable=True),
        Column("paper_abnormal", bool, "That share is over 0.3. It ignores runs and slowness.", nullable=True),
        *TALLY,
    ),
    one_of=(("p_value", "withheld_reason"),),
)

PHENOTYPE_CURVES = Table(
    name="phenotype_curves",
    doc="One row per treated group and time or stage: each side's median similarity to the controls.",
    key=(
        *CONTRAST_KEY,
        Column("matched_by", str, "time or stage."),
        Column("at_h", float, "The stage in hpf; or the age in hpf, or with no start age `elapsed_h`."),
    ),
    values=(
        Column("is_age", bool, "`at_h` is a stage or an age, not `elapsed_h`.", nullable=True),
        Column("treated_mean", float, "Mean over the treated embryos.", nullable=True),
        Column("treated_sd", float, "Their standard deviation.", nullable=True),
        Column("control_mean", float, "Mean over the controls, each without itself.", nullable=True),
        Column("control_sd", float, "Their standard deviation.", nullable=True),
        Column("mann_whitney_p", float, "One-sided and uncorrected, as in the paper.", nullable=True),
    ),
)

PHENOTYPE_DETECTION = Table(
    name="phenotype_detection",
    doc="One row per treated group and group size: how often 100 draws of that many embryos are called abnormal.",
    key=(*CONTRAST_KEY, Column("n_embryos", int, "Embryos on each side.", minimum=3)),
    values=(
        Column("detection_rate", float, "Treated against controls, by the permutation test."),
        Column("false_alarm_rate", float, "Controls against other controls; null if too few.", nullable=True),
        Column("paper_detection_rate", float, "Treated against controls, by the paper's rule."),
        Column("paper_false_alarm_rate", float, "Controls against other controls, by that rule.", nullable=True),
    ),
)

FIGURES = Table(
    name="figures",
    doc="One row per figure of an analysis. `devtempo figures` writes them as files.",
    key=(c.EXPERIMENT.or_null(), Column("name", str, "Its file name.")),
    values=(Column("image", bytes, "PNG or JPEG."),),
)
