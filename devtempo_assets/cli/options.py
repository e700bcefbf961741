"""What the commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from devtempo_assets.settings import Home, find_home

HomeOption = Annotated[
    Path | None,
    typer.Option("--home", help="Where all state lives. Default: $DEVTEMPO_HOME, or ./devtempo-home.", metavar="DIR"),
]


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="json is a list of row objects.")]
SpeciesOption = Annotated[str | None, typer.Option(help="Only this species.")]
ReferenceSetOption = Annotated[str | None, typer.Option(help="Only this reference set.")]
EpochsOption = Annotated[int | None, typer.Option(min=1, help="Default: the preset's.")]
SettingsOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as seed.")
]
PromoteOption = Annotated[bool, typer.Option("--promote", help="Make it the champion at once.")]


def changes_of(assignments: list[str] | None, epochs: int | None) -> dict[str, str]:
    pairs = (own.partition("=") for own in assignments or [])
    changes = {key.strip().lower(): value.strip() for key, _, value in pairs}
    return changes | ({} if epochs is None else {"epochs": str(epochs)})


def home_of(context: typer.Context, given: Path | None, *, create: bool = False) -> Home:
    from devtempo_assets.storage.opening import open_with_views

    return open_with_views(find_home(given or context.obj), create=create)
