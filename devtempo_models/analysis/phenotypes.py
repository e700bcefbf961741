"""Whether a treated group looks unlike its controls: at the same time, and at the same stage.

A group that is merely slow differs in the first way alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from devtempo_models.analysis import permutation
from devtempo_models.analysis.batches import Course, at_stages, at_times, common_times_h, mean_of_known, median_of_known
from devtempo_models.analysis.deviation import ROUTES, calibrated_limits
from devtempo_models.analysis.effects import ALPHA, WELL_SD_DELAY_H, Design, difference
from devtempo_models.analysis.permutation import PAPER_SHARE, excess_dissimilarity, relabellings, scan_p_value
from devtempo_models.analysis.profiles import Anchors
from devtempo_models.arrays import BoolArray, FloatArray, IntArray
from devtempo_models.errors import TooLittleDataError

N_RELABELLINGS = 1999
GROUP_SIZES = (3, 4, 5, 7, 10, 15, 20, 30, 44)
N_DRAWS = 100
_N_POINTS, _MIN_POINTS = 24, 3
_N_QUICK_RELABELLINGS = 59
_MIN_WITHIN = 0.8
_MAX_PEERS = 64
# Two wells of like embryos differ by up to this share of the dissimilarity of any two frames, and of the stages seen.
_WELL_SHARE, _WELL_LAG_SHARE = 0.06, 0.01


@dataclass(frozen=True)
class Groups:
    """Treated embryos and their controls, side by side."""

    is_treated: BoolArray
    time_h: FloatArray
    at_time: FloatArray
    stage_at_time_hpf: FloatArray
    stage_hpf: FloatArray
    at_stage: FloatArray
    # Of the pairs of embryos on one side, the share that lie in one well, and so share its light and focus.
    clustering: float

    @cached_property
    def margin(self) -> float:
        """What a well's own imaging may add to the dissimilarity. Swapping embryos does not allow for it."""
        return self.clustering * _WELL_SHARE * _spread(self.at_time)


@dataclass(frozen=True)
class Finding:
    # At matched stage; None if the groups share too few stages.
    p_value: float | None
    excess_dissimilarity: float | None
    p_same_time: float
    # None if they are beyond the reference throughout.
    lag_h: float | None
    p_lag: float | None
    paper_share_significant: float
    curves: pd.DataFrame


def side_by_side(courses: Sequence[Course], is_treated: BoolArray, well: IntArray, anchors: Anchors) -> Groups:
    """The courses' stages must never fall."""

    def shared(ends: FloatArray) -> tuple[float, float]:
        medians = np.stack([np.median(ends[own], axis=0) for own in (is_treated, ~is_treated)])
        return medians[:, 0].max(), medians[:, 1].min()

    first_h, last_h = shared(np.array([course.time_h[[0, -1]] for course in courses]))
    time_h = common_times_h(courses, 10_000)
    time_h = time_h[(time_h >= first_h - 1e-6) & (time_h <= last_h + 1e-6)]
    if len(time_h) < _MIN_POINTS:
        raise TooLittleDataError(f"It shares under {_MIN_POINTS} living time points with its controls.")
    time_h = time_h[np.unique(np.linspace(0, len(time_h) - 1, _N_POINTS).round().astype(int))]
    first, last = shared(np.array([course.stage_hpf[[0, -1]] for course in courses]))
    # A group that hardly develops is compared at the few stages that it does show.
    stage_hpf = np.linspace(first, last, len(time_h) + 2)[1:-1] if last > first else np.full(0, first)
    at_stage = at_stages(courses, stage_hpf, anchors)
    sizes = [np.bincount(well[own]) for own in (is_treated, ~is_treated)]
    clustering = float(np.mean([own @ (own - 1) / (own.sum() * (own.sum() - 1)) for own in sizes]))
    at_time, reached_hpf = at_times(courses, time_h)
    # Stages pile up at the reference's end, where a lag would seem to close.
    is_within = (reached_hpf < anchors.age_hpf[-1] - anchors.unit_h).sum(axis=0) > _MIN_WITHIN * np.isfinite(
        reached_hpf
    ).sum(axis=0)
    return Groups(is_treated, time_h, at_time, reached_hpf[:, is_within], stage_hpf, at_stage, clustering)


def compare_groups(groups: Groups, treated: BoolArray, stratum: IntArray, design: Design | None = None) -> Finding:
    """`treated` holds the observed labels and their relabellings. The lag must also hold over `design`'s replicates."""
    by_time = excess_dissimilarity(groups.at_time, treated, ~treated)[0]
    curves = [_curve("time", groups.time_h, groups.at_time, groups.is_treated)]
    p_value = excess = None
    if len(groups.stage_hpf):
        by_stage, among = excess_dissimilarity(groups.at_stage, treated, ~treated)
        if (known := np.isfinite(by_stage[0])).any():
            p_value = scan_p_value(by_stage, groups.margin)
            # What every labelling shows is a difference between strata.
            own = by_stage[0] - np.nan_to_num(mean_of_known(by_stage, 0))
            excess = float(own[known].mean() / (1 - among[0, known].mean() + 1e-9))
            curves.append(_curve("stage", groups.stage_hpf, groups.at_stage, groups.is_treated))
    lag_h, p_lag = _lag(groups, treated, stratum, design) if groups.stage_at_time_hpf.size else (None, None)
    return Finding(
        p_value=p_value,
        excess_dissimilarity=excess,
        p_same_time=scan_p_value(by_time, groups.margin),
        lag_h=lag_h,
        p_lag=p_lag,
        paper_share_significant=permutation.share_significant(curves[0]["mann_whitney_p"].to_numpy()),
        curves=pd.concat(curves, ignore_index=True),
    )


