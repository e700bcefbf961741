"""Detect a frame interval or a start age that no embryo can have, such as one typed in another unit."""

import numpy as np

from devtempo_models.analysis.tempo import MIN_FRAMES, huber_line
from devtempo_models.arrays import FloatArray
from devtempo_models.species import get_last_onset_hpf

# Stage hours per clock hour. Seconds typed as minutes give 1/60 of the true tempo; the slowest published rate
# (medaka at 18 °C) is 0.4 of the standard one.
MIN_PEAK_TEMPO = 0.05
# Stage hours per clock hour. The alignment cannot follow a tempo above 4.
MAX_TEMPO = 3.5
# Both bounds are widened by this factor for each 10 °C from the reference. Zebrafish have 2.4, and medaka 2.8.
_MAX_Q10 = 4.0
# Tempo before the first frame, as a fraction of the tempo after it. Minutes typed as hours give 1/60.
_MIN_PRIOR_TEMPO_FRACTION = 0.1
# In units of a model's resolution (1 h for zebrafish): about 10 times the error of a stage.
_STAGE_MARGIN = 3.0
# A reference may last this many times the onset of its species' last named stage.
_MAX_AGE_FACTOR = 4.0


def check_clock(*, elapsed_h: FloatArray, stage_hpf: FloatArray, unit_h: float, warming_c: float) -> bool | None:
    """Return whether an embryo can pass through `stage_hpf` at these times, or None if it develops too little to tell.

    `warming_c` is its temperature minus the reference's. The lower bound applies to the fastest half of its
    development, so an embryo that arrests passes.
    """
    if len(elapsed_h) < MIN_FRAMES or np.ptp(elapsed_h) == 0:
        return None
    slope = huber_line(elapsed_h, stage_hpf, np.ones(len(elapsed_h)))[0]
    reached_hpf = np.maximum.accumulate(stage_hpf)
    if np.ptp(reached_hpf) < _STAGE_MARGIN * unit_h or slope <= 0:
        return None
    ends = np.searchsorted(reached_hpf, reached_hpf + np.ptp(reached_hpf) / 2)
    starts = np.flatnonzero(ends < len(ends))
    ends = ends[starts]
    peak_tempo = np.max((reached_hpf[ends] - reached_hpf[starts]) / (elapsed_h[ends] - elapsed_h[starts]))
    factor = _MAX_Q10 ** (warming_c / 10)
    is_too_fast = slope > MAX_TEMPO * max(factor, 1) and slope * np.ptp(elapsed_h) > _STAGE_MARGIN * unit_h
    return bool(peak_tempo >= MIN_PEAK_TEMPO * min(factor, 1) and not is_too_fast)


def check_start_age(
    *, start_age_hpf: float, start_stage_hpf: float, tempo: float, unit_h: float, warming_c: float
) -> bool:
    """Return whether an embryo can have developed from fertilization to `start_stage_hpf` in `start_age_hpf` hours."""
    margin_h = _STAGE_MARGIN * unit_h
    if start_stage_hpf > MAX_TEMPO * max(_MAX_Q10 ** (warming_c / 10), 1) * start_age_hpf + margin_h:
        return False
    min_stage_hpf = _MIN_PRIOR_TEMPO_FRACTION * min(tempo, 1) * start_age_hpf
    return start_stage_hpf >= min_stage_hpf or start_age_hpf - start_stage_hpf <= 2 * margin_h


def check_reference_ages(
    *, species: str, start_age_hpf: float, span_h: float, temperature_c: float | None, has_chorion: bool
) -> str | None:
    """Return why a reference cannot have these ages, or None. No model can check them, so the stage table does."""
    last_onset_hpf = get_last_onset_hpf(species, reference_temperature_c=temperature_c)
    if last_onset_hpf is None:
        return None
    if span_h > _MAX_AGE_FACTOR * last_onset_hpf:
        cause, key, unit = f"it lasts {span_h:.0f} h", "frame_interval_min", "minutes"
    elif has_chorion and start_age_hpf > last_onset_hpf:
        cause, key, unit = f"it starts at {start_age_hpf:g} hpf", "start_age_hpf", "hours"
    else:
        return None
    return (
        f"not used as a reference, because {cause} and {species} have hatched by {last_onset_hpf:.0f} hpf. "
        f"Check that `{key}` is in {unit}, and check `species`."
    )
