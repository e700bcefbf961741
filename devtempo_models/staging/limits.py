"""What any method needs before it may time an embryo, and what to tell the owner of one that falls short.

Lengths are in units of a model's resolution, which is 1 h for a day of zebrafish.
"""

from collections.abc import Sequence

import numpy as np

from devtempo_models.arrays import BoolArray, FloatArray, IntArray
from devtempo_models.errors import TooLittleDataError

MIN_FRAMES = 6
MIN_CLOCK_SPAN = 3.5
MIN_STAGE_SPAN = 2.5
# A recording that is this short and shows too little development is staged as stills.
SHORT_SPAN = 6.0
START_MARGIN = 0.25
END_MARGIN = 1.0
EDGE = 3.0
_PILE_UP = 2.5
MIN_REFERENCE_SPAN_H = 3.0
# Nuclei divide within minutes, so a short recording of them shows much.
MIN_POINTS_SPAN_H = 0.5
# The SD of a normal embryo's stage less its age stays under this share of its span, as at a tempo 28% off.
MAX_STRAY = 0.08
MIN_REFERENCE_TIMES = 10
DISORDERED = (
    "Neighbouring frames are no more alike than distant ones. Check that the frames are in time order and show one "
    "developing embryo."
)
BEGINS_NO_CLIP = "This model stages a frame by the clip that it begins, and too few usable frames follow this one."


def no_whole_clip(span_h: float) -> str:
    return (
        f"This model reads clips of {span_h:.1f} h, and no stretch of its usable frames is that long. "
        "Record for longer, or promote an `atlas` model, which stages single pictures."
    )


def unlike_the_reference(age_hpf: FloatArray) -> str:
    return (
        f"It is unlike the reference ({_ages(age_hpf)}). Check that it is an embryo of this species and these ages, "
        "and that no frame is out of order. If so, give it a reference from its own microscope and ages."
    )


def too_little_development(age_hpf: FloatArray) -> str:
    return (
        f"It shows too little development within the reference's ages ({_ages(age_hpf)}). Check that it is alive and "
        "of these ages, with its frames in time order. Then record for longer, or extend the reference."
    )


def _ages(age_hpf: FloatArray) -> str:
    return f"{age_hpf[0]:.1f} to {age_hpf[-1]:.1f} hpf"


def are_stills(elapsed_h: FloatArray, unit_h: float) -> bool:
    return bool(len(elapsed_h) < MIN_FRAMES or np.ptp(elapsed_h) < MIN_CLOCK_SPAN * unit_h)


def is_short(elapsed_h: FloatArray, unit_h: float) -> bool:
    return bool(np.ptp(elapsed_h) < SHORT_SPAN * unit_h or len(elapsed_h) < 2 * MIN_FRAMES)


def is_disordered(points: FloatArray) -> bool:
    """Neighbours in time differ this much, as a share of how much any two frames do, only if there is no order."""
    return bool(np.mean(np.diff(points, axis=0) ** 2) > 0.75 * 2 * points.var(axis=0, ddof=1).mean())


def clear_of_the_ends(age_hpf: FloatArray, unit_h: float, stage_hpf: FloatArray) -> BoolArray:
    return np.asarray(
        (stage_hpf >= age_hpf[0] + START_MARGIN * unit_h) & (stage_hpf <= age_hpf[-1] - END_MARGIN * unit_h)
    )


def within_reference(age_hpf: FloatArray, unit: float, elapsed_h: FloatArray, rows: IntArray) -> BoolArray:
    """Frames beyond the reference pile up just short of its ends, where they would read as an arrest."""
    stage, (first, last) = age_hpf[rows], age_hpf[[0, -1]]
    within: BoolArray = (rows > 0) & (stage < last - END_MARGIN * unit / 2)
    if not within.any():
        return within
    lowest, highest = stage[within][[0, -1]]
    edge = min(EDGE * unit, (last - first) / 3)
    ends = [
        own
        for own, is_at_edge in (
            (within & (stage < lowest + unit), lowest < first + edge),
            (within & (stage > highest - unit), highest > last - edge),
        )
        if is_at_edge
    ]
    rest = within & ~np.any([np.zeros_like(within), *ends], axis=0)
    if rest.sum() < 2 or np.ptp(stage[rest]) < unit:
        return within
    usual_h = np.ptp(elapsed_h[rest]) * unit / np.ptp(stage[rest])
    for own in ends:
        if np.ptp(elapsed_h[own]) > _PILE_UP * usual_h:
            within &= ~own
    return within


def covered_ages_hpf(ages_hpf: Sequence[FloatArray], least_span_h: float = MIN_REFERENCE_SPAN_H) -> tuple[float, float]:
    """The longest stretch of ages that enough embryos show for their mean to be no one embryo's quirk."""
    spans = np.array([(ages[0], ages[-1]) for ages in ages_hpf])
    edges = np.unique(spans)
    middles = (edges[1:] + edges[:-1]) / 2
    counts = ((spans[:, :1] < middles) & (middles < spans[:, 1:])).sum(axis=0)
    enough = counts >= min(3, np.ceil(counts.max(initial=1) / 2))
    stretches = edges[np.flatnonzero(np.diff(np.r_[0, enough, 0]))].reshape(-1, 2).tolist()
    first, last = max(stretches, key=lambda stretch: stretch[1] - stretch[0], default=(0.0, 0.0))
    n_times = max(int(((ages >= first) & (ages <= last)).sum()) for ages in ages_hpf)
    if last - first < least_span_h or n_times < MIN_REFERENCE_TIMES:
        raise TooLittleDataError(
            f"the reference covers {last - first:.1f} h in {n_times} frames, and a model needs "
            f"{least_span_h:g} h and {MIN_REFERENCE_TIMES} frames. Add a longer reference recording, or check that "
            "`frame_interval_min` is in minutes."
        )
    return first, last
