"""Tables of the effects of conditions and doses."""

from devtempo_assets.tables import columns as c
from devtempo_assets.tables.declaration import Column, Table
from devtempo_assets.tables.groups import CONTRAST_KEY, GROUP_KEY, TALLY

_DIFFERENCE = (
    Column("delta_tempo", float, "Its tempo minus the controls', averaged over replicates.", nullable=True),
    Column("delta_low", float, "Lower end of its 95% interval.", nullable=True),
    Column("delta_high", float, "Upper end of its 95% interval.", nullable=True),
    Column("p_value", float, "Two-sided, for this row alone; null if a run or clutch confounds it.", nullable=True),
    Column("p_adjusted", float, "For the number of such rows in the study (Holm).", nullable=True),
    Column("unit", str, "What counts as one replicate: embryo, well, clutch or run.", nullable=True),
    Column("n_units", int, "How many there are, on the side with fewer.", nullable=True),
)

COMPARISONS = Table(
    name="comparisons",
    doc="One row per treated group of a study: its tempo and delay against those of its controls.",
    key=CONTRAST_KEY,
    values=(
        *_DIFFERENCE,
        Column("significant", bool, "`p_adjusted` is 0.05 or less.", nullable=True),
        Column("p_within", float, "From embryos or wells alone: for these clutches and runs only.", nullable=True),
        Column("mean_tempo", float, "Of its embryos in the test.", nullable=True),
        Column("sd_tempo", float, "Their standard deviation.", nullable=True),
        Column("control_mean_tempo", float, "Of the controls in the test.", nullable=True),
        Column("control_sd_tempo", float, "Their standard deviation.", nullable=True),
        Column("delta_delay_h", float, "Its `delay_h` minus the controls'; positive is behind.", nullable=True),
        Column("delay_low_h", float, "Lower end of its 95% interval.", nullable=True),
        Column("delay_high_h", float, "Upper end of its 95% interval.", nullable=True),
        Column("delay_p_value", float, "As `p_value`, for the delay.", nullable=True),
        Column("delay_p_adjusted", float, "As `p_adjusted`, for the delay.", nullable=True),
        Column("assumed_well_sd", float, "SD of tempo between wells, if too few wells show it.", nullable=True),
        Column("assumed_well_sd_delay_h", float, "The same for the delay.", nullable=True),
        Column("n_in_sample_omitted", int, "Embryos left out because the model was trained on them.", nullable=True),
        Column("n_unpaired_omitted", int, "Embryos left out because their run or clutch lacks a side.", nullable=True),
        Column("survival_p_value", float, "Log-rank test, judged by the same replicates; unadjusted.", nullable=True),
        Column("paper_delta", float, "The difference of mean `m_anchor`, as in EmbryoTempoFormer.", nullable=True),
        Column("paper_low", float, "Lower end of its 95% bootstrap of embryos, which ignores runs.", nullable=True),
        Column("paper_high", float, "Upper end of that.", nullable=True),
        Column("paper_anchor_shift", float, "How far it moves if the group's start age is 0.5 h off.", nullable=True),
        *TALLY,
    ),
    one_of=(("p_value", "withheld_reason"),),
)

COMPARED_EMBRYOS = Table(
    name="compared_embryos",
    doc="One row per comparison and embryo in its test of tempo.",
    key=(*CONTRAST_KEY, c.EXPERIMENT, c.EMBRYO_ID),
    values=(
        Column("is_control", bool, "It is on the controls' side."),
        Column("tempo", float, "As in `tempo_slopes`."),
    ),
)

PERIOD_COMPARISONS = Table(
    name="period_comparisons",
    doc="One row per treated group and developmental period: `period_tempos` against those of its controls.",
    key=(*CONTRAST_KEY, c.PERIOD),
    values=(
        c.START_HPF,
        *_DIFFERENCE,
        Column(
            "excess_delta", float, "The difference, less its mean in the same embryos' other periods.", nullable=True
        ),
        Column("excess_p_value", float, "Of that excess, unadjusted: is this period special?", nullable=True),
    ),
)

