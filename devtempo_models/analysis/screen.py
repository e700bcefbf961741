"""Every treated group of a study against its controls, as rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from devtempo_models.analysis.batches import Course
from devtempo_models.analysis.contrasts import (
    MIN_GROUP,
    TEMPERATURE_CONFOUNDED,
    caveats,
    contrasts,
    is_confounded_by_temperature,
    tally,
)
from devtempo_models.analysis.effects import ALPHA, Design
from devtempo_models.analysis.permutation import PAPER_SHARE
from devtempo_models.analysis.permutation_layout import Layout, choose_layout
from devtempo_models.analysis.phenotypes import (
    N_RELABELLINGS,
    Groups,
    compare_groups,
    detection_rates,
    side_by_side,
    unlike_controls,
)
from devtempo_models.analysis.profiles import Anchors
from devtempo_models.errors import TooLittleDataError

# Drawing a group again at each size takes far longer than its test.
MAX_DETECTION_CURVES = 12
_TOO_FEW = f"It needs {MIN_GROUP} embryos on one side and {MIN_GROUP + 1} on the other, staged by one model."
_CONFOUNDED = {
    "run": "It shares no run with its controls, so a difference of imaging or clutch would pass for a phenotype. Put "
    "controls on its plate, or record four runs of one and three of the other.",
    "clutch": "It shares no clutch with its controls in any run, or too few embryos of one, so a difference between "
    "clutches would pass for a phenotype. Split each clutch between the sides, or record four clutches of one and "
    "three of the other in the same runs. Wells with no `clutch` count as one.",
}


@dataclass
class Screened:
    key: dict[str, Any]
    call: dict[str, Any]
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    detection: pd.DataFrame = field(default_factory=pd.DataFrame)


def screen_study(
    embryos: pd.DataFrame, courses: Mapping[str, Course], anchors: Mapping[int, Anchors], notes: Sequence[str] = ()
) -> list[Screened]:
    """The clearest findings come first.

    Takes the columns of `embryos` with tempo, model_version and in_sample, and the anchors of each version.
    """
    found = list(contrasts(embryos))
    results = [
        (_screen(key, rows, courses, anchors[key["model_version"]], len(found), list(notes)), rows)
        for key, rows in found
    ]
    results.sort(key=lambda pair: pair[0].call.get("p_value") or 2)
    tested = [own.call for own, _ in results if own.call.get("p_value") is not None]
    adjusted = (false_discovery_control([call[name] or 1 for call in tested]) for name in ("p_value", "p_lag"))
    for call, p_adjusted, p_lag in zip(tested, *adjusted, strict=True):
        pace = "no difference found" if p_lag > ALPHA else "slower" if call["lag_h"] > 0 else "faster"
        abnormal = bool(p_adjusted <= ALPHA)
        call |= {"p_adjusted": p_adjusted, "abnormal": abnormal, "finding": "malformed" if abnormal else pace}
        call["p_lag_adjusted"] = None if call["p_lag"] is None else p_lag
    for own, rows in results[:MAX_DETECTION_CURVES]:
        if own.call.get("unit") in ("embryo", "well"):
            # The draws are of embryos, whatever the unit of the test.
            layout = replace(choose_layout(rows := _comparable(rows, courses)), unit="embryo")
            own.detection = detection_rates(
                _groups(rows, layout, courses, anchors[own.key["model_version"]]), layout.stratum
            )
    return [own for own, _ in results]


def unlike_their_controls(rows: pd.DataFrame, courses: Mapping[str, Course], anchors: Anchors) -> pd.Series[float]:
    """For each embryo 1, 0 or NaN. Controls of its own run come first."""
    found, rows = pd.Series(np.nan, index=rows.index), _comparable(rows, courses)
    for _, run in rows.groupby("experiment"):
        own = run if run["control"].sum() >= MIN_GROUP else rows[rows["control"] | rows.index.isin(run.index)]
        if own["control"].sum() >= MIN_GROUP:
            calls = unlike_controls([courses[i] for i in own["embryo_id"]], own["control"].to_numpy(), anchors)
            found[run.index] = pd.Series(calls, index=own.index)[run.index]
    return found


def _comparable(rows: pd.DataFrame, courses: Mapping[str, Course]) -> pd.DataFrame:
    """A model draws the embryos that it learned from together, so that any others would seem abnormal beside them."""
    return rows[rows["embryo_id"].isin(courses.keys()) & ~rows["in_sample"] & ~rows["excluded"]]


def _groups(rows: pd.DataFrame, layout: Layout, courses: Mapping[str, Course], anchors: Anchors) -> Groups:
    rows = rows.iloc[layout.rows]
    starts_hpf = rows["start_age_hpf"] if rows["start_age_hpf"].notna().all() else np.zeros(len(rows))
    own = [
        replace(courses[i], time_h=courses[i].time_h + age)
        for i, age in zip(rows["embryo_id"], starts_hpf, strict=True)
    ]
    # Any larger unit is relabelled together with its wells, so it needs no margin for them.
    well = Design.of(rows).well if layout.unit == "embryo" else np.arange(len(rows))
    return side_by_side(own, layout.is_treated, well, anchors)


def _screen(
    key: dict[str, Any],
    rows: pd.DataFrame,
    courses: Mapping[str, Course],
    anchors: Anchors,
    test_count: int,
    notes: list[str],
) -> Screened:
    layout = choose_layout(compared := _comparable(rows, courses), test_count)
    # The smallest p-value must survive the adjustment.
    labelling_count = max(N_RELABELLINGS, round(2 * test_count / ALPHA))
    n_controls, n_treated = np.bincount(layout.is_treated, minlength=2).tolist()
    call = tally(rows) | {"n_compared": n_treated, "control_n_compared": n_controls}
    call["note"] = " ".join(notes + _notes(rows, compared, layout, bool(call["unequal_loss"]))) or None
    try:
        if min(n_treated, n_controls) < MIN_GROUP:
            raise TooLittleDataError(_TOO_FEW)
        groups, design = _groups(compared, layout, courses, anchors), Design.of(compared.iloc[layout.rows])
        finding = vars(compare_groups(groups, layout.labellings(labelling_count), layout.stratum, design)).copy()
    except TooLittleDataError as error:
        return Screened(key, call | {"withheld_reason": error.reason})
    curves = finding.pop("curves")
    call |= finding | {"paper_abnormal": finding["paper_share_significant"] > PAPER_SHARE, "unit": layout.unit}
    call["well_margin"] = groups.margin
    if not _share_a_clock(compared.iloc[layout.rows]):
        call |= dict.fromkeys(("p_same_time", "lag_h", "p_lag", "paper_share_significant", "paper_abnormal"))
        curves = curves[curves["matched_by"] == "stage"]
    if (is_confounded := is_confounded_by_temperature(rows)) or not layout.can_be_significant:
        call |= dict.fromkeys(("p_value", "p_same_time", "p_lag", "unit"))
        call["withheld_reason"] = TEMPERATURE_CONFOUNDED if is_confounded else _CONFOUNDED.get(layout.unit, _TOO_FEW)
    elif call["p_value"] is None:
        call |= {"unit": None, "withheld_reason": "It shares too few stages with its controls. See `p_same_time`."}
    has_ages = bool(compared.iloc[layout.rows]["start_age_hpf"].notna().all())
    return Screened(key, call, curves.assign(is_age=(curves["matched_by"] == "stage") | has_ages))


def _share_a_clock(rows: pd.DataFrame) -> bool:
    """With no start ages, the embryos of one run are taken to be of one age."""
    is_known = rows["start_age_hpf"].notna()
    return bool(
        is_known.all() or (not is_known.any() and rows.groupby("control")["experiment"].agg(frozenset).nunique() <= 1)
    )


def _notes(rows: pd.DataFrame, compared: pd.DataFrame, layout: Layout, is_unequal: bool) -> list[str]:
    notes = []
    if n_seen := int(rows["in_sample"].sum()):
        notes.append(f"{n_seen} embryos that the model learned from are left out.")
    if n_apart := len(compared) - len(layout.rows):
        notes.append(f"{n_apart} embryos are left out, whose run or clutch holds one side only.")
    if not _share_a_clock(compared.iloc[layout.rows]):
        notes.append("Some embryos lack `start_age_hpf`, so the sides are compared by stage alone.")
    return notes + caveats(rows, is_unequal)
