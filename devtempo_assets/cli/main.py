"""Commands and their options."""

import gc
import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from devtempo_assets.cli import etf_commands, point_commands, review_commands, service_commands
from devtempo_assets.cli.options import (
    EpochsOption,
    Format,
    FormatOption,
    HomeOption,
    PromoteOption,
    ReferenceSetOption,
    SettingsOption,
    SpeciesOption,
    changes_of,
    home_of,
)
from devtempo_assets.settings import find_home, turn_off_telemetry
from devtempo_models.errors import DevtempoError, unreadable

app = typer.Typer(
    help="Developmental stage, tempo and Arrhenius fits from embryo time-lapses.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.add_typer(review_commands.app)
app.add_typer(service_commands.app)
app.add_typer(etf_commands.app, name="etf")
app.add_typer(point_commands.app, name="points")


@app.callback()
def before_any_command(context: typer.Context, home: HomeOption = None) -> None:
    turn_off_telemetry()
    context.obj = home


@app.command()
def demo(
    context: typer.Context,
    points: Annotated[bool, typer.Option("--points", help="Nuclei in 3D, in place of images.")] = False,
    home: HomeOption = None,
) -> None:
    """Run a simulated temperature series with known answers."""
    from devtempo_assets.cli.demo import run_demo

    raise typer.Exit(run_demo(home_of(context, home, create=True), points=points))


@app.command()
def example(folder: Path, home: Annotated[Path | None, typer.Option(hidden=True)] = None) -> None:
    """Write a simulated plate into a new folder, to try things on."""
    from devtempo_assets.cli.example import write_example

    write_example(folder)


@app.command()
def run(
    context: typer.Context,
    folders: Annotated[list[Path] | None, typer.Argument(help="One imaging run each.", metavar="[FOLDER]...")] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override these folders' sheets. Remembered; KEY= forgets."),
    ] = None,
    rescan: Annotated[bool, typer.Option("--rescan", help="Look through the images of every experiment.")] = False,
    home: HomeOption = None,
) -> None:
    """Register folders and bring everything up to date.

    Exits with 1, after finishing what it can, if one of these folders (with none named: any) has a problem or is
    waiting.
    """
    from devtempo_assets.sheets.sheet import parse_overrides

    if assignments and not folders:
        raise typer.BadParameter("name the folders that it applies to.", param_hint="--set")
    overrides = parse_overrides(assignments or [])
    from devtempo_assets.cli.run import run_folders

    raise typer.Exit(run_folders(home_of(context, home, create=bool(folders)), folders or [], overrides, rescan=rescan))


@app.command()
def inspect(
    context: typer.Context,
    folder: Path,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Try a sheet value. Not remembered.")
    ] = None,
    output: Annotated[Format, typer.Option("--format", help="json also has each frame's time.")] = Format.table,
    home: HomeOption = None,
) -> None:
    """Show what `run` would make of a folder, from headers alone. Exits with 1 if it has a problem."""
    from devtempo_assets.cli.inspect import inspect_folder
    from devtempo_assets.sheets.sheet import parse_overrides

    raise typer.Exit(inspect_folder(find_home(home or context.obj), folder, parse_overrides(assignments or []), output))


@app.command()
def status(context: typer.Context, home: HomeOption = None) -> None:
    """Show experiments, stale work and problems."""
    from devtempo_assets.cli.status import show_status

    show_status(home_of(context, home))


@app.command()
def sql(context: typer.Context, query: str, output: FormatOption = Format.table, home: HomeOption = None) -> None:
    """Run a read-only query. "SHOW TABLES" is a good first one."""
    from devtempo_assets.cli.output import print_rows
    from devtempo_assets.storage.query import query as run_query

    print_rows(*run_query(home_of(context, home), query), output)


