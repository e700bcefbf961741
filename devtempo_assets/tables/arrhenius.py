"""Tables of Arrhenius fits."""

from devtempo_assets.tables import columns as c
from devtempo_assets.tables.declaration import Column, Table

# Embryos that differ in any of these are never pooled.
SERIES_KEY = (
    c.STUDY,
    c.SPECIES.or_null(),
    c.MODEL_VERSION.or_null(),
    c.GENOTYPE,
    c.COMPOUND,
    c.DOSE,
    c.DOSE_UNIT,
    Column("condition", str, "The treatment; null where conditions only name temperatures.", nullable=True),
)

ARRHENIUS_FITS = Table(
    name="arrhenius_fits",
    doc="One row per temperature series of a study: how tempo depends on temperature.",
    key=SERIES_KEY,
    values=(
        Column("ea_kj_mol", float, "Apparent activation energy.", nullable=True),
        Column("ea_low", float, "Lower end of its 95% interval, in kJ/mol.", nullable=True),
        Column("ea_high", float, "Upper end of its 95% interval, in kJ/mol.", nullable=True),
        Column("ea_all_kj_mol", float, "Ea over all temperatures, whatever the range.", nullable=True),
        Column("ea_range_low", float, "Lowest Ea if each end of the range moves by a temperature.", nullable=True),
        Column("ea_range_high", float, "Highest such Ea, in kJ/mol.", nullable=True),
        Column("clutch_offsets", bool, "Each clutch's own pace was taken out of the rates.", nullable=True),
        Column("unit", str, "Whose scatter sets the interval: temperature, clutch, run or embryo.", nullable=True),
        Column("q10", float, "Factor by which the rate rises over 10 °C.", nullable=True),
        Column("r_squared", float, "Share of the variance of ln rate that the line explains.", nullable=True),
        Column("min_temperature_c", float, "Coldest temperature used.", nullable=True),
        Column("max_temperature_c", float, "Warmest temperature used.", nullable=True),
        Column("n_temperatures", int, "Distinct temperatures used.", nullable=True),
        Column("n_runs", int, "Runs used.", nullable=True),
        Column("n_clutches", int, "Clutches in them; null if none is named.", nullable=True),
        Column("range_rule", str, "automatic (temperatures beyond a significant bend are left out) or set."),
        Column("first_stage_hpf", float, "Start of the stages over which runs were compared.", nullable=True),
        Column("last_stage_hpf", float, "End of those stages; null if whole recordings were used.", nullable=True),
        *c.COUNTS,
        Column("unequal_loss", bool, "Runs differ in their share of lost embryos (p < 0.05).", nullable=True),
        c.NOTE,
        Column("withheld_reason", str, "Why there is no fit, and what to do.", nullable=True),
    ),
    one_of=(("ea_kj_mol", "withheld_reason"),),
)

ARRHENIUS_POINTS = Table(
    name="arrhenius_points",
    doc="One row per run and temperature of each Arrhenius fit: its rate and residual.",
    key=(*SERIES_KEY, c.EXPERIMENT, c.TEMPERATURE_C),
    values=(
        Column("rate", float, "Geometric mean tempo over the fit's stages, without outliers.", nullable=True),
        Column("used", bool, "Whether the run lies in the fitted range."),
        Column("residual_ln", float, "ln(rate / fitted rate).", nullable=True),
        Column("n_averaged", int, "Embryos in that mean.", minimum=0),
        *c.COUNTS,
    ),
)

ARRHENIUS_EMBRYOS = Table(
    name="arrhenius_embryos",
    doc="One row per embryo with a rate in each Arrhenius fit: what its run's rate was made from.",
    key=(*SERIES_KEY, c.EXPERIMENT, c.TEMPERATURE_C, c.EMBRYO_ID),
    values=(
        Column("rate", float, "Its tempo over the fit's stages, without its clutch's pace if `clutch_offsets`."),
        Column("averaged", bool, "It is in `arrhenius_points.rate`; false for an outlier."),
        Column("refitted", bool, "`rate` is over the fit's stages; if false, over its whole recording.", nullable=True),
    ),
)
