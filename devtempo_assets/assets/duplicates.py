"""Find the recordings that occur more than once in a study or in a reference."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Literal

import pandas as pd

from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.finders import FINDERS
from devtempo_assets.assets.raw_images import raw_images
from devtempo_assets.assets.signatures import SIGNATURES, read_frame_hashes
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task
from devtempo_assets.storage.experiments import experiment_ids
from devtempo_assets.storage.ledger import WHOLE_HOME
from devtempo_assets.tables import DUPLICATES
from devtempo_models.analysis.duplicates import find_candidate_groups, identify_recordings, resolve_copies


def plan_tasks(scope: Scope) -> list[Task]:
    """Only signatures are compared here, so a home with no candidates has no task and opens no table."""
    members, signatures = dict[str, Scope](), dict[str, str]()
    for experiment in experiment_ids(scope.ledger.home):
        member = Scope(scope.ledger, experiment)
        signatures |= (member_signatures := member.output(embryos).facts.get(SIGNATURES, {}))
        members |= dict.fromkeys(member_signatures, member)
    if not (candidates := find_candidate_groups(signatures)):
        return []
    members = {embryo_id: members[embryo_id] for group in candidates for embryo_id in group}
    versions = {member.partition: member.output(embryos).version for member in dict.fromkeys(members.values())}
    return [Task("", [candidates, versions], partial(_resolve_candidates, candidates, members))]


def _resolve_candidates(candidates: list[list[str]], members: dict[str, Scope], advance: Advance) -> Result:
    experiments, recordings = dict.fromkeys(members.values()), dict[str, str]()
    hashes = {i: values for member in experiments for i, values in read_frame_hashes(member).items() if i in members}
    for group in candidates:
        recordings |= identify_recordings({embryo_id: hashes[embryo_id] for embryo_id in group if embryo_id in hashes})
    designs = _read_designs(experiments)
    designs = designs.assign(recording=designs["embryo_id"].map(recordings)).dropna(subset="recording")
    # No fit pools embryos that different models stage.
    key = ["recording", "species", "reference_set"]
    groupings = {
        "study": designs.groupby([*key, "study"]),
        "reference": designs[designs["reference"]].groupby(key),
    }
    rows: list[dict[str, Any]] = []
    facts: dict[str, dict[str, dict[str, Any]]] = {}
    for within, groups in groupings.items():
        for row in (row for _, copies in groups if len(copies) > 1 for row in resolve_copies(copies)):
            rows.append({name: (row | {"within": within})[name] for name in DUPLICATES.schema.names})
            facts.setdefault(row["experiment"], {}).setdefault(within, {})[row["embryo_id"]] = row
    return Result({DUPLICATES: rows}, facts)


def _read_designs(members: Iterable[Scope]) -> pd.DataFrame:
    """Return the rows of `embryos`, with frame_interval_min."""
    tables = []
    for member in members:
        times = member.read(raw_images, ["field", "elapsed_h"])
        intervals_min = 60 * times.groupby("field")["elapsed_h"].diff().groupby(times["field"]).median()
        tables.append(member.read(embryos).join(intervals_min.rename("frame_interval_min"), on="field"))
    return pd.concat(tables, ignore_index=True)


def get_duplicates(scope: Scope, within: Literal["study", "reference"]) -> dict[str, dict[str, Any]]:
    """Return the field, duplicate_of and conflict of this experiment's uncounted copies, by embryo_id."""
    facts = scope.ledger.output(duplicates.name, WHOLE_HOME).facts
    return dict(facts.get(scope.partition, {}).get(within, {}))


duplicates: Step = Step(
    DUPLICATES,
    code_version="1",
    plans=(plan_tasks,),
    after=(raw_images, *FINDERS, embryos),
    per_experiment=False,
    sets_aside=False,
    is_optional=True,
)
