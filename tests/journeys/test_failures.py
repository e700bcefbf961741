"""A failed step, a second process or an edit in MLflow must not remove a result."""

import shutil
from contextlib import suppress
from dataclasses import replace

import pytest

from benchmarks import crashes
from devtempo_assets.assets.pipeline import JOBS
from devtempo_assets.assets.runner import run_step
from devtempo_assets.assets.step import Scope
from devtempo_assets.settings import Home
from devtempo_assets.sheets.facility import Settings
from devtempo_assets.storage import registry_store
from devtempo_assets.storage.catalogue import publish
from devtempo_assets.storage.experiments import experiment_ids, register
from devtempo_assets.storage.ledger import WHOLE_HOME, Ledger
from devtempo_assets.update import update
from devtempo_models.errors import StoredDataError
from devtempo_models.learning.workshop import no_progress
from tests.recordings import write_stack

STEPS = [step for steps in JOBS.values() for step in steps]
MODEL_NAME = "zebrafish-images-default"
STATUS_TABLES = {"experiments", "problems"}


def list_scopes(home, step, *, look=False):
    partitions = experiment_ids(home) if step.per_experiment else [WHOLE_HOME]
    return [Scope(Ledger(home), partition, look) for partition in partitions]


def inject_error(step, error, phase):
    """Return `step` with a new code version, raising `error` in each plan or in each task."""

    def raise_error(*_):
        raise error

    def plan_failing_tasks(plan):
        return lambda scope: [replace(task, compute=raise_error) for task in plan(scope)]

    plans = (raise_error,) if phase == "plan" else tuple(map(plan_failing_tasks, step.plans))
    return replace(step, code_version="injected", plans=plans)


@pytest.mark.parametrize(
    ("error", "phase"), [(RuntimeError("injected"), "task"), (StoredDataError("injected"), "plan")]
)
def test_a_failure_of_any_step_leaves_every_result_as_it_was(copied, error, phase):
    copied("run")
    home, expected = Home(copied.home), crashes.tables(copied.home)
    for index, step in enumerate(STEPS):
        for current in (inject_error(step, error, phase), *STEPS[index + 1 :]):
            for scope in list_scopes(home, current):
                with suppress(RuntimeError):
                    run_step(current, scope)
        publish(home)
        has_tasks = phase == "plan" or any(scope.output(step).parts for scope in list_scopes(home, step))
        assert set(crashes.differing(copied.home, expected)) <= STATUS_TABLES, step.name
        assert ("injected" in str(crashes.tables(copied.home)["problems"])) == has_tasks, step.name
        for scope in list_scopes(home, step):
            run_step(step, scope)
    copied("run")
    assert crashes.differing(copied.home, expected) == []


def test_a_champion_that_cannot_be_loaded_leaves_the_former_results_and_clean_keeps_them(copied):
    copied("train", "--method=atlas", "--set=copies=100")
    tempos = copied.rows("FROM tempo_slopes ORDER BY ALL")
    model_directory = copied.home / copied.value("SELECT path FROM models WHERE version = 2")
    shutil.move(model_directory, moved := copied.home.parent / "moved")
    registry_store.connect(Home(copied.home)).set_registered_model_alias(MODEL_NAME, "champion", "2")
    assert "missing or changed" in copied("run", code=1)
    assert "Left alone" in copied("clean")
    assert copied.rows("FROM tempo_slopes ORDER BY ALL") == tempos
    assert copied.rows("SELECT DISTINCT model_version FROM arrhenius_points") == [{"model_version": 1}]

    shutil.move(moved, model_directory)
    copied("run")
    assert copied.rows("SELECT DISTINCT model_version FROM tempo_slopes") == [{"model_version": 2}]


def test_clean_deletes_nothing_while_a_step_across_experiments_has_failed(copied):
    copied("exclude", "cold_A01-PO01_e01", "--reason=bubble")
    (models,) = (step for step in STEPS if step.name == "models")
    run_step(inject_error(models, StoredDataError("injected"), "plan"), Scope(Ledger(Home(copied.home)), WHOLE_HOME))
    files = set(copied.home.glob("tables/*/*/*"))
    assert "`models` has failed" in copied("clean", code=1)
    assert set(copied.home.glob("tables/*/*/*")) == files


