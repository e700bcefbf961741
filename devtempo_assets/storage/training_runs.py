"""A training's MLflow run and unfinished files, and its entry in the registry once it is done."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from devtempo_assets.settings import Home
from devtempo_assets.storage import registry, registry_store
from devtempo_assets.storage.experiments import slug
from devtempo_assets.storage.home import digest, lock, lock_is_held, read_json, write_json
from devtempo_models.errors import InputError
from devtempo_models.learning.recipes import Recipe
from devtempo_models.learning.workshop import Progress, Workshop

if TYPE_CHECKING:
    from mlflow import MlflowClient

_TITLE = "devtempo"


def registered_name(kind: str, *names: str) -> str:
    """`kind` follows the first name. Names that a slug would blur together stay apart."""
    first, *rest = slugs = [slug(name) for name in names]
    return "-".join([first, kind, *rest, *([] if slugs == list(names) else [digest(*names)[:6]])])


@dataclass(frozen=True)
class TrainingRun:
    home: Home
    client: MlflowClient
    run_id: str
    method: str
    recipe: Recipe
    workshop: Workshop

    def register(
        self,
        name: str,
        row: Mapping[str, Any],
        metrics: Mapping[str, float],
        save: Callable[[Path], None],
        tags: Mapping[str, str],
    ) -> int:
        """Store the model under a registered name, with its row of `models` or `detectors`; return its version."""
        for key, number in metrics.items():
            self.client.log_metric(self.run_id, key, number)
        (scratch := self.workshop.folder / "model").mkdir(exist_ok=True)
        save(scratch)
        self.client.log_artifacts(self.run_id, str(scratch), "model")
        folder = self.home.mlflow / "artifacts" / self.run_id / "artifacts" / "model"
        stored = {"path": folder.relative_to(self.home.root).as_posix(), "checksum": registry.checksum(folder)}
        with lock(self.home, "versions"):
            # Numbers are never used twice, even after a version is deleted: old results still name them.
            version = registry.last_version(self.home) + 1
            whole = {**row, **stored, "version": version, "settings": self.recipe.model_dump_json()}
            self.client.update_run(self.run_id, "FINISHED", f"{self.method}-{version}")
            self.client.set_terminated(self.run_id)
            if not self.client.search_registered_models(f"name = '{name}'"):
                self.client.create_registered_model(name)
            self.client.create_model_version(
                name, folder.as_uri(), self.run_id, {**tags, registry.ROW_TAG: json.dumps(whole)}
            )
            write_json(registry.counter_path(self.home), version)
        return version


@contextmanager
def training_run(
    home: Home,
    method: str,
    recipe: Recipe,
    about: Mapping[str, Any],
    data: str,
    progress: Progress,
    parent_run_id: str | None = None,
) -> Iterator[TrainingRun]:
    """A training of the same recipe and `data` that was cut short goes on, in the same MLflow run."""
    key = digest(method, recipe.model_dump(), dict(about), data)
    if lock_is_held(home, f"training-{key}"):
        raise InputError("this very training is already under way in this home.")
    with lock(home, f"training-{key}"):
        client, folder = registry_store.connect(home), home.root / "training" / key
        registry_store.relocate(home)
        experiment = client.get_experiment_by_name(_TITLE)
        # MLflow returns a deleted experiment too, and lets no other take its name.
        if experiment and experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        location = (home.mlflow / "artifacts").as_uri()
        experiment_id = experiment.experiment_id if experiment else client.create_experiment(_TITLE, location)
        # A run that someone has deleted in MLflow takes no more values.
        earlier = f"attributes.run_id = '{read_json(folder / 'run.json')}' AND attributes.status != 'FINISHED'"
        (run,) = client.search_runs([experiment_id], earlier) or [client.create_run(experiment_id, run_name=method)]
        write_json(folder / "run.json", run_id := run.info.run_id)
        client.update_run(run_id, "RUNNING")
        if parent_run_id:
            client.set_tag(run_id, "mlflow.parentRunId", parent_run_id)
        for name, value in {"method": method, **about, **recipe.model_dump()}.items():
            client.log_param(run_id, name, value)

        def log(name: str, value: float, epoch: int) -> None:
            client.log_metric(run_id, name, value, step=epoch)

        try:
            yield TrainingRun(home, client, run_id, method, recipe, Workshop(folder, log, progress))
        except BaseException as error:
            client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        shutil.rmtree(folder)
