"""The sentences of the methods paragraph about tests and fits. A step is named only if the tables show that it ran."""

from collections.abc import Callable, Iterator
from typing import Any

from devtempo_assets.reports.wording import counted, format_span, listed
from devtempo_models.analysis.temperature_series import OUTLIER_DEVIATIONS, OUTLIER_FACTOR

Query = Callable[[str], list[dict[str, Any]]]

_SERIES_COLUMNS = ("species", "model_version", "genotype", "compound", "dose", "dose_unit", "condition")
_EMBRYOS_IN_FITS = (
    "FROM arrhenius_embryos e JOIN arrhenius_points p USING (experiment, temperature_c) JOIN arrhenius_fits f ON "
    + " AND ".join(f"e.{name} IS NOT DISTINCT FROM f.{name}" for name in _SERIES_COLUMNS)
    + " WHERE f.ea_kj_mol IS NOT NULL AND p.used AND "
    + " AND ".join(f"e.{name} IS NOT DISTINCT FROM p.{name}" for name in _SERIES_COLUMNS)
)


def describe_statistics(query: Query) -> Iterator[str]:
    """Yield the sentences. `query` runs SQL on the exported tables."""
    for describe in (
        _describe_comparisons,
        _describe_phenotypes,
        _describe_arrhenius,
        _describe_doses,
        _describe_survival,
    ):
        yield from describe(query)


def _describe_comparisons(query: Query) -> Iterator[str]:
    units = [
        f"the {row['unit']} (n = {format_span(row['fewest'], row['most'], 'g')}; {counted(row['n'], 'comparison')})"
        for row in query(
            "SELECT unit, count(*) AS n, min(n_units) AS fewest, max(n_units) AS most FROM comparisons "
            "WHERE p_value IS NOT NULL GROUP BY 1 ORDER BY 1"
        )
    ]
    if units:
        yield (
            "Conditions were compared with their controls by two-sided t-tests, paired where each replicate held "
            "both, at every level at which the design was repeated; the widest 95% interval and its p-value are "
            f"reported, with Holm's adjustment. The replicate was {listed(units)}."
        )
    (totals,) = query(
        "SELECT count(*) FILTER (p_value IS NULL) AS untested, "
        "count(*) FILTER (coalesce(assumed_well_sd, assumed_well_sd_delay_h) IS NOT NULL) AS assumed, "
        "max(assumed_well_sd) AS sd, max(assumed_well_sd_delay_h) AS sd_h, "
        "count(*) FILTER (n_in_sample_omitted > 0) AS in_sample, count(*) FILTER (n_unpaired_omitted > 0) AS unpaired "
        "FROM comparisons WHERE delta_tempo IS NOT NULL"
    )
    if totals["assumed"]:
        forms = {"sd": "{:g} in tempo", "sd_h": "{:g} h in delay"}
        deviations = [form.format(totals[name]) for name, form in forms.items() if totals[name] is not None]
        yield (
            f"In {counted(totals['assumed'], 'comparison')} with too few wells to estimate it, a standard deviation "
            f"between wells of {listed(deviations)} was assumed, and added to the embryos' error."
        )
    if totals["in_sample"]:
        yield f"Embryos on which the model was trained were left out of {counted(totals['in_sample'], 'comparison')}."
    if totals["unpaired"]:
        yield (
            "Runs or clutches with no embryos of one side, or too few, were left out of "
            f"{counted(totals['unpaired'], 'comparison')}."
        )
    if totals["untested"]:
        yield f"For {counted(totals['untested'], 'comparison')} the design allowed no test, and no p-value is given."


def _describe_phenotypes(query: Query) -> Iterator[str]:
    rows = query(
        "SELECT unit, count(*) AS n, count(*) FILTER (well_margin > 0) AS with_margin, count(p_lag) AS with_lag "
        "FROM phenotype_calls WHERE p_value IS NOT NULL GROUP BY 1 ORDER BY 1"
    )
    if not rows:
        return
    units = [f"the {row['unit']} ({counted(row['n'], 'group')})" for row in rows]
    yield (
        f"Phenotypes of {counted(sum(row['n'] for row in rows), 'group')} were tested by permutation of their "
        f"similarity to controls at matched stage (after Toulany et al. 2023), with Benjamini and Hochberg's "
        f"adjustment. The permuted unit was {listed(units)}."
    )
    if any(row["with_lag"] for row in rows):
        yield "A lag in stage had to pass both that permutation and a t-test over the design's replicates."
    if margin_count := sum(row["with_margin"] for row in rows):
        yield (
            f"In {counted(margin_count, 'group')} whose embryos shared wells, an effect counted only beyond a fixed "
            "margin for differences in imaging between wells."
        )


