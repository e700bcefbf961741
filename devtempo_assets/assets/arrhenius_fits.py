"""Fit tempo against temperature, within each study."""

from functools import partial

import pandas as pd

from devtempo_assets.assets.sheets import all_values, sheets
from devtempo_assets.assets.step import Result, Scope, Step, Verdict
from devtempo_assets.assets.studies import RESULTS, embryos_of, study_tasks
from devtempo_assets.assets.trajectories import trajectories
from devtempo_assets.reports.arrhenius import arrhenius_figure
from devtempo_assets.reports.drawing import markdown, png
from devtempo_assets.reports.rows import records, rows_of
from devtempo_assets.tables import ARRHENIUS_EMBRYOS, ARRHENIUS_FITS, ARRHENIUS_POINTS
from devtempo_assets.tables.arrhenius import SERIES_KEY
from devtempo_models.analysis.temperature_series import fit_series, split_series

_KEY = [column.name for column in SERIES_KEY]
_FRAME_COLUMNS = ["embryo_id", "elapsed_h", "stage_hpf", "stage_unsmoothed_hpf", "weight", "in_range"]


def _fit_study(study: str, members: list[Scope], notes: list[str]) -> Result:
    found = embryos_of(study, members)
    if found.empty:
        return Result()
    frames = pd.concat([member.read(trajectories, _FRAME_COLUMNS).query("in_range") for member in members])
    typed = [values for m in members for values in all_values(m.output(sheets).facts) if values["study"] == study]
    ranges_c = {(s["arrhenius_min_c"], s["arrhenius_max_c"]) for s in typed if s["arrhenius_min_c"] is not None}
    if labels := sorted({label for member in members for label in member.output(sheets).facts.get("labels", ())}):
        notes.append(
            f"Wells that differ only in {', '.join(labels)} are pooled; call a column `condition` to split them."
        )
    fits, points, rates, rows_of_embryo = [], [], [], frames.groupby("embryo_id").indices
    for key, series in split_series(found, _KEY):
        rows = [row for embryo_id in series["embryo_id"] for row in rows_of_embryo.get(embryo_id, ())]
        fit, runs, own = fit_series(series, frames.take(sorted(rows)), ranges_c, notes)
        fits.append({**key, **fit})
        points.append(runs.assign(**key))
        rates.append(own.assign(**key)[ARRHENIUS_EMBRYOS.schema.names])
    return Result({ARRHENIUS_FITS: fits, ARRHENIUS_POINTS: pd.concat(points), ARRHENIUS_EMBRYOS: pd.concat(rates)})


def rates_follow_arrhenius(scope: Scope) -> Verdict:
    """Each fit explains at least 90% of the variance of ln rate."""
    r_squared = scope.read(arrhenius_fits)["r_squared"].dropna()
    return Verdict(bool((r_squared >= 0.9).all()), f"R² of each fit: {r_squared.round(3).tolist()}")


def metadata(scope: Scope) -> dict[str, str | float]:
    fits = records(scope.read(arrhenius_fits).dropna(subset="ea_kj_mol"))
    if not fits:
        return {"fits_with_a_number": 0}
    figure = arrhenius_figure(fits[0], rows_of(scope.read(arrhenius_fits, table=ARRHENIUS_POINTS), fits[0], _KEY))
    return {"fits_with_a_number": len(fits), "arrhenius_plot": markdown("png", png(figure))}


arrhenius_fits = Step(
    ARRHENIUS_FITS,
    code_version="4",
    plans=(partial(study_tasks, _fit_study),),
    after=RESULTS,
    per_experiment=False,
    side_tables=(ARRHENIUS_POINTS, ARRHENIUS_EMBRYOS),
    checks=(rates_follow_arrhenius,),
    metadata=metadata,
)
