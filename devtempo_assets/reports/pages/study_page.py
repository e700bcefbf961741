"""A study's page: its answers, its figures and its models."""

from functools import partial
from itertools import islice
from pathlib import Path

from devtempo_assets import tables as t
from devtempo_assets.reports.drawing import vector
from devtempo_assets.reports.findings import caveats, findings
from devtempo_assets.reports.gallery import KINDS, Draw, gallery
from devtempo_assets.reports.pages.pictures import PictureFolder
from devtempo_assets.reports.pages.templates import write_page
from devtempo_assets.reports.rows import records
from devtempo_assets.reports.study import Study
from devtempo_assets.storage.home import digest
from devtempo_models.staging.methods import METHODS

_MAX_FIGURES_OF_A_KIND = 12


def write_study_page(study: Study, folder: Path, code: str) -> None:
    """`code` changes with the way figures are drawn."""
    pictures, sections = PictureFolder(folder), []
    for kind, figures in gallery(study).items():
        inputs = digest(code, study.name, study.version(KINDS[kind].tables))
        files = [
            pictures.get(f"{name}-{inputs[:10]}.svg", partial(_svg, draw))
            for name, draw in islice(figures.items(), _MAX_FIGURES_OF_A_KIND)
        ]
        sections.append({"id": kind, "kind": KINDS[kind], "files": files, "n_more": len(figures) - len(files)})
    embryos = study.embryos.assign(kept=study.embryos["tempo"].where(study.embryos["counted"]))
    by_run = embryos.groupby("experiment").agg(n_embryos=("embryo_id", "size"), mean_tempo=("kept", "mean"))
    write_page(
        folder,
        "study.html",
        study=study.name,
        n_embryos=len(embryos),
        has_deaths=bool((embryos["modality"] != "points").any()),
        findings=findings(study),
        caveats=caveats(study),
        groups=records(study.groups),
        sections=sections,
        runs=records(study.rows(t.EXPERIMENTS).join(by_run, on="experiment")),
        exclusions=records(study.exclusions),
        models=study.models,
        model_runs=records(study.rows(t.MODEL_RUNS)),
        methods=METHODS,
    )
    pictures.drop_unused()


def _svg(draw: Draw) -> bytes:
    return vector(draw(), "svg")
