"""The figures that apply to a study, in the order of its report. Each is drawn only when asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from devtempo_assets import tables as t
from devtempo_assets.reports.arrhenius import arrhenius_figure
from devtempo_assets.reports.doses import dose_figure, each_series, survival_figure
from devtempo_assets.reports.effects import comparison_figure
from devtempo_assets.reports.epochs import epoch_figure
from devtempo_assets.reports.groups import phenotype_figure
from devtempo_assets.reports.plates import plate_figure, summarize_wells
from devtempo_assets.reports.rows import in_dose_order, records, rows_of
from devtempo_assets.reports.study import Study
from devtempo_assets.reports.tempos import stage_figure, tempo_figure
from devtempo_assets.tables.declaration import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Draw = Callable[[], "Figure"]
_MAX_ROWS, _MAX_LINES, _WELLS_A_FIGURE = 40, 8, 400


@dataclass(frozen=True)
class Kind:
    title: str
    caption: str
    tables: tuple[Table, ...]
    find: Callable[[Study], Iterator[Draw]]


def _pages(rows: pd.DataFrame, by: str, most: int) -> list[pd.DataFrame]:
    return [own for _, own in rows.groupby(rows[by].factorize()[0] // most)]


def _plates(study: Study) -> Iterator[Draw]:
    cells = summarize_wells(study.embryos)
    tempos, well_count = cells["mean_tempo"].dropna(), cells.groupby(["row", "column"]).ngroups
    if len(tempos) > 1:
        # A narrow scale would make chance look like a pattern.
        limits = min(tempos.min(), tempos.median() - 0.1), max(tempos.max(), tempos.median() + 0.1)
        for page in _pages(cells, "plate", min(max(_WELLS_A_FIGURE // well_count, 1), 24)):
            yield partial(plate_figure, study.name, page, limits)


def _stages(study: Study) -> Iterator[Draw]:
    def draw(rows: pd.DataFrame) -> Figure:
        columns = ["embryo_id", "elapsed_h", "age_hpf", "stage_hpf", "in_range"]
        frames = pd.concat([study.rows(t.TRAJECTORIES, own, columns) for own in rows["experiment"].unique()])
        return stage_figure(study.name, rows, frames[frames["in_range"] & frames["embryo_id"].isin(rows["embryo_id"])])

    for _, rows in study.embryos.query("counted").groupby("model_version"):
        first = rows[rows["is_control"] & (rows["group"] == rows["group"].iloc[0])]
        for own in _pages(rows.drop(first.index), "group", _MAX_LINES) or [first[:0]]:
            yield partial(draw, pd.concat([first, own]))


def _tempos(study: Study) -> Iterator[Draw]:
    for own in _pages(study.embryos, "group", _MAX_ROWS):
        if own["tempo"].notna().any():
            yield partial(tempo_figure, study.name, own)


def _effects(study: Study) -> Iterator[Draw]:
    rows, embryos = (
        in_dose_order(study.rows(t.COMPARISONS).dropna(subset="delta_tempo")),
        study.rows(t.COMPARED_EMBRYOS),
    )
    for start in range(0, len(rows), _MAX_ROWS):
        yield partial(comparison_figure, study.name, rows[start : start + _MAX_ROWS], embryos)


def _arrhenius(study: Study) -> Iterator[Draw]:
    tables = study.rows(t.ARRHENIUS_POINTS), study.rows(t.ARRHENIUS_EMBRYOS)
    for fit in records(study.rows(t.ARRHENIUS_FITS).dropna(subset="ea_kj_mol")):
        yield partial(arrhenius_figure, fit, *(rows_of(own, fit, t.ARRHENIUS_FITS) for own in tables))


def _survival(study: Study) -> Iterator[Draw]:
    if (rows := study.rows(t.SURVIVAL))["n_died"].any():
        yield partial(survival_figure, study.name, rows)


def _doses(study: Study) -> Iterator[Draw]:
    points = study.rows(t.DOSE_POINTS)
    for _, responses in each_series(study.rows(t.DOSE_RESPONSE)):
        yield partial(dose_figure, responses, points)


def _phenotypes(study: Study) -> Iterator[Draw]:
    curves, detection = study.rows(t.PHENOTYPE_CURVES), study.rows(t.PHENOTYPE_DETECTION)
    for call in records(in_dose_order(study.rows(t.PHENOTYPE_CALLS)).sort_values("p_value", kind="stable")):
        if len(own := rows_of(curves, call, t.PHENOTYPE_CALLS)):
            yield partial(phenotype_figure, call, own, rows_of(detection, call, t.PHENOTYPE_CALLS))


def _epochs(study: Study) -> Iterator[Draw]:
    batches = study.embryos[["experiment", "field", "group"]].drop_duplicates().rename(columns={"field": "batch"})
    rows = batches.merge(study.rows(t.EPOCH_CONSENSUS))
    place = rows["batch"] if len(study.experiments) == 1 else rows["experiment"] + " " + rows["batch"]
    is_alone = rows.groupby("group")["experiment"].transform("size") == rows.groupby(place)["group"].transform("size")
    rows["label"] = rows["group"].where(is_alone, rows["group"] + ", " + place)
    for own in _pages(rows, "label", _MAX_ROWS):
        yield partial(epoch_figure, study.name, own)


_EMBRYOS = (t.EMBRYOS, t.TEMPO_SLOPES)
KINDS = {
    "plate": Kind(
        "The plate",
        "A pattern along rows, columns or edges that is not your design points to the incubator or to evaporation.",
        _EMBRYOS,
        _plates,
    ),
    "stages": Kind(
        "Stage against time",
        "A stage is the age at which reference embryos look the same. Each curve is drawn while over half of its "
        "embryos are alive and within the reference's ages.",
        (*_EMBRYOS, t.TRAJECTORIES),
        _stages,
    ),
    "tempos": Kind(
        "Tempo of each embryo", "A tempo of 1 is the reference's pace.", (*_EMBRYOS, t.ABNORMALITIES), _tempos
    ),
    "effects": Kind(
        "Effects",
        "The intervals come from the design's real replicates, such as clutches, and are not adjusted for the number "
        "of conditions. A delay is the lag that was there at the first frame.",
        (t.COMPARISONS, t.COMPARED_EMBRYOS),
        _effects,
    ),
    "arrhenius": Kind(
        "Temperature",
        "Each run's tempo is taken over the stages that all runs share. Residuals that curve mean that one activation "
        "energy does not describe the range.",
        (t.ARRHENIUS_FITS, t.ARRHENIUS_POINTS, t.ARRHENIUS_EMBRYOS),
        _arrhenius,
    ),
    "survival": Kind(
        "Survival", "Kaplan-Meier curves. Death is called when an embryo turns opaque.", (t.SURVIVAL,), _survival
    ),
    "doses": Kind(
        "Dose-response",
        "Log-logistic curves. The shaded band is the 95% interval of the dose with half of the effect.",
        (t.DOSE_RESPONSE, t.DOSE_POINTS),
        _doses,
    ),
    "phenotype": Kind(
        "Phenotypes",
        "A group that is merely slow differs from its controls at the same age, and not at the same stage.",
        (t.PHENOTYPE_CALLS, t.PHENOTYPE_CURVES, t.PHENOTYPE_DETECTION),
        _phenotypes,
    ),
    "epochs": Kind(
        "Epochs",
        "Stretches in which embryos keep their look. They are found without the reference, so equal numbers in two "
        "rows need not be the same stage.",
        (t.EPOCH_CONSENSUS,),
        _epochs,
    ),
}


def gallery(study: Study) -> dict[str, dict[str, Draw]]:
    """By kind, and by name: `doses`, or `doses-1` and `doses-2` if there are several."""
    found = {name: list(kind.find(study)) if len(study.embryos) else [] for name, kind in KINDS.items()}
    return {
        kind: {kind + f"-{number}" * (len(own) > 1): draw for number, draw in enumerate(own, start=1)}
        for kind, own in found.items()
        if own
    }
