"""Where the runs in watched folders stand."""

from devtempo_assets.cli.output import print_section, say
from devtempo_assets.settings import Home
from devtempo_assets.sheets.facility import Settings
from devtempo_assets.storage.experiments import experiments_by_folder
from devtempo_assets.storage.home import lock_is_held
from devtempo_assets.watch.state import load_handled, load_seen
from devtempo_assets.watch.tick import PATIENCE, is_arriving, watched_runs


def print_watched(home: Home, settings: Settings) -> None:
    runs, offline = watched_runs(home, settings)
    known = experiments_by_folder(home)
    lines = [str(error) for error in offline]
    for folder in sorted(runs):
        seen, handled = load_seen(home, folder), load_handled(home, folder)
        if handled.held_because and handled.changed_at == seen.changed_at:
            wait_min = PATIENCE * runs[folder].settle_min
            then = (
                f" After {wait_min:g} min without a change, the rest goes on." if handled.goes_on_after_waiting else ""
            )
            lines.append(f"{handled.held_by or folder}: held back: {handled.held_because}{then}")
        elif is_arriving(home, settings, folder):
            lines.append(f"{folder}: taken in once its files have not changed for {runs[folder].settle_min:g} min.")
        elif folder.resolve() not in known:
            lines.append(f"{folder}: not seen yet.")
    if settings.watch:
        say(f"{describe_watching(settings)}{'' if lock_is_held(home, 'up') else ' That needs `devtempo up`.'}\n")
    print_section("In watched folders", lines, "wait their turn")


def describe_watching(settings: Settings) -> str:
    folders = (f"{watch.folder}{'' if watch.is_online else ' (empty or offline)'}" for watch in settings.watch)
    return f"Watching {', '.join(folders)}."
