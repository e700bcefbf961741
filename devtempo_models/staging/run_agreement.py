"""Check that the runs of a reference agree on the clock.

A model of all runs cannot show this: where their imaging differs, it learns a separate clock for each. So one run alone
trains a model, which stages the others.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from devtempo_models.analysis.tempo import fit_tempo
from devtempo_models.errors import InconsistentReferenceError, TooLittleDataError
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.interface import ReferenceEmbryo, StagingMethod, StagingModel

# In ln tempo. A reference may span 1 °C, which is 0.085 at 65 kJ/mol.
RUN_TEMPO_TOLERANCE = 0.085
# In ln tempo, between siblings of the real well.
SIBLING_TEMPO_SD = 0.045
# In units of a model's resolution (1 h for zebrafish): twice the uncertainty of a start age judged by eye.
START_AGE_TOLERANCE = 1.0
# The start age is judged on this much of the first staged development, in the same units.
_START_WINDOW = 3.0
# Bounds on the work, whatever the size of the reference.
_MAX_FIT_COUNT, _MAX_EMBRYOS_PER_RUN = 4, 8


def require_consistent_runs(method: StagingMethod, reference: Sequence[ReferenceEmbryo], workshop: Workshop) -> None:
    """Raise `InconsistentReferenceError` if two runs that show the same stages disagree on their pace or their ages."""
    runs: dict[str, list[ReferenceEmbryo]] = defaultdict(list)
    for embryo in reference:
        runs[embryo.run].append(embryo)
    unchecked = sorted(runs, key=lambda run: (-sum(np.ptp(embryo.age_hpf) for embryo in runs[run]), run))
    for _ in range(_MAX_FIT_COUNT if len(runs) > 1 else 0):
        if not unchecked:
            return
        training = runs[training_run := unchecked.pop(0)]
        try:
            (model,) = method.fit(training, [{embryo.embryo_id for embryo in training}], workshop)
        except TooLittleDataError:
            continue
        for run in sorted(runs.keys() - {training_run}):
            if _compare_run(model, training, runs[run], compare_ages=method.modality != "points") and run in unchecked:
                unchecked.remove(run)


def _compare_run(
    model: StagingModel, training: list[ReferenceEmbryo], embryos: list[ReferenceEmbryo], *, compare_ages: bool
) -> bool:
    """Return whether `model` stages most of `embryos`, so that the runs could be compared.

    Recordings of nuclei begin at unknown stages, so their ages are not compared.
    """
    sample = embryos[:: -(-len(embryos) // _MAX_EMBRYOS_PER_RUN)]
    measurements = [values for embryo in sample if (values := _measure_embryo(model, embryo))]
    if 2 * len(measurements) <= len(sample):
        return False
    tempo, tempo_low, tempo_high, offset_h, age_hpf = np.median(measurements, axis=0).tolist()
    run, training_run = embryos[0].run, training[0].run
    prefix = f"the reference runs {training_run} and {run} contradict each other, so no model was made"
    standard_error = SIBLING_TEMPO_SD * np.sqrt(1 / len(measurements) + 1 / len(training))
    # A short overlap of ages gives a wide interval.
    if abs(np.log(tempo)) > RUN_TEMPO_TOLERANCE + 2 * standard_error and not tempo_low <= 1 <= tempo_high:
        raise InconsistentReferenceError(
            f"{prefix}: by their clocks, {run} develops at {tempo:.2f} times the pace of {training_run}. Check "
            "`frame_interval_min` and `temperature_c` of both, or set `reference=false` on one.",
            (training_run, run),
        )
    # A small difference in pace adds up from the earlier start.
    drift_h = RUN_TEMPO_TOLERANCE * (age_hpf - min(embryo.age_hpf[0] for embryo in (*training, *embryos)))
    if compare_ages and abs(offset_h) > START_AGE_TOLERANCE * model.anchors.unit_h + drift_h:
        raise InconsistentReferenceError(
            f"{prefix}: at {age_hpf:.1f} hpf by its clock, {run} looks as {training_run} does at "
            f"{age_hpf + offset_h:.1f} hpf. Check `start_age_hpf` of both, or set `reference=false` on one.",
            (training_run, run),
        )
    return True


def _measure_embryo(model: StagingModel, embryo: ReferenceEmbryo) -> tuple[float, ...] | None:
    """Return its tempo with the interval, and its early mean stage minus age with the mean age there."""
    elapsed_h = embryo.age_hpf - embryo.age_hpf[0]
    staging = model.stage(embryo.embryo_id, elapsed_h, model.embed(embryo.pictures)[0])
    in_range = staging.in_range
    with suppress(TooLittleDataError):
        fit = fit_tempo(
            elapsed_h=elapsed_h[in_range],
            stage_hpf=staging.unsmoothed_hpf[in_range],
            weight=staging.weight[in_range],
            sd_h=staging.sd_h[in_range],
            least_span_h=0,
        )
        stage_hpf, age_hpf = staging.stage_hpf[in_range], embryo.age_hpf[in_range]
        is_early = stage_hpf <= stage_hpf[0] + _START_WINDOW * model.anchors.unit_h
        offset_h = float(np.mean((stage_hpf - age_hpf)[is_early]))
        return fit.tempo, fit.tempo_low, fit.tempo_high, offset_h, float(age_hpf[is_early].mean())
    return None
