"""Compare each treated group's tempo and delay with its controls', and plan the next experiment."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import pandas as pd

from devtempo_assets.assets.readouts import readouts
from devtempo_assets.assets.step import Result, Scope, Step
from devtempo_assets.assets.studies import RESULTS, embryos_of, of_points, study_tasks
from devtempo_assets.reports.drawing import figure_row
from devtempo_assets.reports.effects import comparison_figure, power_figure
from devtempo_assets.tables import (
    COMPARED_EMBRYOS,
    COMPARISONS,
    FIGURES,
    PERIOD_COMPARISONS,
    PERIOD_TEMPOS,
    POWER_PLANS,
)
from devtempo_models.analysis.comparisons import Compared, compare_study
from devtempo_models.analysis.power import Variance, plan_sizes, variance_of
from devtempo_models.errors import TooLittleDataError

_POINTS = "For points, a delay includes any difference in when the recordings began, and deaths are not seen."


def compared_groups(study: str, members: list[Scope], notes: list[str]) -> tuple[pd.DataFrame, list[Compared]]:
    """The study's embryos, and its comparisons."""
    shifted = pd.concat([member.read(readouts, ["embryo_id", "m_anchor_later"]) for member in members])
    found = embryos_of(study, members).merge(shifted, how="left")
    periods = pd.concat([member.read(readouts, table=PERIOD_TEMPOS) for member in members])
    return found, compare_study(found, periods, notes)


def variances(found: pd.DataFrame, compared: list[Compared]) -> Iterator[tuple[int, Variance]]:
    """For each model version with enough embryos."""
    for version in sorted(set(found["model_version"])):
        with suppress(TooLittleDataError):
            own = [group.embryos for group in compared if group.key["model_version"] == version]
            yield version, variance_of(found[found["model_version"] == version], own)


def _compare(study: str, members: list[Scope], notes: list[str]) -> Result:
    found, compared = compared_groups(study, members, notes)
    plans, figures = [], []
    for own in compared:
        if of_points(own.embryos).any():
            own.row.update(survival_p_value=None, note=" ".join(filter(None, [own.row["note"], _POINTS])))
    rows = COMPARISONS.frame([own.key | own.row for own in compared])
    sides = [own.embryos.assign(is_control=own.embryos["control"], **own.key) for own in compared if len(own.embryos)]
    embryos = COMPARED_EMBRYOS.frame(pd.concat(sides)[COMPARED_EMBRYOS.schema.names] if sides else [])
    if rows["delta_tempo"].notna().any():
        figures.append(figure_row(None, f"comparisons-{study}", comparison_figure(study, rows, embryos)))
    for version, variance in variances(found, compared):
        sizes = plan_sizes(variance)
        about = {
            "sd_tempo": variance.sd,
            "per_well": variance.per_well,
            "sd_df": variance.df,
            "effect_sd": variance.effect_sd,
        }
        plans.append(sizes.assign(study=study, model_version=version, **about))
        figures.append(figure_row(None, f"power-{study}-model-{version}", power_figure(study, sizes, variance)))
    return Result(
        {
            COMPARISONS: rows,
            COMPARED_EMBRYOS: embryos,
            PERIOD_COMPARISONS: [own.key | row for own in compared for row in own.periods],
            POWER_PLANS: pd.concat(plans) if plans else [],
            FIGURES: figures,
        }
    )


comparisons = Step(
    COMPARISONS,
    code_version="3",
    plans=(partial(study_tasks, _compare),),
    after=RESULTS,
    per_experiment=False,
    side_tables=(COMPARED_EMBRYOS, PERIOD_COMPARISONS, POWER_PLANS, FIGURES),
    sets_aside=False,
)
