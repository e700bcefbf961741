"""Which folders are registered, under which ids, with which `--set` values and defaults."""

import os
import re
import shutil
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from devtempo_assets.settings import Home
from devtempo_assets.storage.exclusions import shelve, unshelve
from devtempo_assets.storage.home import digest, lock, names_in, read_json, write_json
from devtempo_assets.storage.ledger import Ledger
from devtempo_models.errors import InputError

if TYPE_CHECKING:
    from devtempo_assets.sheets.facility import Settings, Watch


@dataclass(frozen=True)
class Experiment:
    id: str
    # Relative if it is inside the home, so that it moves with it.
    stored_folder: str
    folder: Path
    overrides: dict[str, str] = field(default_factory=dict)
    # Copied from its watched folder, so that they outlast that folder's place in the settings.
    watch: str | None = None
    defaults: dict[str, str] = field(default_factory=dict)
    wait_for: str = "nothing"

    def under(self, watch: Watch | None) -> Experiment:
        if watch is None:
            return self
        # Strangers' runs share a facility's folder, so each is a study of its own until it names one.
        return replace(self, watch=watch.name, defaults={"study": self.id, **watch.defaults}, wait_for=watch.wait_for)


def slug(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9]+", "-", plain)[:60].strip("-") or "experiment"


def stored_name(home: Home, folder: Path) -> str:
    return str(folder.relative_to(home.root) if folder.is_relative_to(home.root) else folder)


def experiment_ids(home: Home) -> list[str]:
    return sorted(name.removesuffix(".json") for name in names_in(home.root / "experiments") if name.endswith(".json"))


def load_experiment(home: Home, experiment: str) -> Experiment:
    stored = read_json(_path(home, experiment)) if re.fullmatch(r"[a-z0-9-]{1,80}", experiment) else None
    if stored is None:
        raise InputError(f"no experiment is called {experiment!r}. `devtempo status` lists them.")
    folder = stored.pop("folder")
    return Experiment(experiment, folder, home.root / folder, **stored)


def experiments_by_folder(home: Home) -> dict[Path, Experiment]:
    with lock(home, "experiments"):
        known = [load_experiment(home, experiment) for experiment in experiment_ids(home)]
    return {experiment.folder: experiment for experiment in known}


def named_experiment(home: Home, name_or_folder: str) -> str:
    """The id of an experiment that is named by it, by its folder, or by that folder's name."""
    if name_or_folder in experiment_ids(home):
        return name_or_folder
    by_folder = experiments_by_folder(home)
    if found := by_folder.get(Path(name_or_folder).resolve()):
        return found.id
    alike = [
        own.id for folder, own in by_folder.items() if name_or_folder.casefold() in (folder.name.casefold(), own.id)
    ]
    return alike[0] if len(alike) == 1 else load_experiment(home, name_or_folder).id


def register(
    home: Home,
    folder: Path,
    overrides: Mapping[str, str],
    settings: Settings,
    *,
    has_moved: Callable[[Experiment, Path], bool],
) -> str:
    """Give a folder its id, the same each time. Folders of one name get different ids."""
    from devtempo_models.formats.files import require_text

    given = Path(os.path.abspath(folder))
    name, folder = slug(given.name), folder.resolve()
    require_text(folder)
    with lock(home, "experiments"):
        known = [load_experiment(home, experiment) for experiment in experiment_ids(home)]
        same = next((e for e in known if e.folder == folder), None)
        if same is None and not folder.is_dir():
            mend = "Name the folder that holds it." if folder.exists() else "Check the path."
            raise InputError(f"this is not a folder. {mend}", folder)
        same = same or next((e for e in known if not e.folder.exists() and has_moved(e, folder)), None)
        if same is None:
            name += f"-{digest(str(folder))[:6]}" if any(e.id == name for e in known) else ""
            same = Experiment(name, "", folder).under(settings.watch_of(given) or settings.watch_of(folder))
        remembered = {key: value for key, value in {**same.overrides, **overrides}.items() if value}
        _save(home, replace(same, stored_folder=stored_name(home, folder), overrides=remembered))
        unshelve(home, same.id, stored_name(home, folder))
        if stored_name(home, folder) in (removed := removed_folders(home)):
            write_json(_removed_path(home), sorted(removed - {stored_name(home, folder)}))
    return same.id


def follow_settings(home: Home, settings: Settings) -> None:
    """Bring edited defaults to the experiments that arrived in a watched folder."""
    with lock(home, "experiments"):
        for experiment in (load_experiment(home, name) for name in experiment_ids(home)):
            if experiment.watch:
                named = next((watch for watch in settings.watch if watch.name == experiment.watch), None)
                _save(home, experiment.under(settings.watch_of(experiment.folder) or named))


def unregister(home: Home, name: str) -> None:
    """Its folder is remembered, or the sensor would find it again."""
    experiment = load_experiment(home, name)
    with lock(home, f"partition-{experiment.id}"), lock(home, "experiments"):
        write_json(_removed_path(home), sorted({*removed_folders(home), experiment.stored_folder}))
        shutil.rmtree(Ledger(home).folder(experiment.id), ignore_errors=True)
        shelve(home, experiment.id, experiment.stored_folder)
        _path(home, experiment.id).unlink()


def removed_folders(home: Home) -> set[str]:
    return set(read_json(_removed_path(home)) or ())


def _save(home: Home, experiment: Experiment) -> None:
    stored: dict[str, object] = {"folder": experiment.stored_folder, "overrides": experiment.overrides}
    if experiment.watch:
        stored |= {"watch": experiment.watch, "defaults": experiment.defaults, "wait_for": experiment.wait_for}
    write_json(_path(home, experiment.id), stored)


def _path(home: Home, experiment: str) -> Path:
    return home.root / "experiments" / f"{experiment}.json"


def _removed_path(home: Home) -> Path:
    return home.root / "removed.json"
