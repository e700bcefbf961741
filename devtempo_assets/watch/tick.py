"""One look at the watched folders: which runs have settled, or have a new sheet."""

import hashlib
import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from devtempo_assets.settings import Home
from devtempo_assets.sheets.cells import MAX_TABLE_BYTES
from devtempo_assets.sheets.design import is_typed_file
from devtempo_assets.sheets.facility import Settings, Watch
from devtempo_assets.sheets.sheet import SHEET_NAME
from devtempo_assets.storage.experiments import Experiment, experiments_by_folder, removed_folders, stored_name
from devtempo_assets.storage.ledger import Ledger
from devtempo_assets.watch.state import Handled, Seen, load_handled, load_seen, save
from devtempo_assets.watch.survey import Survey, advance, file_digest
from devtempo_models.errors import InputError, unreadable
from devtempo_models.formats.files import is_junk, require_folder

# Dagster gives a tick 60 s.
BUDGET_S = 10.0
# A run that has settled but is not whole waits this many settling times, and then goes on without what is damaged.
PATIENCE = 6
# After this long without a change, a run's images are left to the nightly look.
REST_AFTER_S = 24 * 3600
_USUAL_NAMES = (SHEET_NAME, "plate_map.csv", "plate_map.tsv", "plate_map.xlsx")
_MAX_SUSPECTS = 50


@dataclass
class Tick:
    due: list[Path] = field(default_factory=list)
    offline: list[InputError] = field(default_factory=list)
    # The next tick starts after this folder, so that each gets its turn.
    cursor: str = ""


def watched_runs(home: Home, settings: Settings) -> tuple[dict[Path, Watch], list[InputError]]:
    """Each run's folder, but for those that were removed; and the shares that cannot be reached."""
    runs: dict[Path, Watch] = {}
    offline: list[InputError] = []
    removed = removed_folders(home)
    for watch in settings.watch:
        try:
            if not watch.folder.is_dir():
                require_folder(watch.folder)
            level = _subfolders(watch.folder)
        except (InputError, OSError) as error:
            offline.append(unreadable(error) if isinstance(error, OSError) else error)
            continue
        for _ in range(1, watch.depth):
            level = [run for folder in level if os.access(folder, os.R_OK | os.X_OK) for run in _subfolders(folder)]
        runs |= {run: watch for run in level if run != home.root and stored_name(home, run.resolve()) not in removed}
    return runs, offline


def _subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return [Path(entry.path) for entry in entries if entry.is_dir() and not is_junk(entry.name)]


def look(home: Home, settings: Settings, now: float, cursor: str = "", budget_s: float = BUDGET_S) -> Tick:
    deadline = time.monotonic() + budget_s
    runs, offline = watched_runs(home, settings)
    known = experiments_by_folder(home)
    tick = Tick(offline=offline, cursor=cursor)
    for folder in sorted(runs, key=lambda folder: (str(folder) <= cursor, str(folder))):
        seen, handled = load_seen(home, folder), load_handled(home, folder)
        try:
            quiet_s = _observe(home, folder, known.get(folder.resolve()), seen, handled, now, deadline)
        except OSError as error:
            # It says nothing about the files, so the survey merely starts again.
            tick.offline.append(unreadable(error))
            seen.survey, quiet_s = None, 0.0
        save(home, folder, seen)
        if _is_due(runs[folder], seen, handled, quiet_s):
            tick.due.append(folder)
        tick.cursor = str(folder)
        if time.monotonic() > deadline:
            break
    return tick


def _observe(
    home: Home, folder: Path, known: Experiment | None, seen: Seen, handled: Handled, now: float, deadline: float
) -> float:
    """Update what was seen. Returns for how long the images are known to have stood still."""
    suspects = {name: file_digest(folder / name) for name in _suspects(home, known, handled)}
    if any(seen.suspects.get(name, found) != found for name, found in suspects.items()):
        seen.changed_at = now
    seen.suspects = suspects
    is_settled = handled.changed_at == seen.changed_at and not handled.held_because
    if is_settled and now - seen.changed_at > REST_AFTER_S:
        seen.typed = _typed(folder, [*seen.typed, *_USUAL_NAMES])
        return now - seen.changed_at
    seen.typed = _typed(folder, os.listdir(folder))
    survey = seen.survey = seen.survey or Survey(started_at=now)
    if not advance(survey, folder, deadline):
        return 0.0
    seen.survey = None
    if survey.digest != seen.content or not seen.changed_at:
        seen.content, seen.changed_at = survey.digest, now
    return survey.started_at - seen.changed_at


def _suspects(home: Home, known: Experiment | None, handled: Handled) -> list[str]:
    """Files that were found wanting. They are sampled at every tick, so that mending one is noticed."""
    steps = ("raw_images", "segments") if known else ()
    paths = [problem.path for step in steps if known for problem in Ledger(home).output(step, known.id).problems]
    return list(filter(None, [handled.held_by, *paths]))[:_MAX_SUSPECTS]


def _typed(folder: Path, names: list[str]) -> dict[str, str]:
    digests = {}
    for name in filter(is_typed_file, set(names)):
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                digests[name] = hashlib.sha256(file.read(MAX_TABLE_BYTES)).hexdigest()[:24]
    return digests


def is_overdue(watch: Watch, quiet_s: float) -> bool:
    return quiet_s >= PATIENCE * watch.settle_min * 60


def _is_due(watch: Watch, seen: Seen, handled: Handled, quiet_s: float) -> bool:
    if handled.changed_at != seen.changed_at:
        return quiet_s >= watch.settle_min * 60
    return handled.typed != seen.typed or (handled.goes_on_after_waiting and is_overdue(watch, quiet_s))


def is_arriving(home: Home, settings: Settings, folder: Path) -> bool:
    """Whether the sensor has seen a change that it has not yet passed on."""
    if settings.watch_of(folder) is None:
        return False
    seen, handled = load_seen(home, folder), load_handled(home, folder)
    return bool(seen.changed_at) and (handled.changed_at != seen.changed_at or bool(handled.held_because))