def _describe_arrhenius(query: Query) -> Iterator[str]:
    fits = query(
        "SELECT concat_ws(' ', genotype, condition, compound, dose, dose_unit) AS series, n_temperatures, "
        "min_temperature_c, max_temperature_c, range_rule, unit, first_stage_hpf, last_stage_hpf, clutch_offsets "
        "FROM arrhenius_fits WHERE ea_kj_mol IS NOT NULL ORDER BY ALL"
    )
    if not fits:
        return
    (embryos,) = query(
        "SELECT count(*) AS n, count(*) FILTER (NOT averaged) AS outliers, "
        f"count(*) FILTER (NOT refitted AND first_stage_hpf IS NOT NULL) AS not_refitted {_EMBRYOS_IN_FITS}"
    )
    outliers = (
        f", without {embryos['outliers']} of {counted(embryos['n'], 'embryo')} that lay more than "
        f"{OUTLIER_FACTOR - 1:.0%} and {OUTLIER_DEVIATIONS:g} robust standard deviations from their run's median"
    )
    yield (
        f"Each run's rate was the geometric mean of its embryos' tempos{outliers if embryos['outliers'] else ''}. "
        "The activation energy was fitted by least squares of ln rate on 1/T (after Toulany et al. 2023), with equal "
        "weight for each temperature."
    )
    for fit in fits:
        yield from _describe_arrhenius_fit(
            fit, f"the fit of {fit['series'] or 'the main series'}" if len(fits) > 1 else "the fit"
        )
    if embryos["not_refitted"]:
        yield (
            f"For {counted(embryos['not_refitted'], 'embryo')} with too few frames at the shared stages, the tempo of "
            "the whole recording was used."
        )


def _describe_arrhenius_fit(fit: dict[str, Any], subject: str) -> Iterator[str]:
    if fit["first_stage_hpf"] is None:
        yield f"For {subject}, the runs shared too few stages, so tempos were those of whole recordings."
    else:
        yield (
            f"For {subject}, each embryo's tempo was refitted over the stages that the runs shared "
            f"({fit['first_stage_hpf']:.1f} to {fit['last_stage_hpf']:.1f} hpf)."
        )
    if fit["clutch_offsets"]:
        yield "An offset in ln rate for each clutch, estimated within clutches, was subtracted before averaging."
    rule = "chosen by segmented regression, which leaves out temperatures beyond a significant bend at either end"
    yield (
        f"The line covered {fit['n_temperatures']:g} temperatures from {fit['min_temperature_c']:g} to "
        f"{fit['max_temperature_c']:g} °C, a range {'set by hand' if fit['range_rule'] == 'set' else rule}; its 95% "
        f"t-interval, the widest of those that the design allows, takes the {fit['unit']} as the replicate."
    )


def _describe_doses(query: Query) -> Iterator[str]:
    rows = query(
        "SELECT endpoint, count(*) FILTER (scaled_by_controls::BOOLEAN) AS scaled, max(assumed_well_sd) AS sd, "
        "count(*) FILTER (ec50_low < within_low OR ec50_high > within_high OR "
        "(ec50_high IS NULL AND within_high IS NOT NULL)) AS widened, "
        "min(by_elapsed_h) AS first_h, max(by_elapsed_h) AS last_h "
        "FROM dose_response WHERE unit IS NOT NULL GROUP BY 1 ORDER BY 1 DESC"
    )
    if not rows:
        return
    widened_count = sum(row["widened"] for row in rows)
    jackknife = f", widened for {counted(widened_count, 'curve')} by a jackknife over clutches or runs"
    yield (
        f"Log-logistic curves were fitted to {listed([row['endpoint'] for row in rows])} against dose, with "
        f"profile-likelihood intervals{jackknife if widened_count else ''}."
    )
    for row in rows:
        if row["scaled"]:
            yield "For these curves, the tempos of each run or clutch were scaled by its own controls."
        if row["sd"] is not None:
            yield f"With too few wells to estimate it, a standard deviation of {row['sd']:g} between wells was assumed."
        if row["endpoint"] == "abnormality":
            yield "A survivor counted as abnormal if it was unlike the controls at matched stage."
        if row["endpoint"] == "death":
            yield f"Deaths were counted up to {format_span(row['first_h'], row['last_h'], '.1f')} h of recording."


def _describe_survival(query: Query) -> Iterator[str]:
    if query("SELECT count(*) FILTER (n_died > 0) AS n FROM survival")[0]["n"]:
        is_tested = query("SELECT count(survival_p_value) AS n FROM comparisons")[0]["n"]
        test = ", and compared by a stratified log-rank test or, if more cautious, a t-test of log-rank scores"
        yield f"Survival was estimated by Kaplan and Meier's method{test if is_tested else ''}."