def _lag(groups: Groups, treated: BoolArray, stratum: IntArray, design: Design | None) -> tuple[float, float]:
    """Within strata, so that a clutch which is ahead does not pass for the side that holds more of it."""
    stages = pd.DataFrame(groups.stage_at_time_hpf)
    ahead_h = (stages - stages.groupby(stratum).transform("mean")).mean(axis=1).fillna(0).to_numpy()
    side: FloatArray = treated - pd.Series(groups.is_treated).groupby(stratum).transform("mean").to_numpy()
    lags_h = -side @ ahead_h / (side**2).sum(axis=1)
    margin_h = groups.clustering * _WELL_LAG_SHARE * (stages.max().max() - stages.min().min())
    p_value = float(np.mean(np.abs(lags_h) >= abs(lags_h[0]) - margin_h - 1e-9))
    # Wells and clutches differ in pace by more than the margin, so the lag is also tested as a tempo would be.
    replicate_p_value = difference(design, ahead_h, WELL_SD_DELAY_H).p_value if design else None
    return float(lags_h[0]), max(p_value, replicate_p_value or 0)


def _curve(matched_by: str, at_h: FloatArray, units: FloatArray, is_treated: BoolArray) -> pd.DataFrame:
    scores = permutation.scores_against_controls(units, ~is_treated)
    columns = {"at_h": at_h, "mann_whitney_p": permutation.paper_p_values(scores[is_treated], scores[~is_treated])}
    for name, own in (("treated", is_treated), ("control", ~is_treated)):
        table = pd.DataFrame(scores[own], dtype=float)
        columns |= {f"{name}_mean": table.mean().to_numpy(), f"{name}_sd": table.std().to_numpy()}
    return pd.DataFrame(columns).assign(matched_by=matched_by)


def detection_rates(groups: Groups, stratum: IntArray) -> pd.DataFrame:
    """By embryos a group: how often each rule calls a draw of treated embryos abnormal, and one of controls."""
    rng, rows = np.random.default_rng(0), []
    # Draws stay within one stratum, the best filled, where embryos are interchangeable.
    best = max(np.unique(stratum), key=lambda own: np.bincount(groups.is_treated[stratum == own], minlength=2).min())
    treated, controls = (np.flatnonzero(own & (stratum == best)) for own in (groups.is_treated, ~groups.is_treated))
    most = min(len(treated), len(controls), GROUP_SIZES[-1])
    for size in sorted({most, *(n for n in GROUP_SIZES if n < most)} - {0, 1, 2}):
        draws = [np.r_[rng.permutation(treated)[:size], rng.permutation(controls)[:size]] for _ in range(N_DRAWS)]
        row = {
            "n_embryos": size,
            **dict(zip(("detection_rate", "paper_detection_rate"), _rates(groups, draws, rng), strict=True)),
        }
        if 2 * size <= len(controls):
            draws = [rng.permutation(controls)[: 2 * size] for _ in range(N_DRAWS)]
            row["false_alarm_rate"], row["paper_false_alarm_rate"] = _rates(groups, draws, rng)
        rows.append(row)
    return pd.DataFrame(rows)


def _rates(groups: Groups, draws: Sequence[IntArray], rng: np.random.Generator) -> tuple[float, float]:
    """The first half of each draw plays the treated group."""
    is_treated = np.arange(len(draws[0])) < len(draws[0]) // 2
    p_values, scores = [], []
    for draw in draws:
        treated = relabellings(is_treated, np.zeros(len(draw), dtype=int), _N_QUICK_RELABELLINGS, rng)
        p_values.append(scan_p_value(excess_dissimilarity(groups.at_stage[draw], treated, ~treated)[0], groups.margin))
        scores.append(permutation.scores_against_controls(groups.at_time[draw], ~is_treated))
    pooled = np.concatenate(scores, axis=1)
    by_draw = permutation.paper_p_values(pooled[is_treated], pooled[~is_treated]).reshape(len(draws), -1)
    by_paper = [permutation.share_significant(own) > PAPER_SHARE for own in by_draw]
    return float(np.mean(np.array(p_values) <= ALPHA)), float(np.mean(by_paper))


def unlike_controls(courses: Sequence[Course], is_control: BoolArray, anchors: Anchors) -> FloatArray:
    """For each embryo 1 or 0, at matched stage; NaN if it shares none with them.

    Where a whole batch is malformed, no embryo strays from it, so here each is set beside the controls.
    """
    ends_hpf = np.median([course.stage_hpf[[0, -1]] for course in compress(courses, is_control)], axis=0)
    units = at_stages(courses, np.linspace(ends_hpf[0], ends_hpf[1], _N_POINTS + 2)[1:-1], anchors)
    is_peer = is_control & (is_control.cumsum() <= _MAX_PEERS)
    apart = 1 - permutation.scores_against_controls(units, is_peer) + _WELL_SHARE * _spread(units[is_peer])
    excess = np.log(apart / median_of_known(apart[is_control].T))
    peaks = np.fmax.reduce([mean_of_known(third) for third in np.array_split(excess, 3, axis=1)])
    limit = calibrated_limits(np.tile(peaks[is_control], (len(ROUTES), 1)))[ROUTES.index("similarity")]
    return np.where(np.isnan(peaks), np.nan, peaks > limit)


def _spread(units: FloatArray) -> float:
    """The dissimilarity of any two frames."""
    return float(1 - np.sum(units[units.any(axis=2)].mean(axis=0) ** 2))
