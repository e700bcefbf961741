"""The options of `report`, `exclude`, `export` and `figures`."""

from pathlib import Path
from typing import Annotated

import typer

from devtempo_assets.cli.options import Format, FormatOption, HomeOption, home_of

app = typer.Typer()
StudyOption = Annotated[list[str] | None, typer.Option("--study", help="Only this study; repeatable.")]


@app.command()
def report(
    context: typer.Context,
    study: StudyOption = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also copy it there, to keep or to send.")] = None,
    home: HomeOption = None,
) -> None:
    """Write each study's results and embryos as pages for a browser. Later runs keep them up to date."""
    from devtempo_assets.cli.report import write_reports

    raise typer.Exit(write_reports(home_of(context, home), study or [], out))


@app.command()
def exclude(
    context: typer.Context,
    targets: Annotated[
        list[str] | None,
        typer.Argument(help="An embryo's id, an experiment, or a file from the report.", metavar="[TARGET]..."),
    ] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. Required, unless the file says.")] = "",
    well: Annotated[list[str] | None, typer.Option(help="Only this well of the experiment; repeatable.")] = None,
    field: Annotated[list[str] | None, typer.Option(help="Only this field of it; repeatable.")] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="HOURS", help="Only frames from then on; 0 is the first frame.")
    ] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="HOURS", help="Only frames up to then.")] = None,
    call: Annotated[
        str | None,
        typer.Option("--as", metavar="CALL", help="Overrule a call instead: alive, dead (--from), normal or abnormal."),
    ] = None,
    undo: Annotated[list[int] | None, typer.Option(metavar="ID", help="Undo this exclusion; repeatable.")] = None,
    output: FormatOption = Format.table,
    home: HomeOption = None,
) -> None:
    """Strike out embryos, wells or frames, and update the fits. With no arguments, list the exclusions."""
    is_named = bool(targets or well or field)
    if (undo and is_named) or (not is_named and (call or start or end or (reason and not undo))):
        raise typer.BadParameter("name what to exclude, or else give --undo alone.")
    if "" in [own.strip() for own in (*(targets or ()), *(well or ()), *(field or ()))]:
        raise typer.BadParameter("a name is empty.")
    from devtempo_assets.cli import exclude as commands

    if undo:
        raise typer.Exit(commands.undo(home_of(context, home), undo))
    if not is_named:
        return commands.list_exclusions(home_of(context, home), output)
    decisions = commands.decisions_of(targets or [], well or [], field or [], reason, call, (start, end))
    raise typer.Exit(commands.exclude(home_of(context, home), decisions))


@app.command()
def export(
    context: typer.Context,
    study: StudyOption = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder for each study.")] = Path("export"),
    crops: Annotated[
        bool | None, typer.Option("--crops/--no-crops", help="Each embryo as OME-TIFF. Default: if under 2 GB.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Write tables, figures, crops, a methods paragraph and a manifest, for a manuscript."""
    from devtempo_assets.cli.report import export_studies

    raise typer.Exit(export_studies(home_of(context, home), study or [], out, crops))


@app.command()
def figures(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder for each experiment.")] = Path("figures"),
    home: HomeOption = None,
) -> None:
    """Write every analysis' diagnostic figures as pictures."""
    from devtempo_assets.cli.figures import write_figures

    write_figures(home_of(context, home), out)
