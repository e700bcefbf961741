"""The `etf` commands and their options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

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

app = typer.Typer(
    help="Import, fine-tune, ablate and explain EmbryoTempoFormer models.", no_args_is_help=True, rich_markup_mode=None
)


class Part(StrEnum):
    variants = "variants"
    augmentations = "augmentations"


@app.command("import")
def import_checkpoint(
    context: typer.Context,
    checkpoint: Annotated[Path, typer.Argument(help="A .pt file in the authors' layout.")],
    interval_min: Annotated[float, typer.Option(help="Between the frames that it learned from.")] = 15,
    ages_hpf: Annotated[tuple[float, float], typer.Option(metavar="FIRST LAST", help="At which its clips began.")] = (
        4.5,
        46.5,
    ),
    promote: PromoteOption = False,
    species: SpeciesOption = None,
    reference_set: ReferenceSetOption = None,
    home: HomeOption = None,
) -> None:
    """Register a checkpoint as a version, and measure its error on your reference. The defaults are the paper's."""
    if not 0 <= ages_hpf[0] < ages_hpf[1]:
        raise typer.BadParameter("give the younger age first.", param_hint="--ages-hpf")
    from devtempo_assets.cli import etf

    where = home_of(context, home), species, reference_set
    raise typer.Exit(etf.import_checkpoint(*where, checkpoint, interval_min, ages_hpf, promote=promote))


@app.command()
def fine_tune(
    context: typer.Context,
    version: int,
    stage: Annotated[
        str | None, typer.Option(metavar="NAME", help="What learns. Default: temporal_last1 or frame_tail1.")
    ] = None,
    epochs: EpochsOption = None,
    assignments: SettingsOption = None,
    promote: PromoteOption = False,
    species: SpeciesOption = None,
    reference_set: ReferenceSetOption = None,
    output: FormatOption = Format.table,
    home: HomeOption = None,
) -> None:
    """Train a version further on a new site's reference, and show its error there before and after."""
    from devtempo_assets.cli import etf

    changes = changes_of(assignments, epochs) | ({"trainable": stage.strip().lower()} if stage else {})
    where = home_of(context, home), species, reference_set
    raise typer.Exit(etf.fine_tune(*where, version, changes, output, promote=promote))


@app.command()
def ladder(
    context: typer.Context,
    only: Annotated[Part | None, typer.Option(help="Default: both.")] = None,
    preset: Annotated[str, typer.Option(metavar="NAME", help="default or paper.")] = "default",
    epochs: EpochsOption = None,
    assignments: SettingsOption = None,
    species: SpeciesOption = None,
    reference_set: ReferenceSetOption = None,
    output: FormatOption = Format.table,
    home: HomeOption = None,
) -> None:
    """Train the four variants, and `full` without each family of augmentation. Compare them on held-out embryos."""
    from devtempo_assets.cli import etf

    where, parts = (home_of(context, home), species, reference_set), [only] if only else list(Part)
    etf.ladder(*where, parts, preset.strip().lower(), changes_of(assignments, epochs), output)


@app.command()
def clip_length(
    context: typer.Context,
    version: int,
    frames: Annotated[list[int] | None, typer.Option(min=1, max=128, help="A length to try; repeatable.")] = None,
    output: FormatOption = Format.table,
    home: HomeOption = None,
) -> None:
    """Run the same weights on clips of other lengths."""
    from devtempo_assets.cli import etf

    etf.clip_length(home_of(context, home), version, frames or [], output)


@app.command()
def saliency(
    context: typer.Context,
    version: int,
    embryo_id: str,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the overlays.")] = Path("figures"),
    output: FormatOption = Format.table,
    home: HomeOption = None,
) -> None:
    """Draw what a version looks at in five clips of an embryo (SmoothGrad), and list each frame's importance."""
    from devtempo_assets.cli import etf

    etf.saliency(home_of(context, home), version, embryo_id, out, output)
