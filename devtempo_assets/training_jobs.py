"""`devtempo train` as Dagster jobs. Their settings are typed in the Launchpad."""

from pathlib import Path

import dagster as dg

from devtempo_assets import lifecycle
from devtempo_assets.graph import network_tags
from devtempo_assets.settings import Home, backbone_dir
from devtempo_assets.sheets.facility import read_settings
from devtempo_assets.storage import registry
from devtempo_assets.storage.databases import cluster_of
from devtempo_assets.storage.home import open_home
from devtempo_assets.update import update
from devtempo_models.learning.workshop import no_progress
from devtempo_models.staging.methods import staging_method


class Training(dg.Config):
    preset: str = "default"
    epochs: int | None = None
    # As `--set` takes them.
    settings: dict[str, str] = {}  # noqa: RUF012
    promote: bool = False

    def changes(self) -> dict[str, str]:
        return self.settings | ({} if self.epochs is None else {"epochs": str(self.epochs)})


class ModelTraining(Training):
    method: str = "twin"
    species: str | None = None
    reference_set: str | None = None


class DetectorTraining(Training):
    name: str
    boxes: str
    images: str | None = None
    validate_on: str | None = None


def build_training_jobs(home: Home) -> dg.Definitions:
    cluster = cluster_of(home)

    def catch_up() -> None:
        # A worker that waited for an update could hold the place that its steps need. There, the sensor starts one.
        if cluster is None:
            update(open_home(home), read_settings(home))

    def finish(context: dg.OpExecutionContext, config: Training, versions: list[int]) -> None:
        for version in versions if config.promote else ():
            registry.promote(home, version)
        context.add_output_metadata({"versions": versions})
        catch_up()

    @dg.op(tags=network_tags(cluster))
    def fit_model(context: dg.OpExecutionContext, config: ModelTraining) -> None:
        method = staging_method(config.method, config.preset, config.changes(), backbone_dir=backbone_dir())
        catch_up()
        chosen = lifecycle.chosen_references(home, config.species, config.reference_set, method.modality)
        finish(context, config, [lifecycle.train_model(reference, method, no_progress) for reference in chosen])

    @dg.op(tags=network_tags(cluster))
    def fit_detector(context: dg.OpExecutionContext, config: DetectorTraining) -> None:
        images, validate = (Path(own) if own else None for own in (config.images, config.validate_on))
        how = open_home(home), config.name, config.preset, config.changes(), no_progress
        finish(
            context,
            config,
            [lifecycle.train_detector(*how, boxes=Path(config.boxes), images=images, validate=validate)],
        )

    @dg.job(description="Trains a new version of the staging model. A retry goes on from the last epoch.")
    def train_model() -> None:
        fit_model()

    @dg.job(description="Trains a detector on COCO or EmbryoNet boxes.")
    def train_detector() -> None:
        fit_detector()

    return dg.Definitions(jobs=[train_model, train_detector])
