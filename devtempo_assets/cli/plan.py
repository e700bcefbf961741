"""`plan`: embryos needed for the next experiment."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from devtempo_assets.assets.comparisons import compared_groups, variances
from devtempo_assets.assets.step import Scope
from devtempo_assets.assets.studies import each_study
from devtempo_assets.cli.output import print_records, say
from devtempo_assets.reports.effects import power_figure
from devtempo_assets.settings import Home
from devtempo_assets.storage.ledger import WHOLE_HOME, Ledger
from devtempo_models.analysis import power
from devtempo_models.analysis.power import Variance
from devtempo_models.errors import InputError, TooLittleDataError


def own_variance(home: Home, study: str | None, version: int | None) -> tuple[str, Variance]:
    """Simulated embryos must not plan a real experiment, so the demo counts only if it is named, or alone."""
    found = {
        (name, own_version): variance
        for name, members, _ in each_study(Scope(Ledger(home), WHOLE_HOME))
        if study is None or name.lower() == study.strip().lower()
        for own_version, variance in variances(*compared_groups(name, members, []))
        if version in (None, own_version)
    }
    found = {key: own for key, own in found.items() if key[0] != "demo"} or found
    if not found:
        raise TooLittleDataError(
            f"no such study has {power.MIN_DF + 1} like embryos with a tempo that the model held out. "
            "Run a pilot, or give the standard deviation of tempo with --sd."
        )
    if len(found) > 1:
        known = "; ".join(f"{name} (model {own})" for name, own in found)
        raise InputError(f"choose whose variance to take, with --study or --model-version. This home has: {known}.")
    (((name, _), variance),) = found.items()
    return name, variance


def show_plan(
    title: str,
    variance: Variance,
    effects: Sequence[float],
    replicates: Sequence[int],
    n_conditions: int,
    effect_sd: float | None,
    figure: Path | None,
    output: str,
) -> None:
    variance = variance if effect_sd is None else replace(variance, effect_sd=effect_sd)
    plans = power.plan_sizes(variance, effects or power.EFFECTS, replicates or power.REPLICATES[:2], n_conditions)
    if figure:
        power_figure(title, plans, variance).savefig(figure)
    if variance.residuals is not None and n_conditions == 1:
        plans = plans.join(power.paper_sizes(variance.residuals, plans))
    if output == "table":
        say(_heading(title, variance, n_conditions))
        plans = _wide(plans)
    print_records(plans.astype(object).where(plans.notna(), None).to_dict("records"), output)


def _heading(title: str, variance: Variance, n_conditions: int) -> str:
    source = "" if variance.residuals is None else f" between wells, from {len(variance.residuals)} embryos"
    between = (
        "Effects are taken to be the same in every clutch, which needs the fewest embryos; see --effect-sd."
        if variance.effect_sd is None
        else f"Effects differ between clutches or runs by an SD of {variance.effect_sd:.3f}."
    )
    return (
        f"{title}: the SD of tempo is {variance.sd:.3f}{source}. {between}\n"
        f"Embryos with a tempo in each group, over all clutches and at {variance.per_well} a well, "
        "for a two-sided p of 0.05"
        f"{f' after adjusting for {n_conditions} conditions' if n_conditions > 1 else ''}. Add some for losses.\n"
        "In brackets: if the SD was underestimated. A dash: no number is enough with so few clutches.\n"
    )


def _wide(plans: pd.DataFrame) -> pd.DataFrame:
    planned, cautious = (plans[name].astype("string").fillna("-") for name in ("n_per_group", "n_cautious"))
    cells = plans.assign(
        cell=planned.where(planned == cautious, planned + " (" + cautious + ")"),
        power=plans["power"].map("{:.0%} power".format),
    )
    wide = cells.pivot(index=["n_replicates", "delta_tempo"], columns="power", values="cell")
    return wide.reset_index().rename(columns={"n_replicates": "clutches"})