def test_no_edit_in_mlflow_changes_a_result(copied):
    copied("train", "--method=atlas", "--set=copies=100")
    home, expected = Home(copied.home), crashes.tables(copied.home)
    client = registry_store.connect(home)
    champion = client.get_model_version(MODEL_NAME, "1")
    experiment_id = client.get_experiment_by_name("devtempo").experiment_id

    def register_run():
        version = client.create_model_version(MODEL_NAME, champion.source, champion.run_id).version
        client.set_registered_model_alias(MODEL_NAME, "champion", version)

    edits = [
        lambda: client.copy_model_version(f"models:/{MODEL_NAME}/1", MODEL_NAME),
        lambda: client.copy_model_version(f"models:/{MODEL_NAME}/2", "production"),
        lambda: client.set_registered_model_alias("production", "champion", "1"),
        lambda: client.delete_model_version(MODEL_NAME, "3"),
        lambda: client.delete_registered_model("production"),
        lambda: client.delete_registered_model_alias(MODEL_NAME, "champion"),
        register_run,
        lambda: client.delete_model_version_tag(MODEL_NAME, "1", "devtempo.row"),
        lambda: client.set_model_version_tag(MODEL_NAME, "1", "devtempo.row", "[my note"),
        lambda: client.set_model_version_tag(MODEL_NAME, "1", "devtempo.run.other", "my note"),
        lambda: client.update_model_version(MODEL_NAME, "1", "my description"),
        lambda: client.delete_run(champion.run_id),
        lambda: client.delete_experiment(experiment_id),
    ]
    for index, edit in enumerate(edits):
        edit()
        assert update(home, Settings())[1] == [], index
        assert crashes.differing(copied.home, expected) == [], index

    client.rename_registered_model(MODEL_NAME, "renamed")
    assert "devtempo promote 3" in copied("run", copied.home / "raw" / "Reference", "--set=start_age_hpf=2.5")
    assert set(crashes.differing(copied.home, expected)) >= {"models"}
    assert copied.value("SELECT list(version) FROM models WHERE is_champion") == [1]
    assert "`devtempo promote 3`" in copied("export", "--out", export := copied.home.parent / "export")
    for name in ("results.txt", "methods.txt"):
        assert "reference was changed after model 1 was trained" in (export / "default" / name).read_text()
    copied("promote", 3)
    copied("promote", 1)
    assert copied.value("SELECT list(version) FROM models WHERE is_champion") == [1]


def test_every_step_depends_on_all_that_it_reads(copied, monkeypatch):
    copied("report")
    home, read_steps, read_entry = Home(copied.home), set(), Ledger.entry
    monkeypatch.setattr(Ledger, "entry", lambda self, step, key: read_steps.add(step) or read_entry(self, step, key))
    # It opens every entry, only to compare their versions.
    monkeypatch.setattr(Ledger, "settled", lambda self, partition: {step.name for step in STEPS})
    undeclared = {}
    for step in STEPS:
        read_steps.clear()
        for scope in list_scopes(home, step):
            for task in (task for plan in step.plans for task in plan(scope)):
                task.compute(lambda amount: None)
            for check in step.checks:
                check(scope)
        undeclared[step.name] = read_steps - {step.name, "status", *(other.name for other in step.list_ancestors())}
    assert {name: steps for name, steps in undeclared.items() if steps} == {}


def test_an_experiment_that_another_process_registers_during_an_update_waits_for_the_next(copied):
    home = Home(copied.home)
    directory = write_stack(copied.home / "raw" / "late" / "a.tif").parent

    def register_late_experiment(label, total):
        register(home, directory, {"frame_interval_min": "30"}, Settings(), has_moved=lambda *_: False)
        return no_progress(label, total)

    (copied.home / "raw" / "cold" / "experiment.yaml").write_text("start_age_hpf: 4")
    assert update(home, Settings(), progress=register_late_experiment)[1] == []
    assert copied.value("SELECT list(status ORDER BY experiment) FROM experiments") == ["done", "pending", "done"]
    copied("run")
    assert copied.value("SELECT count(tempo) FROM tempo_slopes WHERE experiment = 'late'") == 1


def test_reference_runs_that_contradict_each_other_make_no_model(copied, tmp_path):
    # Simulated embryos of the normal pace, imaged every 30 min, under a sheet that says 45.
    for seed in (11, 12):
        write_stack(tmp_path / "mistyped" / f"A{seed}.tif", seed=seed)
    settings = ("--set=reference=true", "--set=start_age_hpf=2", "--set=frame_interval_min=45")
    output = copied("run", tmp_path / "mistyped", *settings, code=1)
    assert ("contradict each other" in output, "Failed checks" in output) == (True, True)
    assert copied.value("SELECT list(experiment ORDER BY experiment) FROM problems") == ["mistyped", "reference"]
    assert "contradict each other" in copied("train", "--method=twin", code=1)
    assert copied.value("SELECT count(*) FROM models") == 1
    copied("export", "--out", tmp_path / "export")
    results = (tmp_path / "export" / "default" / "results.txt").read_text()
    assert ("contradict each other" in results, "A check failed" in results) == (True, True)

    copied("run", tmp_path / "mistyped", "--set=frame_interval_min=30")
    assert copied.value("SELECT superseded_by FROM models WHERE is_champion") == 2
