"""Register the runs that have settled, if they are whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from devtempo_assets.assets.listing import Listed, list_experiment
from devtempo_assets.assets.raw_images import has_moved
from devtempo_assets.assets.sheets import design_facts
from devtempo_assets.settings import Home
from devtempo_assets.sheets.design import read_design, read_sheet_alone
from devtempo_assets.sheets.facility import Settings, Watch
from devtempo_assets.storage.experiments import Experiment, experiments_by_folder, register
from devtempo_assets.storage.ledger import Ledger
from devtempo_assets.watch.state import Handled, load_handled, load_seen, save
from devtempo_assets.watch.tick import is_overdue, watched_runs
from devtempo_models.errors import DamagedFileError, InputError, UnreachableError, UnreadableFrameError, unreadable
from devtempo_models.formats.points import POINTS
from devtempo_models.formats.recording import Recording
from devtempo_models.segmentation.field import require_usable_end

_IN_FLIGHT = (".part", ".partial", ".filepart", ".crdownload", ".tmp")


@contextmanager
def taking_in(home: Home, settings: Settings, sightings: dict[Path, float], now: float) -> Iterator[list[str]]:
    """Gives the experiments to look at. The sensor goes on offering their folders until the block has ended well.

    Each sighting is a folder and the time of its last change, as the sensor knew it.
    """
    watches, known = watched_runs(home, settings)[0], experiments_by_folder(home)
    look_at, dealt_with = [], {}
    for folder, changed_at in sightings.items():
        seen, handled = load_seen(home, folder), load_handled(home, folder)
        # It may have been removed, or have changed again, while this run stood in the queue.
        if folder not in watches or seen.changed_at != changed_at:
            continue
        dealt_with[folder] = Handled(changed_at, seen.typed)
        experiment = known.get(folder.resolve())
        if experiment and handled.changed_at == changed_at and not handled.held_because:
            continue
        fault, may_pass = _fault(folder, watches[folder], experiment)
        if fault and not (may_pass and is_overdue(watches[folder], now - changed_at)):
            save(home, folder, Handled(changed_at, seen.typed, fault.reason, fault.path, may_pass))
            del dealt_with[folder]
        else:
            look_at.append(register(home, folder, {}, settings, has_moved=partial(has_moved, Ledger(home))))
    yield look_at
    for folder, handled in dealt_with.items():
        save(home, folder, handled)


def _fault(folder: Path, watch: Watch, known: Experiment | None) -> tuple[InputError | None, bool]:
    """The first sign that the folder is not a whole run, and whether it is worth registering all the same."""
    layers = (known.defaults, known.overrides) if known else (watch.defaults, {})
    try:
        try:
            design = read_design(folder, *layers)
        except InputError:
            # The pipeline reports a mistyped sheet, once the images are whole.
            design = read_sheet_alone(folder, *layers)
        return next(_signs_of_copying(folder, list_experiment(folder, design_facts(design), None)), None), True
    except (InputError, OSError) as error:
        return unreadable(error) if isinstance(error, OSError) else error, bool(known)
    except Exception:  # One odd folder must not hold up a whole share. The pipeline will record what went wrong.
        return None, True


def _signs_of_copying(folder: Path, listed: Listed) -> Iterator[InputError]:
    yield from (problem for problem in listed.problems if isinstance(problem, DamagedFileError | UnreachableError))
    for path in (*listed.listing.ignored, *listed.listing.junk):
        if path.suffix.lower() in _IN_FLIGHT:
            yield InputError("this looks like a copy in progress.", path)
    # Where each frame is a file, a copy that stalls leaves whole files, but too few of them.
    spread = [
        p
        for p in listed.listing.positions
        if len({frame.path for frame in p.planes.values()}) > 1 or p.format.names_its_axes
    ]
    counts = {p.field: len({time for time, _, _ in p.planes}) for p in spread if not p.cropped}
    if counts and max(counts.values()) - min(counts.values()) > 1:
        short = min(counts, key=counts.__getitem__)
        yield InputError(f"field {short} has {counts[short]} frames, and another has {max(counts.values())}.", folder)
    for position in spread:
        if _has_gap(sorted({time for time, _, _ in position.planes})):
            yield InputError(f"field {position.field} has frames missing.", folder)
    yield from filter(None, (_torn_end(own) for own in listed.recordings if own.position.format is not POINTS))


def _has_gap(times: Sequence[int]) -> bool:
    steps = np.diff(times)
    return bool(len(steps) and steps.max() > 1.5 * np.median(steps))


def _torn_end(recording: Recording) -> InputError | None:
    try:
        with recording.position.format.open(recording.frames) as read:
            require_usable_end(recording.frames, read)
    except UnreadableFrameError as error:
        return DamagedFileError("it is cut short or partly blank.", error.path)
    except InputError, OSError:
        pass  # The pipeline names other faults.
    return None
