"""Train the default method for each species, modality and reference set, and mirror the registry as a table."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from devtempo_assets.assets.cohorts import group_of
from devtempo_assets.assets.duplicates import duplicates
from devtempo_assets.assets.embeddings import embeddings
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.reference import Reference, make_model, references
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task, Verdict
from devtempo_assets.reports.rows import records
from devtempo_assets.settings import backbone_dir
from devtempo_assets.storage import registry
from devtempo_assets.storage.experiments import load_experiment
from devtempo_assets.storage.home import digest
from devtempo_assets.storage.ledger import WHOLE_HOME, Ledger, Problem
from devtempo_assets.tables import DETECTORS, MODEL_RUNS, MODELS
from devtempo_models.errors import InconsistentReferenceError, TooLittleDataError
from devtempo_models.learning.workshop import no_progress
from devtempo_models.staging.interface import StagingMethod
from devtempo_models.staging.methods import DEFAULT_METHODS, staging_method

# Raise it when the same reference would give another model.
_TRAINING_VERSION = "3"


def plan_tag_repair(scope: Scope) -> list[Task]:
    """A version whose row tag was edited away in MLflow would count as deleted, and be trained again."""
    home = scope.ledger.home
    listed_rows = [row for table in (MODELS, DETECTORS) for row in records(scope.read(models, table=table))]
    return [
        _plan_repair(
            "tags", registry.find_untagged_versions(home, listed_rows), partial(registry.restore_row_tag, home)
        )
    ]


def plan_champion_repair(scope: Scope) -> list[Task]:
    """The first model of a reference becomes its champion, and an alias that was removed in MLflow comes back."""
    listings = (scope.read(models, ["version", "is_champion"], table=table) for table in (MODELS, DETECTORS))
    former_champions = {version for rows in listings for version in rows.query("is_champion")["version"]}
    versions = registry.choose_missing_champions(scope.ledger.home, former_champions)
    return [_plan_repair("champions", versions, partial(registry.promote, scope.ledger.home))]


def _plan_repair[Item](key: str, items: Sequence[Item], repair: Callable[[Item], object]) -> Task:
    """Return a task that is due whenever there are `items`."""

    def repair_items(advance: Advance) -> Result:
        for item in items:
            repair(item)
        return Result()

    return Task(key, None, repair_items, still_holds=lambda part: not items)


def plan_training(scope: Scope) -> list[Task]:
    tasks = []
    for reference in references(scope.ledger):
        method = staging_method(DEFAULT_METHODS[reference.modality], backbone_dir=backbone_dir())
        inputs = digest(
            _TRAINING_VERSION, method.name, method.embedder, method.recipe.model_dump(), reference.fingerprint
        )
        spreads_c = [cohort["temperatures_c"] for _, cohort in reference.shares]
        # A model that was deleted in MLflow has to be made again.
        wanted = [inputs, spreads_c, registry.n_deleted(scope.ledger.home)]
        key = repr((reference.species, reference.reference_set, reference.modality))
        tasks.append(Task(key, wanted, partial(_train, scope, method, reference, inputs), size=1))
    return tasks


def _train(scope: Scope, method: StagingMethod, reference: Reference, inputs: str, advance: Advance) -> Result:
    home = scope.ledger.home
    try:
        reference.temperature_c()
        if not registry.has_trained_on(home, inputs):
            make_model(reference, method, no_progress, {registry.INPUTS_TAG: inputs})
    except InconsistentReferenceError as error:
        runs = [load_experiment(home, run) for run in error.runs]
        problems = [Problem(str(run.folder), error.reason, run.id) for run in runs]
        return Result(facts={"inconsistent_reference": reference.fingerprint}, problems=problems)
    except TooLittleDataError as error:
        first = load_experiment(home, reference.shares[0][0].partition)
        return Result(problems=[Problem(str(first.folder), error.reason, first.id)])
    advance(1)
    return Result()


def require_consistent_reference(reference: Reference) -> None:
    """Raise the contradiction that training the default method found in `reference`, if there was one."""
    for part in Ledger(reference.home).output(models.name, WHOLE_HOME).parts:
        if part.facts.get("inconsistent_reference") == reference.fingerprint:
            raise TooLittleDataError(part.problems[0].reason)


def plan_listing(scope: Scope) -> list[Task]:
    state = registry.registry_state(scope.ledger.home)
    # A run that has failed keeps its tables, so its reference has not changed.
    fingerprints = [reference.fingerprint for reference in references(scope.ledger, include_unread=True)]

    def list_models(advance: Advance) -> Result:
        rows = registry.model_rows(scope.ledger.home)
        facts = {"champions": [row for row in rows if row["is_champion"]], "registry": state}
        return Result(
            {
                MODELS: _mark_outdated(rows, fingerprints),
                MODEL_RUNS: registry.run_rows(scope.ledger.home),
                DETECTORS: registry.detector_rows(scope.ledger.home),
            },
            facts,
        )

    return [Task("registry", [state, fingerprints], list_models)]


def _mark_outdated(rows: list[dict[str, Any]], fingerprints: Collection[str]) -> list[dict[str, Any]]:
    """Add `reference_changed` and `superseded_by`, given the fingerprints of the current references."""
    current_rows = [row for row in rows if row.get("reference_fingerprint") in fingerprints]
    newest = {group_of(row): row["version"] for row in sorted(current_rows, key=itemgetter("version"))}
    return [
        row | {"reference_changed": changed, "superseded_by": newest.get(group_of(row)) if changed else None}
        for row in rows
        for changed in [row.get("reference_fingerprint") not in (None, *fingerprints)]
    ]


def mirrors_registry(ledger: Ledger) -> bool:
    """False after an alias was moved or a version deleted, in the MLflow UI too."""
    listed = [
        part.facts["registry"] for part in ledger.output(models.name, WHOLE_HOME).parts if "registry" in part.facts
    ]
    return not listed or listed == [registry.registry_state(ledger.home)]


def champion_of(scope: Scope, *group: str) -> dict[str, Any] | None:
    """The champion's row of `models`, as of this asset's last run."""
    parts = scope.ledger.output(models.name, WHOLE_HOME).parts
    champions = (row for part in parts for row in part.facts.get("champions", ()))
    return next((row for row in champions if group_of(row) == group), None)


def champions_stage_unseen_embryos(scope: Scope) -> Verdict:
    """Each champion has a held-out error, and it is under 5% of the ages that the model covers."""
    champions = scope.read(models).query("is_champion")
    good = champions["holdout_mae_h"] < 0.05 * (champions["last_age_hpf"] - champions["first_age_hpf"])
    return Verdict(bool(good.all()), f"Held-out error in hours: {champions['holdout_mae_h'].round(2).tolist()}")


def reference_runs_agree(scope: Scope) -> Verdict:
    """No run of a champion's reference is staged early or late by over 70% of the model's error, and over 0.35 h.

    Such a run probably has a wrong start age or temperature, and blurs the model.
    """
    champions = scope.read(models).query("is_champion").set_index("version")["holdout_mae_h"]
    runs = scope.read(models, table=MODEL_RUNS)
    odd = runs[runs["mean_error_h"].abs() > 0.7 * runs["model_version"].map(champions).astype(float).clip(lower=0.5)]
    shifts = ", ".join(f"{run.experiment} {run.mean_error_h:+.2f} h" for run in odd.itertuples())
    return Verdict(odd.empty, f"Stage minus age: {shifts}." if shifts else "No run stands apart.")


models: Step = Step(
    MODELS,
    code_version=f"{_TRAINING_VERSION}.1",
    plans=(plan_tag_repair, plan_training, plan_champion_repair, plan_listing),
    after=(embeddings, embryos, duplicates),
    per_experiment=False,
    runs_a_network=True,
    side_tables=(MODEL_RUNS, DETECTORS),
    checks=(champions_stage_unseen_embryos, reference_runs_agree),
    metadata=lambda scope: {"champion_versions": str(scope.read(models).query("is_champion")["version"].tolist())},
)
