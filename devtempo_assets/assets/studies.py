"""The experiments of each study, for steps that span them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache, partial

import pandas as pd

from devtempo_assets.assets.abnormalities import abnormalities, assessed_embryos
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.frames import vectors
from devtempo_assets.assets.readouts import readouts
from devtempo_assets.assets.sheets import all_values, sheets
from devtempo_assets.assets.similarities import embedded_frames, similarities
from devtempo_assets.assets.step import Advance, Result, Scope, Task
from devtempo_assets.assets.tempo_slopes import tempo_slopes
from devtempo_assets.assets.trajectories import trajectories
from devtempo_assets.storage.experiments import experiment_ids
from devtempo_assets.storage.registry import load_model, model_rows
from devtempo_assets.tables import TEMPO_SLOPES
from devtempo_models.analysis.batches import Course
from devtempo_models.analysis.profiles import Anchors
from devtempo_models.analysis.survival import last_sighting_h
from devtempo_models.analysis.treatment_labels import unify_treatments

RESULTS = (embryos, trajectories, tempo_slopes, readouts, similarities, abnormalities)


def members_by_study(scope: Scope) -> dict[str, list[Scope]]:
    studies: dict[str, list[Scope]] = defaultdict(list)
    for experiment in experiment_ids(scope.ledger.home):
        member = Scope(scope.ledger, experiment)
        typed = {values["study"] for values in all_values(member.output(sheets).facts)}
        for study in member.output(embryos).facts.get("studies", typed):
            studies[study].append(member)
    return dict(sorted(studies.items()))


def each_study(scope: Scope) -> Iterator[tuple[str, list[Scope], list[str]]]:
    """Each study with results, its experiments that have some, and the names of those that have none yet."""
    for study, members in members_by_study(scope).items():
        if ready := [member for member in members if has_tempos(member)]:
            yield study, ready, [member.partition for member in members if member not in ready]


def study_tasks(compute: Callable[[str, list[Scope], list[str]], Result], scope: Scope) -> list[Task]:
    """A plan. `compute` takes a study, its experiments, and a note on those that have no results yet."""

    def run(study: str, ready: list[Scope], absent: list[str], advance: Advance) -> Result:
        return compute(study, ready, [f"No tempos yet from {', '.join(absent)}."] if absent else [])

    return [
        Task(
            study,
            [[member.output(step).version for member in ready for step in (sheets, *RESULTS)], absent],
            partial(run, study, ready, absent),
        )
        for study, ready, absent in each_study(scope)
    ]


def embryos_of(study: str, members: list[Scope]) -> pd.DataFrame:
    """The columns of `embryos` and `tempo_slopes`, with each one's batch and when it was last tracked.

    Each treatment has one spelling, chosen here so that all analyses of the study agree on it.
    """
    found = pd.concat(
        [_embryos_in(own, *(own.output(s).version for s in RESULTS)) for own in members], ignore_index=True
    )
    return unify_treatments(found[found["study"] == study])


@lru_cache(maxsize=512)
def _embryos_in(member: Scope, *versions: str) -> pd.DataFrame:
    """Each fit asks for the same."""
    last_h = last_sighting_h(member.read(trajectories, ["embryo_id", "elapsed_h", "unstaged_reason"]))
    tempos = member.read(tempo_slopes).query("duplicate_of.isna()").drop(columns="n_frames")
    return assessed_embryos(member).merge(tempos, on=["experiment", "embryo_id"]).join(last_h, on="embryo_id")


def of_points(embryos: pd.DataFrame) -> pd.Series[bool]:
    """Those whose death and abnormality cannot be seen."""
    return embryos["modality"] == "points"


def courses_of(members: list[Scope]) -> dict[str, Course]:
    """By embryo_id, at the stages that each matches best."""
    return {
        str(i): Course(str(i), own["elapsed_h"].to_numpy(), vectors(own), own["matched_stage_hpf"].to_numpy())
        for member in members
        for i, own in embedded_frames(member, ["matched_stage_hpf"]).groupby("embryo_id")
    }


def anchors_of(members: list[Scope], versions: Collection[int]) -> dict[int, Anchors]:
    home = members[0].ledger.home
    return {row["version"]: load_model(home, row).anchors for row in model_rows(home) if row["version"] in versions}


def has_tempos(member: Scope) -> bool:
    """The tables must fit each other. Whether newer images wait behind an offline share does not matter."""
    return member.output(tempo_slopes).n_rows(TEMPO_SLOPES) > 0 and all(
        member.output(step).upstream.get(before.name) == member.output(before).version
        for step, before in ((tempo_slopes, trajectories), (trajectories, embryos))
    )