@app.command()
def arrhenius(
    table: Annotated[Path, typer.Argument(help="CSV, TSV or XLSX, with temperatures and rates or durations.")],
    range_c: Annotated[
        tuple[float, float] | None,
        typer.Option(
            "--range", metavar="LOW HIGH", help="°C to fit. Default: all up to a significant bend at either end."
        ),
    ] = None,
    temperature: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of °C.")] = None,
    rate: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A column of rates; repeatable.")] = None,
    duration: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column of times to reach a stage; repeatable.")
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Fit each value of this column apart; repeatable.")
    ] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Use only these rows.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Use only this worksheet.")] = None,
    output: FormatOption = Format.table,
    home: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Fit an activation energy to your own rates or durations. Exits with 1 if a series has too few temperatures."""
    if range_c and not range_c[0] < range_c[1]:
        raise typer.BadParameter("give the colder temperature first.", param_hint="--range")
    wanted = {
        column.strip(): value.strip() for column, equals, value in (w.partition("=") for w in where or []) if equals
    }
    if len(wanted) < len(where or []):
        raise typer.BadParameter("write it as COLUMN=VALUE, once for each column.", param_hint="--where")
    from devtempo_assets.cli.arrhenius import fit_table
    from devtempo_assets.sheets.rate_columns import Columns

    named = Columns(temperature, rate or (), duration or (), group or (), wanted, sheet)
    raise typer.Exit(fit_table(table, named, range_c, output))


@app.command()
def plan(
    context: typer.Context,
    effect: Annotated[
        list[float] | None, typer.Option(min=0.0001, max=1, help="A difference in tempo, such as 0.05; repeatable.")
    ] = None,
    clutches: Annotated[
        list[int] | None, typer.Option(min=1, max=100, help="Each split between the groups. Default: 1 and 3.")
    ] = None,
    conditions: Annotated[int, typer.Option(min=1, max=10_000, help="How many are compared with the control.")] = 1,
    study: Annotated[str | None, typer.Option(help="Whose variance to take.")] = None,
    model_version: Annotated[int | None, typer.Option(help="If several models staged that study.")] = None,
    sd: Annotated[float | None, typer.Option(min=0.0001, max=1, help="Of tempo, in place of a study's.")] = None,
    effect_sd: Annotated[float | None, typer.Option(min=0, max=1, help="Of the effect between clutches.")] = None,
    figure: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it: .png, .svg or .pdf.")] = None,
    output: FormatOption = Format.table,
    home: HomeOption = None,
) -> None:
    """Show how many embryos give 80, 90 and 95% power, from your own variance."""
    if figure and figure.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter("end its name with .png, .svg or .pdf.", param_hint="--figure")
    if any(own != own for own in (sd, effect_sd, *(effect or []))):
        raise typer.BadParameter("nan is no number.")
    from devtempo_assets.cli.plan import own_variance, show_plan
    from devtempo_models.analysis.power import Variance

    source = ("As given", Variance(sd)) if sd else own_variance(home_of(context, home), study, model_version)
    show_plan(*source, effect or [], clutches or [], conditions, effect_sd, figure, output)


@app.command()
def train(
    context: typer.Context,
    method: Annotated[
        str,
        typer.Option(metavar="NAME", help="For images atlas, twin, etf or detector; for points shape or foldingnet."),
    ],
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="Networks also have paper; twin paper-v2 and untrained.")
    ] = "default",
    epochs: EpochsOption = None,
    assignments: SettingsOption = None,
    promote: PromoteOption = False,
    species: SpeciesOption = None,
    reference_set: ReferenceSetOption = None,
    name: Annotated[str, typer.Option(help="A detector's name, for the sheet.")] = "default",
    boxes: Annotated[
        Path | None, typer.Option(help="A detector's COCO or EmbryoNet file, or a folder of them.")
    ] = None,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="Their images. Default: beside them.")] = None,
    validate: Annotated[Path | None, typer.Option(help="Other boxes, to judge it. Default: the last fifth.")] = None,
    home: HomeOption = None,
) -> None:
    """Train a new model version on each reference, and compare it with the champion. Or train a detector."""
    changes = changes_of(assignments, epochs)
    method, preset = method.strip().lower(), preset.strip().lower()
    if (method == "detector") != (boxes is not None):
        raise typer.BadParameter("a detector needs them, and no other method takes them.", param_hint="--boxes")
    from devtempo_assets.cli import models

    if boxes:
        opened = home_of(context, home, create=True)
        raise typer.Exit(models.train_detector(opened, name, preset, changes, boxes, images, validate, promote=promote))
    raise typer.Exit(
        models.train_models(home_of(context, home), method, preset, changes, species, reference_set, promote=promote)
    )


@app.command()
def compare(
    context: typer.Context,
    versions: Annotated[list[int] | None, typer.Argument(help="Default: all.", metavar="[VERSION]...")] = None,
    species: SpeciesOption = None,
    reference_set: ReferenceSetOption = None,
    output: FormatOption = Format.table,
    home: HomeOption = None,
) -> None:
    """Compare model versions on the reference embryos that none of them learned from."""
    from devtempo_assets.cli import models

    models.compare(home_of(context, home), versions or [], species, reference_set, output)


@app.command()
def promote(context: typer.Context, version: int, home: HomeOption = None) -> None:
    """Make a version of a model or detector the champion, and recompute what used the one before."""
    from devtempo_assets.cli.models import promote_versions

    raise typer.Exit(promote_versions(home_of(context, home), [version]))


@app.command()
def remove(context: typer.Context, experiment: str, home: HomeOption = None) -> None:
    """Take an experiment, by id or folder, out of every table and fit. Its raw files are not touched."""
    from devtempo_assets.cli.run import remove_experiment

    raise typer.Exit(remove_experiment(home_of(context, home), experiment))


def main() -> None:
    # A console that has no ° must not end the run.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # The libraries' imports make millions of lasting objects, which the collector would search again and again.
    gc.set_threshold(100_000)
    try:
        app()
    except DevtempoError as error:
        sys.exit(f"devtempo: {error}")
    except OSError as error:
        sys.exit(f"devtempo: {unreadable(error)}")
    finally:
        # This spares the last collection at exit, but Triton's bindings would then report their objects as leaks.
        if "triton" not in sys.modules:
            gc.freeze()
