"""`points validate` and `points export`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from devtempo_assets.assets.embeddings import embeddings
from devtempo_assets.assets.finders import found_by_field
from devtempo_assets.assets.frames import each_embryo
from devtempo_assets.assets.model_embeddings import staged_cohorts
from devtempo_assets.assets.pictures import pictures_of
from devtempo_assets.assets.point_clouds import point_clouds
from devtempo_assets.assets.step import Scope
from devtempo_assets.assets.trajectories import trajectories
from devtempo_assets.cli.output import print_records, progress_bar, say
from devtempo_assets.cli.run import bring_up_to_date
from devtempo_assets.reports.drawing import file_name
from devtempo_assets.reports.paraview import write_series
from devtempo_assets.settings import Home
from devtempo_assets.storage.experiments import named_experiment
from devtempo_assets.storage.ledger import Ledger
from devtempo_assets.storage.pixels import clouds_of
from devtempo_assets.storage.registry import load_model
from devtempo_models.errors import InputError
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.interface import ReferenceEmbryo, StagingMethod
from devtempo_models.staging.point_interface import PointMethod, Reconstructs
from devtempo_models.staging.validation import WARPS, Trial, cross_validate


def _run_of_points(home: Home, name_or_folder: str) -> Scope:
    bring_up_to_date(home)
    scope = Scope(Ledger(home), named_experiment(home, name_or_folder))
    if not scope.output(point_clouds).n_rows(point_clouds.table):
        raise InputError(
            f"this home has no points from {name_or_folder!r}. "
            "Read them with: devtempo run FOLDER --set modality=points --set frame_interval_min=MINUTES"
        )
    return scope


def validate(home: Home, name: str, method: StagingMethod, trial: Trial, most: int, output: str) -> None:
    if not isinstance(method, PointMethod):
        raise InputError(f"{method.name} stages images. Choose shape or foldingnet.")
    parts = found_by_field(scope := _run_of_points(home, name))
    embryos = [
        ReferenceEmbryo(pictures_of(scope, parts[own["field"].iloc[0]], i, own), own["elapsed_h"].to_numpy())
        for i, own in each_embryo(scope, embeddings, list(parts)[:most])
    ]
    with TemporaryDirectory() as scratch:
        rows = pd.DataFrame(cross_validate(method, embryos, trial, Workshop(Path(scratch), progress=progress_bar)))
    rows["by"] = rows["by"].replace("method", method.name)
    table = rows.pivot_table("frames", ["pose", "by"], "warp", sort=False)[list(WARPS)]
    table["mean"] = table.mean(axis=1)
    table["percent_of_span"] = 100 * table["mean"] / rows["of"].mean()
    if output == "table":
        say(f"Mean mismatch in frames, over simulated copies of {len(embryos)} embryos.")
    table = table.reset_index()
    print_records(
        [dict(zip(table, row, strict=True)) for row in table.to_numpy().tolist()], output, list(table.columns)
    )


def export(home: Home, name: str, out: Path) -> None:
    parts = found_by_field(scope := _run_of_points(home, name))
    stages = scope.read(trajectories, ["embryo_id", "frame", "stage_hpf"])
    models = {
        field: model
        for cohort, champion in staged_cohorts(scope)
        if isinstance(model := load_model(home, champion).fits[0], Reconstructs)
        for field in cohort["fields"]
    }
    for embryo_id, frames in each_embryo(scope, embeddings, parts):
        clouds, times = (
            clouds_of(scope.ledger, parts[field := frames["field"].iloc[0]]),
            frames.merge(stages, how="left"),
        )
        series = {embryo_id: clouds}
        if field in models:
            given, folded = zip(*map(models[field].reconstruction, clouds), strict=True)
            series |= {f"{embryo_id}-given": list(given), f"{embryo_id}-folded": list(folded)}
        for label, own in series.items():
            write_series(
                path := out / file_name(label, "pvd"), own, times["elapsed_h"].tolist(), times["stage_hpf"].tolist()
            )
            say(f"Wrote {path}.")
