"""Read more than a tempo from each trajectory."""

from functools import partial
from typing import Any

from devtempo_assets.assets.cohorts import group_of
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.exclusions import curation_of
from devtempo_assets.assets.model_embeddings import staged_cohorts
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task
from devtempo_assets.assets.tempo_slopes import tempo_slopes
from devtempo_assets.assets.trajectories import trajectories
from devtempo_assets.tables import PERIOD_TEMPOS, READOUTS, STAGE_ERRORS, STAGE_TIMES
from devtempo_models.analysis.readouts import against_the_clock, errors_by_period, tempos_by_period, times_to_stages
from devtempo_models.species import landmarks_hpf, periods_hpf

_FRAME_COLUMNS = ["embryo_id", "elapsed_h", "age_hpf", "stage_hpf", "stage_unsmoothed_hpf", "in_range"]


def plan(scope: Scope) -> list[Task]:
    inputs = [scope.output(trajectories).version, scope.output(tempo_slopes).version, curation_of(scope)]
    return [
        Task(repr(group_of(cohort)), [inputs, scope.output(embryos).facts["batches"]], partial(_read, scope, champion))
        for cohort, champion in staged_cohorts(scope)
    ]


def _read(scope: Scope, champion: dict[str, Any], advance: Advance) -> Result:
    timed = scope.read(tempo_slopes).dropna(subset="tempo")
    timed = timed[timed["model_version"] == champion["version"]]
    if timed.empty:
        return Result()
    timed = timed.merge(scope.read(embryos, ["embryo_id", "field", "start_age_hpf", "excluded"])).set_index("embryo_id")
    # `m_anchor` is null where the start age is missing or contradicted.
    timed["start_age_hpf"] = timed["start_age_hpf"].where(timed["m_anchor"].notna())
    batch_of = {field: batch for batch, fields in scope.output(embryos).facts["batches"].items() for field in fields}
    frames = scope.read(trajectories, _FRAME_COLUMNS).query("in_range")
    frames = frames.join(
        timed[["in_sample", "excluded"]].assign(batch=timed["field"].map(batch_of)), on="embryo_id", how="inner"
    )
    frames["age_hpf"] = frames["age_hpf"].where(frames["embryo_id"].map(timed["start_age_hpf"]).notna())
    species, ages_hpf = champion["species"], (champion["first_age_hpf"], champion["last_age_hpf"])
    periods = periods_hpf(species, ages_hpf, reference_temperature_c=champion["reference_temperature_c"])
    landmarks = landmarks_hpf(species, ages_hpf, reference_temperature_c=champion["reference_temperature_c"])
    times = times_to_stages(frames, landmarks)
    tables = {
        READOUTS: against_the_clock(frames, timed[["m_anchor", "in_sample"]]),
        STAGE_ERRORS: errors_by_period(frames[~frames["in_sample"] & ~frames["excluded"]], periods),
        PERIOD_TEMPOS: tempos_by_period(frames, periods),
        STAGE_TIMES: times.assign(age_hpf=times["embryo_id"].map(timed["start_age_hpf"]) + times["elapsed_h"]),
    }
    named = {"experiment": scope.partition, "model_version": champion["version"]}
    return Result({table: rows.assign(**named) for table, rows in tables.items()})


readouts = Step(
    READOUTS,
    code_version="1",
    plans=(plan,),
    after=(embryos, trajectories, tempo_slopes),
    side_tables=(STAGE_ERRORS, PERIOD_TEMPOS, STAGE_TIMES),
    sets_aside=False,
)
