"""Keep a report for each study that has been asked for one, or that arrived in a watched folder."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from devtempo_assets import tables as t
from devtempo_assets.assets.alignments import alignments
from devtempo_assets.assets.epoch_consensus import epoch_consensus
from devtempo_assets.assets.fits import FITS, open_studies
from devtempo_assets.assets.growth_rates import growth_rates
from devtempo_assets.assets.orderings import orderings
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task
from devtempo_assets.assets.studies import members_by_study
from devtempo_assets.reports.drawing import safe_name
from devtempo_assets.reports.pages.run_page import write_run_page
from devtempo_assets.reports.pages.study_page import write_study_page
from devtempo_assets.reports.pages.templates import PAGE, look, write_page
from devtempo_assets.reports.study import Study
from devtempo_assets.settings import Home
from devtempo_assets.storage.experiments import load_experiment
from devtempo_assets.storage.home import read_json, write_json
from devtempo_assets.storage.ledger import Part

_STAMP = ".made-from.json"
# Those that no fit depends on.
_PER_EXPERIMENT_RESULTS = (epoch_consensus, growth_rates, orderings)


def study_folder(home: Home, study: str) -> Path:
    return home.reports / safe_name(study)


def plan(scope: Scope) -> list[Task]:
    home, members = scope.ledger.home, members_by_study(scope)
    wanted = [
        name
        for name, own in members.items()
        if scope.look or study_folder(home, name).exists() or any(load_experiment(home, m.partition).watch for m in own)
    ]
    if not wanted and not home.reports.exists():
        return []
    studies = open_studies(scope.ledger)
    teachers = [(own, kinds) for own in studies.values() if (kinds := own.cohorts("references"))]
    tasks = []
    for study in (studies[name] for name in wanted):
        inputs: list[object] = [study.version(t.ALL_TABLES), study.behind]
        tasks.append(_page(study, None, inputs, partial(_write_study, study)))
        references = [own for own, kinds in teachers if kinds & study.cohorts("cohorts")]
        for run in study.experiments:
            # Raw frames that were offline are tried again once they are back.
            is_online = load_experiment(home, run).folder.is_dir()
            inputs = [study.version(t.ALL_TABLES, run), is_online, _shown_beside(study, references)]
            tasks.append(_page(study, run, inputs, partial(write_run_page, study, run, references)))
    listed = {name: list(studies[name].experiments) for name in wanted}
    return [*tasks, _stamped("index", home.reports, listed, partial(_write_index, listed), Result())]


def _shown_beside(study: Study, references: list[Study]) -> list[object]:
    """Besides a run's own tables: the reference pictures, and the names of groups, which depend on other runs."""
    return [study.version([t.EMBRYOS]), *(own.version([t.EMBRYOS, t.TRAJECTORIES]) for own in references)]


def _page(study: Study, run: str | None, inputs: object, write: Callable[[Path, Advance], None]) -> Task:
    folder = study_folder(home := study.ledger.home, study.name) / (run or "")
    row = {"study": study.name, "experiment": run, "path": (folder / PAGE).relative_to(home.root).as_posix()}
    size = sum(part.n_rows[t.EMBRYOS.name] for part in study.parts(t.EMBRYOS, run)) if run else 0
    return _stamped(repr((study.name, run)), folder, inputs, write, Result({t.REPORTS: [row]}), size)


def _stamped(
    key: str, folder: Path, inputs: object, write: Callable[[Path, Advance], None], result: Result, size: int = 0
) -> Task:
    """A page is overwritten, unlike a table, so having once made it from these inputs is not enough."""

    def compute(advance: Advance) -> Result:
        (folder / _STAMP).unlink(missing_ok=True)
        write(folder, advance)
        write_json(folder / _STAMP, reports.fingerprint(task))
        return result

    def still_holds(part: Part) -> bool:
        return (folder / PAGE).exists() and read_json(folder / _STAMP) == part.inputs

    task = Task(key, [inputs, look()], compute, size, still_holds)
    return task


def _write_study(study: Study, folder: Path, advance: Advance) -> None:
    write_study_page(study, folder, reports.code_version)


def _write_index(listed: dict[str, list[str]], root: Path, advance: Advance) -> None:
    """Pages of studies and runs that are gone would show numbers that no table has."""
    kept = {root / safe_name(name) / run for name, runs in listed.items() for run in ("", *runs)}
    for stamp in [*root.glob(f"*/*/{_STAMP}"), *root.glob(f"*/{_STAMP}")]:
        if stamp.parent not in kept:
            shutil.rmtree(stamp.parent)
    write_page(root, "home.html", studies={name: safe_name(name) for name in listed})


reports: Step = Step(
    t.REPORTS,
    code_version="2",
    plans=(plan,),
    after=(alignments, *FITS, *_PER_EXPERIMENT_RESULTS),
    per_experiment=False,
    is_optional=True,
)
