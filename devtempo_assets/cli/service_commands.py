"""The options of the commands that serve and look after a home."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from devtempo_assets.cli.options import HomeOption, home_of
from devtempo_assets.cli.output import print_rows, say
from devtempo_assets.settings import find_home

app = typer.Typer()


class Server(StrEnum):
    webserver = "webserver"
    daemon = "daemon"
    mlflow = "mlflow"


class Queue(StrEnum):
    dagster = "dagster"
    gpu = "gpu"


@app.command()
def up(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=1, max=65535, help="For the Dagster UI.")] = 3000,
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535, help="For the MLflow UI.")] = 5000,
    only: Annotated[list[Server] | None, typer.Option(help="Start only this server; repeatable.")] = None,
    host: Annotated[str, typer.Option(help="Neither UI has a login: change it only behind a proxy.")] = "127.0.0.1",
    home: HomeOption = None,
) -> None:
    """Watch folders, and serve the Dagster and MLflow UIs on this computer."""
    from devtempo_assets.cli.up import serve

    ports = {Server.webserver.value: port, Server.mlflow.value: mlflow_port}
    serve(home_of(context, home, create=True), set(only or Server), host, ports)


@app.command()
def worker(
    context: typer.Context,
    queue: Annotated[list[Queue] | None, typer.Option(help="Serve only this queue. Default: both.")] = None,
    home: HomeOption = None,
) -> None:
    """Run the steps of the cluster that settings.yaml names."""
    from devtempo_assets.cli.worker import work_for

    work_for(find_home(home or context.obj), queue or list(Queue))


@app.command()
def doctor(context: typer.Context, home: HomeOption = None) -> None:
    """Check versions, device, disk, shares, models and cluster. Exits with 1 if something needs mending."""
    from devtempo_assets.upkeep.doctor import FAILED, examine

    rows = list(examine(find_home(home or context.obj)))
    print_rows(["check", "state", "detail"], rows)
    raise typer.Exit(any(state == FAILED for _, state, _ in rows))


@app.command()
def clean(
    context: typer.Context,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how much it would be.")] = False,
    home: HomeOption = None,
) -> None:
    """Delete table files that were superseded. SQL clients that are connected must then reconnect."""
    from devtempo_assets.upkeep.cleaning import clean_home

    n_files, n_bytes, spared = clean_home(home_of(context, home), dry_run=dry_run)
    say(f"{'It would delete' if dry_run else 'Deleted'} {n_files:,} files, {n_bytes / 1e6:,.1f} MB.")
    if spared:
        say(f"Left alone, since they are unfinished or their raw files are away: {', '.join(spared)}.")


@app.command()
def backup(context: typer.Context, file: Path, home: HomeOption = None) -> None:
    """Write the home's results, models and decisions into a new ZIP file."""
    from devtempo_assets.upkeep.backups import back_up

    back_up(home_of(context, home), file)
    say(f"Wrote {file}, {file.stat().st_size / 1e6:,.1f} MB. Raw folders outside the home are not in it.")


@app.command()
def restore(context: typer.Context, file: Path, home: HomeOption = None) -> None:
    """Make a new home from a backup."""
    from devtempo_assets.upkeep.backups import restore_into

    restore_into(restored := find_home(home or context.obj), file)
    say(f"Restored {restored.root}.")


@app.command()
def fetch(folder: Path, home: Annotated[Path | None, typer.Option(hidden=True)] = None) -> None:
    """Download the pretrained networks into a folder, for a computer with no internet."""
    from devtempo_assets.storage.home import write_whole
    from devtempo_models.learning.backbones import BACKBONES, WEIGHTS_FILE, weights_of

    for backbone in BACKBONES:
        write_whole(folder / backbone.subfolder / WEIGHTS_FILE, weights_of(backbone, None))
    say(f"Wrote {folder}. On the other computer, set DEVTEMPO_BACKBONE_DIR to its copy.")
