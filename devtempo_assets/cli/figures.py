"""`figures`: write the stored figures as files."""

from pathlib import Path

from devtempo_assets.cli.output import say
from devtempo_assets.settings import Home
from devtempo_assets.storage.query import query

# No experiment's id has an underscore.
_WHOLE_STUDIES = "_studies"


def write_figures(home: Home, out: Path) -> None:
    rows = query(home, "SELECT experiment, name, image FROM figures")[1]
    for experiment, name, image in rows:
        (folder := out / (experiment or _WHOLE_STUDIES)).mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(image)
    say(f"Wrote {len(rows)} figures to {out}." if rows else "There are no figures yet. `devtempo run` makes them.")
