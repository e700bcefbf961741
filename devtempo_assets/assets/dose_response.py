"""Fit each series of doses, and draw each group's survival."""

from functools import cache, partial
from itertools import islice

import numpy as np
import pandas as pd

from devtempo_assets.assets.step import Result, Scope, Step
from devtempo_assets.assets.studies import RESULTS, anchors_of, courses_of, embryos_of, of_points, study_tasks
from devtempo_assets.reports.doses import dose_figure, each_series, survival_figure
from devtempo_assets.reports.drawing import figure_row
from devtempo_assets.reports.wording import dose_label
from devtempo_assets.tables import DOSE_POINTS, DOSE_RESPONSE, FIGURES, SURVIVAL
from devtempo_models.analysis.dose_response import ENDPOINTS, respond
from devtempo_models.analysis.dose_series import dose_series
from devtempo_models.analysis.screen import unlike_their_controls
from devtempo_models.analysis.survival import survival_curves

_MAX_FIGURES = 12


def _respond(study: str, members: list[Scope], notes: list[str]) -> Result:
    found, courses = embryos_of(study, members), cache(partial(courses_of, members))
    anchors = cache(partial(anchors_of, members, set(found["model_version"])))
    rows, points = [], []
    for key, series in dose_series(found):
        own = anchors().get(key["model_version"])
        series = series.assign(unlike_controls=unlike_their_controls(series, courses(), own) if own else np.nan)
        responses = [
            respond(series, endpoint, notes) for endpoint in (["tempo"] if of_points(series).any() else ENDPOINTS)
        ]
        rows += [key | response.row for response in responses]
        points += [response.points.assign(**key, endpoint=response.row["endpoint"]) for response in responses]
    curves = [curve.assign(**key) for key, curve in survival_curves(found[~of_points(found)])]
    tables = {t: t.frame(pd.concat(own) if own else []) for t, own in ((DOSE_POINTS, points), (SURVIVAL, curves))}
    figures = [
        figure_row(None, f"doses-{dose_label(key)}", dose_figure(own, tables[DOSE_POINTS]), key)
        for key, own in islice(each_series(DOSE_RESPONSE.frame(rows)), _MAX_FIGURES)
    ]
    if tables[SURVIVAL]["n_died"].any():
        figures.append(figure_row(None, f"survival-{study}", survival_figure(study, tables[SURVIVAL])))
    return Result({DOSE_RESPONSE: rows, FIGURES: figures, **tables})


dose_response = Step(
    DOSE_RESPONSE,
    code_version="3",
    plans=(partial(study_tasks, _respond),),
    after=RESULTS,
    per_experiment=False,
    side_tables=(DOSE_POINTS, SURVIVAL, FIGURES),
    sets_aside=False,
)
