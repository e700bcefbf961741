"""`run`, `status` and `remove`."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from devtempo_assets.assets.raw_images import has_moved
from devtempo_assets.cli.output import progress_bar, say
from devtempo_assets.cli.summary import print_next_steps, print_summary, troubled_experiments
from devtempo_assets.notify import post, report_new_trouble
from devtempo_assets.settings import Home
from devtempo_assets.sheets.facility import Settings, read_settings
from devtempo_assets.storage.exclusions import load_exclusions
from devtempo_assets.storage.experiments import (
    experiment_ids,
    experiments_by_folder,
    named_experiment,
    register,
    unregister,
)
from devtempo_assets.storage.home import lock, lock_is_held
from devtempo_assets.storage.ledger import Ledger
from devtempo_assets.update import stale_work, update, with_other_names
from devtempo_assets.watch.tick import is_arriving
from devtempo_models.errors import DevtempoError


def run_folders(home: Home, folders: Sequence[Path], overrides: Mapping[str, str], *, rescan: bool = False) -> int:
    settings, named = read_settings(home), register_directories(home, folders, overrides)
    if folders and not named:
        return 1
    judged = named or experiment_ids(home)
    look_at = experiment_ids(home) if rescan else {*named, *_worth_a_look(home, settings, troubled=not named)}
    return max(update_and_report(home, judged, look_at), int(len(named) < len(folders)))


def register_directories(home: Home, directories: Sequence[Path], overrides: Mapping[str, str]) -> list[str]:
    """Return the experiment ids. A directory that cannot be registered is reported and left out."""
    settings, experiments = read_settings(home), []
    for directory in directories:
        with _saying_errors():
            experiments.append(
                register(home, directory, overrides, settings, has_moved=partial(has_moved, Ledger(home)))
            )
    return experiments


@contextmanager
def _saying_errors() -> Iterator[None]:
    try:
        yield
    except DevtempoError as error:
        say(f"devtempo: {error}", error=True)


def _worth_a_look(home: Home, settings: Settings, *, troubled: bool) -> list[str]:
    """Experiments with other names in their folder, and those that someone may have mended."""
    wanted = {*with_other_names(home), *(troubled_experiments(home) if troubled else ())}
    return [
        known.id
        for folder, known in experiments_by_folder(home).items()
        if known.id in wanted and not is_arriving(home, settings, folder)
    ]


def bring_up_to_date(home: Home, look_at: Collection[str] = ()) -> tuple[int, list[str]]:
    settings = read_settings(home)
    if lock_is_held(home, "run"):
        say("Waiting for another devtempo run in this home to finish.", error=True)
    try:
        with progress_bar("updating results", None):
            return update(home, settings, look_at, progress_bar)
    except Exception as error:
        with _saying_errors():
            post(settings, "run_failed", f"`devtempo run` failed. {error}")
        raise


def update_and_report(
    home: Home, judged: Sequence[str], look_at: Collection[str] = (), also: Callable[[], None] = lambda: None
) -> int:
    """The exit code speaks of the `judged` experiments, so that an old problem does not fail every later run."""
    n_runs, broken = bring_up_to_date(home, look_at)
    if not n_runs:
        say("Everything was already up to date.")
    if not n_runs and set(judged) - set(look_at):
        say("If you replaced images, or added some in a subfolder, name their folder or add --rescan.")
    say()
    print_summary(home)
    also()
    if broken:
        say("A step broke down. Its run in `devtempo up` has the details.\n")
    with _saying_errors():
        report_new_trouble(home, read_settings(home))
    print_next_steps(home)
    return 1 if broken or troubled_experiments(home) & {*judged, None} else 0


def stale_lines(home: Home) -> list[str]:
    settings = read_settings(home)
    return [
        f"  {s.partition if steps[0].per_experiment else 'all experiments'}: from {steps[0].name} on"
        for _, stale in stale_work(home, _worth_a_look(home, settings, troubled=False))
        for steps, s in stale
    ]


def remove_experiment(home: Home, name_or_folder: str) -> int:
    experiment = named_experiment(home, name_or_folder)
    n_kept = sum(not own.undone_at for own in load_exclusions(home, experiment))
    with lock(home, "run"):
        unregister(home, experiment)
    say(f"Removed {experiment}." + (" Its exclusions return if you run that folder again." if n_kept else ""))
    return update_and_report(home, [])
