"""Figures of dose-response and survival."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from devtempo_assets.reports.drawing import (
    BLUE,
    ELAPSED,
    ORANGE,
    TEMPO,
    clipped,
    legend_beside,
    line_styles,
    panels,
    plain_log_axis,
    with_room_beside,
)
from devtempo_assets.reports.rows import Row, in_dose_order, records, rows_of
from devtempo_assets.reports.wording import dose_label, group_names, midpoint
from devtempo_assets.tables import DOSE_RESPONSE, SURVIVAL
from devtempo_models.analysis.dose_curves import Curve

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Y_LABELS = {"tempo": TEMPO, "abnormality": "Share of survivors abnormal", "death": "Share dead"}
_MAX_CURVES, _MAX_BANDS = 12, 4


def each_series(responses: pd.DataFrame) -> Iterator[tuple[Row, list[Row]]]:
    """Takes `dose_response`; gives each series' key, and its row for each endpoint."""
    for key in records(responses[[column.name for column in DOSE_RESPONSE.key[:-1]]].drop_duplicates()):
        rows = records(rows_of(responses, key, key))
        yield key, sorted(rows, key=lambda row: list(_Y_LABELS).index(row["endpoint"]))


def dose_figure(responses: Sequence[Row], dose_points: pd.DataFrame) -> Figure:
    unit = f" ({clipped(responses[0]['dose_unit'], 20)})" if responses[0]["dose_unit"] else ""
    labels = [(f"Dose{unit}", _Y_LABELS[row["endpoint"]]) for row in responses]
    figure, axes = panels(f"{dose_label(responses[0])}. Dotted: controls. Bars: 95% intervals.", labels)
    observed = [rows_of(dose_points, row, DOSE_RESPONSE) for row in responses]
    doses = pd.concat(observed).query("dose > 0")["dose"]
    low, high = (doses.min(), doses.max()) if len(doses) else (1, 1)
    for own, row, every in zip(axes, responses, observed, strict=True):
        points = every[every["dose"] > 0]
        for level in every.loc[every["dose"] == 0, "mean"]:
            own.axhline(level, color="black", linestyle=":", linewidth=1)
        own.vlines(points["dose"], points["low"], points["high"], color=BLUE)
        own.plot(points["dose"], points["mean"], "o", color=BLUE)
        if row["ec50"] is not None:
            ends = row["ec50_low"] or low / 2, row["ec50_high"] or high * 2
            curve = Curve(row["ec50"], *ends, row["hill"], row["baseline"], row["plateau"], np.nan)
            own.plot(grid := np.geomspace(low, high, 100), curve.at(grid), color=ORANGE)
            own.axvspan(*ends, color=ORANGE, alpha=0.15, linewidth=0)
        if row["endpoint"] != "tempo":
            own.set_ylim(-0.04, 1.04)
        own.set_title(midpoint(row), fontsize=10, loc="left")
        own.xaxis.label.set_parse_math(False)
        plain_log_axis(own, "x", low, high)
    return figure


def survival_figure(study: str, survival: pd.DataFrame) -> Figure:
    """Of up to 12 groups: the controls, and those with the fewest survivors."""
    key = [column.name for column in SURVIVAL.key[:-1]]
    ends = in_dose_order(survival.sort_values("elapsed_h").drop_duplicates(key, keep="last"))
    kept = ends.sort_values(["control", "survival"], ascending=[False, True])[:_MAX_CURVES]
    shown = records(ends[ends.index.isin(kept.index)].sort_values("control", ascending=False, kind="stable"))
    title = f"{study}: survival" + (f" of {len(shown)} of {len(ends)} groups" if len(shown) < len(ends) else "")
    figure, axes = with_room_beside(f"{title}. Ticks: last seen alive.", ELAPSED, "Share alive")
    styles = line_styles([own["control"] for own in shown])
    for number, (own, name, style) in enumerate(zip(shown, group_names(shown), styles, strict=True)):
        curve = rows_of(survival, own, key)
        label, colour = f" {clipped(name, 28)} (n = {curve['n_at_risk'].iloc[0]})", style["color"]
        # Each line is thinner than the one beneath it, so that equal curves all show.
        time_h, alive, width = curve["elapsed_h"], curve["survival"], 0.9 + 3.5 * (1 - (number + 1) / len(shown))
        axes.step(np.r_[0, time_h], np.r_[1, alive], where="post", lw=width, label=label, **style)
        axes.plot(time_h[curve["n_censored"] > 0], alive[curve["n_censored"] > 0], "|", color=colour)
        if len(shown) <= _MAX_BANDS:
            limits = curve["survival_low"], curve["survival_high"]
            axes.fill_between(time_h, *limits, step="post", color=colour, alpha=0.12, linewidth=0)
    axes.set_ylim(-0.04, 1.04)
    legend_beside(axes)
    return figure
