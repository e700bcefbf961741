"""Put every frame into the champion model's own space. For a network, this is where it runs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import pandas as pd

from devtempo_assets.assets.cohorts import Cohort, group_of
from devtempo_assets.assets.embeddings import embeddings
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.finders import FINDERS, found_by_field
from devtempo_assets.assets.frames import parts_of
from devtempo_assets.assets.models import champion_of, models
from devtempo_assets.assets.pictures import pictures_of
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task
from devtempo_assets.assets.training_ids import find_training_ids, select_field
from devtempo_assets.storage.ledger import Part
from devtempo_assets.storage.registry import can_stage, load_model
from devtempo_assets.tables import EMBEDDINGS, MODEL_EMBEDDINGS
from devtempo_assets.tables.declaration import Chunks
from devtempo_models.staging.trained import TrainedModel


def staged_cohorts(scope: Scope) -> Iterator[tuple[Cohort, dict[str, Any]]]:
    """Each cohort that its champion has embedded, with that row of `models`."""
    return _cohorts(scope, model_embeddings)


def _cohorts(scope: Scope, embedded_by: Step) -> Iterator[tuple[Cohort, dict[str, Any]]]:
    for cohort in scope.output(embryos).facts.get("cohorts", ()):
        champion = champion_of(scope, *group_of(cohort))
        if champion and can_stage(champion) and parts_of(scope, embedded_by, cohort["fields"]):
            yield cohort, champion


def plan(scope: Scope) -> list[Task]:
    boxes, tasks = found_by_field(scope), []
    for cohort, champion in _cohorts(scope, embeddings):
        model = cache(partial(load_model, scope.ledger.home, champion))
        aliases = find_training_ids(scope, champion)
        for part in parts_of(scope, embeddings, cohort["fields"]):
            training_ids = select_field(aliases, scope.partition, part.key)
            compute = partial(_embed, scope, model, champion["version"], part, boxes[part.key], training_ids)
            inputs = [part.files, champion["version"], champion["checksum"], *sorted(training_ids.items())]
            tasks.append(Task(part.key, inputs, compute, part.n_rows[EMBEDDINGS.name]))
    return tasks


def _embed(
    scope: Scope,
    model: Callable[[], TrainedModel],
    version: int,
    part: Part,
    boxes: Part,
    training_ids: dict[str, str],
    advance: Advance,
) -> Result:
    def embedded(rows: pd.DataFrame) -> pd.DataFrame:
        own, others = [], []
        for embryo_id, frames in rows.groupby("embryo_id", sort=False):
            pictures = pictures_of(scope, boxes, str(embryo_id), frames)
            members = model().embed(
                replace(pictures, embryo_id=training_ids.get(pictures.embryo_id, pictures.embryo_id))
            )
            own += list(members[0])
            others += list(members.transpose(1, 0, 2).reshape(len(frames), -1)[:, members.shape[2] :])
            advance(len(frames))
        return rows.drop(columns="embedder").assign(embedding=own, ensemble=pd.Series(others), model_version=version)

    chunks = map(embedded, scope.ledger.read_in_turn(EMBEDDINGS, part))
    return Result({MODEL_EMBEDDINGS: Chunks(part.n_rows[EMBEDDINGS.name], chunks)})


model_embeddings: Step = Step(
    MODEL_EMBEDDINGS,
    code_version="1",
    plans=(plan,),
    after=(*FINDERS, embeddings, embryos, models),
    runs_a_network=True,
)
