"""`devtempo points ...`: commands and their options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from devtempo_assets.cli.options import (
    EpochsOption,
    Format,
    FormatOption,
    HomeOption,
    SettingsOption,
    changes_of,
    home_of,
)

app = typer.Typer(help="Validate and export point clouds.", no_args_is_help=True, rich_markup_mode=None)
Experiment = Annotated[str, typer.Argument(help="A run of points in this home, by id or folder.")]


class Pose(StrEnum):
    jitter = "jitter"
    rotation = "rotation"
    centring = "centring"
    any = "any"


@app.command()
def validate(
    context: typer.Context,
    experiment: Experiment,
    method: Annotated[str, typer.Option(metavar="NAME", help="shape or foldingnet.")] = "shape",
    preset: Annotated[str, typer.Option(metavar="NAME", help="foldingnet also has paper.")] = "default",
    epochs: EpochsOption = None,
    assignments: SettingsOption = None,
    pose: Annotated[list[Pose] | None, typer.Option(help="Repeatable. Default: all.")] = None,
    folds: Annotated[int, typer.Option(min=2, max=100, help="Each trains an autoencoder on the others.")] = 4,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="Copies for each embryo, warp and pose.")] = 3,
    embryos: Annotated[int, typer.Option(min=1, max=100, help="At most this many are used.")] = 24,
    jitter: Annotated[float, typer.Option(min=0, max=0.5, help="Its SD, as a share of a cloud's radius.")] = 0.01,
    least_kept: Annotated[float, typer.Option(min=0.05, max=1, help="The least share of a frame's points.")] = 0.5,
    output: FormatOption = Format.table,
    home: HomeOption = None,
) -> None:
    """Align re-timed copies of each embryo to itself, and show the mean mismatch in frames."""
    if jitter != jitter or least_kept != least_kept:
        raise typer.BadParameter("nan is no number.")
    from devtempo_assets.cli import points
    from devtempo_models.staging.methods import staging_method
    from devtempo_models.staging.validation import Trial

    chosen = staging_method(method.strip().lower(), preset.strip().lower(), changes_of(assignments, epochs))
    trial = Trial(folds, repeats, jitter, least_kept, [own.value for own in Pose if own in (pose or Pose)])
    points.validate(home_of(context, home), experiment, chosen, trial, embryos, output)


@app.command()
def export(
    context: typer.Context,
    experiment: Experiment,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a .pvd file for each embryo.")] = Path("clouds"),
    home: HomeOption = None,
) -> None:
    """Write each embryo's clouds, with their times and stages, for ParaView."""
    from devtempo_assets.cli import points

    points.export(home_of(context, home), experiment, out)
