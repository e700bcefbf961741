"""Compare each treated group of a study with its controls."""

from functools import partial

import pandas as pd

from devtempo_assets.assets.step import Result, Scope, Step
from devtempo_assets.assets.studies import RESULTS, anchors_of, courses_of, embryos_of, study_tasks
from devtempo_assets.reports.drawing import figure_row
from devtempo_assets.reports.groups import phenotype_figure
from devtempo_assets.reports.wording import contrast_label
from devtempo_assets.tables import FIGURES, PHENOTYPE_CALLS, PHENOTYPE_CURVES, PHENOTYPE_DETECTION
from devtempo_models.analysis.contrasts import named
from devtempo_models.analysis.screen import screen_study

_MAX_FIGURES = 12


def _screen(study: str, members: list[Scope], notes: list[str]) -> Result:
    if not named(found := embryos_of(study, members))["control"].any():
        return Result()
    anchors = anchors_of(members, set(found["model_version"]))
    results = screen_study(found[found["model_version"].isin(anchors)], courses_of(members), anchors, notes)
    drawn = [own for own in results if len(own.curves)][:_MAX_FIGURES]
    tables = {
        PHENOTYPE_CURVES: [own.curves.assign(**own.key) for own in results if len(own.curves)],
        PHENOTYPE_DETECTION: [own.detection.assign(**own.key) for own in results if len(own.detection)],
    }
    return Result(
        {
            PHENOTYPE_CALLS: [own.key | own.call for own in results],
            FIGURES: [
                figure_row(
                    None,
                    f"phenotype-{contrast_label(own.key)}",
                    phenotype_figure(own.key | own.call, own.curves, own.detection),
                    own.key,
                )
                for own in drawn
            ],
            **{table: pd.concat(own) for table, own in tables.items() if own},
        }
    )


phenotype_calls = Step(
    PHENOTYPE_CALLS,
    code_version="3",
    plans=(partial(study_tasks, _screen),),
    after=RESULTS,
    per_experiment=False,
    side_tables=(PHENOTYPE_CURVES, PHENOTYPE_DETECTION, FIGURES),
    sets_aside=False,
)