POWER_PLANS = Table(
    name="power_plans",
    doc="One row per study, design, effect and power: the embryos that one comparison needs, at that study's variance.",
    key=(
        c.STUDY,
        c.MODEL_VERSION,
        Column("n_replicates", int, "Clutches or runs, each split between treatment and control.", minimum=1),
        Column("delta_tempo", float, "The true difference in tempo."),
        Column("power", float, "The wanted chance that `p_value` is 0.05 or less."),
    ),
    values=(
        Column("n_per_group", int, "Embryos with a tempo, over all replicates; null if none suffice.", nullable=True),
        Column("planned_power", float, "The chance with that many, since embryos come whole.", nullable=True),
        Column("n_cautious", int, "Embryos needed at the upper 80% confidence limit of `sd_tempo`.", nullable=True),
        Column("sd_tempo", float, "Among the means of wells of one condition, run and clutch."),
        Column(
            "per_well", int, "Embryos in each well, as in that study; 1 if it has too few wells to tell.", minimum=1
        ),
        Column("sd_df", int, "Its degrees of freedom.", minimum=1),
        Column("effect_sd", float, "Of effects between replicates; if null, the plan assumes 0.", nullable=True),
    ),
)

# Doses that make one curve agree in all of these.
_SERIES_KEY = (
    c.STUDY,
    Column("condition", str, "The treatment; null where conditions only name doses.", nullable=True),
    *(column for column in GROUP_KEY[2:] if column != c.DOSE),
    Column("endpoint", str, "tempo, abnormality (among survivors) or death."),
)

DOSE_RESPONSE = Table(
    name="dose_response",
    doc="One row per series of doses and endpoint: the dose with half of the full effect.",
    key=_SERIES_KEY,
    values=(
        Column("finding", str, "estimated, not reached, below the lowest dose, not monotonic or not fitted."),
        Column("ec50", float, "In `dose_unit`. For death it is the LC50.", nullable=True),
        Column("ec50_low", float, "Lower end of its 95% interval; null if the data sets none.", nullable=True),
        Column("ec50_high", float, "Upper end; null if the data sets none.", nullable=True),
        Column("unit", str, "What counts as one replicate: embryo, well, clutch or run.", nullable=True),
        Column("within_low", float, "As `ec50_low`, for these clutches and runs only.", nullable=True),
        Column("within_high", float, "As `ec50_high`, for these clutches and runs only.", nullable=True),
        Column("scaled_by_controls", bool, "Each run's or clutch's tempos were scaled by its controls.", nullable=True),
        Column("assumed_well_sd", float, "SD of tempo between wells, if too few wells show it.", nullable=True),
        Column("hill", float, "The curve's steepness, between 0.3 and 30.", nullable=True),
        Column("baseline", float, "The fitted tempo, or share affected, with no dose.", nullable=True),
        Column("plateau", float, "That with an endless dose.", nullable=True),
        Column("n_doses", int, "Doses above 0 with embryos to assess.", minimum=0),
        Column("min_dose", float, "The lowest of them.", nullable=True),
        Column("max_dose", float, "The highest.", nullable=True),
        Column("by_elapsed_h", float, "Deaths count up to here, where the shortest counted run ends.", nullable=True),
        *c.COUNTS,
        Column("unequal_loss", bool, "Doses differ in their share of lost embryos (p < 0.05)."),
        c.NOTE,
        Column("withheld_reason", str, "Why there is no `ec50`, and what to do.", nullable=True),
    ),
    one_of=(("ec50", "withheld_reason"),),
)

DOSE_POINTS = Table(
    name="dose_points",
    doc="One row per dose of each row of `dose_response`: what was observed. Controls have a dose of 0.",
    key=(*_SERIES_KEY, c.DOSE),
    values=(
        Column("n_assessed", int, "Embryos with a value.", minimum=1),
        Column("mean", float, "Their mean tempo, or the share affected."),
        Column("low", float, "Lower end of its 95% interval, as if embryos were independent.", nullable=True),
        Column("high", float, "Upper end of that.", nullable=True),
    ),
)

SURVIVAL = Table(
    name="survival",
    doc="One row per group of a study, controls too, and time of a death or a last sighting: Kaplan-Meier curves.",
    key=(*(column.or_null() if column.name == "condition" else column for column in GROUP_KEY), c.CONTROL, c.ELAPSED_H),
    values=(
        Column("n_at_risk", int, "Embryos alive and tracked until then.", minimum=1),
        Column("n_died", int, "Of those, how many were first seen dead then.", minimum=0),
        Column("n_censored", int, "How many were last seen then, alive.", minimum=0),
        Column("survival", float, "The share alive from then on."),
        Column("survival_low", float, "Lower end of its 95% interval, as if embryos were independent."),
        Column("survival_high", float, "Upper end of that."),
    ),
)
