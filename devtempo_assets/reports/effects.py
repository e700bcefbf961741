"""Figures of comparisons and of planning."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from devtempo_assets.reports.drawing import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    TEMPO,
    legend_above,
    panels,
    plain_log_axis,
    with_rows,
)
from devtempo_assets.reports.rows import in_dose_order, records, rows_of
from devtempo_assets.reports.wording import group_names
from devtempo_assets.tables import COMPARISONS
from devtempo_models.analysis.power import Variance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_GROUPS = 40


def comparison_figure(study: str, comparisons: pd.DataFrame, embryos: pd.DataFrame) -> Figure:
    """Takes `comparisons` and `compared_embryos`. Beyond 40 groups, it shows those with the greatest differences."""
    table = in_dose_order(comparisons.loc[comparisons["delta_tempo"].abs().nlargest(_MAX_GROUPS).dropna().index])
    shown, n_groups = records(table := table.reset_index(drop=True)), comparisons["delta_tempo"].count()
    labels = [TEMPO, "Difference (stage h per clock h)", "Difference in delay (h)"]
    which = "each condition" if len(shown) == n_groups else f"{len(shown)} of {n_groups} conditions, each"
    figure, axes = with_rows(f"{study}: {which} against its controls, with 95% intervals", labels, group_names(shown))
    rng = np.random.default_rng(0)
    rows = pd.concat([rows_of(embryos, own, COMPARISONS).assign(y=y) for y, own in enumerate(shown)])
    for is_control, label, colour, offset in ((True, "controls", BLUE, -0.2), (False, "treated", ORANGE, 0.2)):
        side = rows[rows["is_control"] == is_control]
        y = side["y"] + offset + rng.uniform(-0.1, 0.1, len(side))
        axes[0].plot(side["tempo"], y, ".", color=colour, alpha=0.7, markersize=4, label=label)
    for own, columns in zip(
        axes[1:],
        (
            ("delta_tempo", "delta_low", "delta_high", "p_value"),
            ("delta_delay_h", "delay_low_h", "delay_high_h", "delay_p_value"),
        ),
        strict=True,
    ):
        delta, low, high, p_value = (table[name].astype(float) for name in columns)
        own.axvline(0, color=GREY, linewidth=1)
        own.hlines(table.index, low, high, color="black")
        own.plot([], [], "ko", markerfacecolor="white", label="no p-value")
        for rows_shown, face in ((p_value.notna(), "black"), (p_value.isna(), "white")):
            own.plot(delta[rows_shown], table.index[rows_shown], "ko", markerfacecolor=face)
    axes[2].set_visible(bool(table["delta_delay_h"].notna().any()))
    legend_above(axes[0])
    if table["p_value"].isna().any():
        legend_above(axes[1])
    return figure


def power_figure(title: str, plans: pd.DataFrame, variance: Variance) -> Figure:
    """For the first and the second number of replicates."""
    designs = list(plans.groupby("n_replicates"))[:2]
    labels = [
        ("Difference in tempo (stage h per clock h)", f"Embryos a group, in {n} clutch{'es' * (n != 1)}")
        for n, _ in designs
    ]
    figure, axes = panels(f"{title}: SD of tempo {variance.sd:.3f}", labels)
    most = max(plans["n_per_group"].astype(float).fillna(0).max(), 10)
    for own, (_, rows) in zip(axes, designs, strict=True):
        for (wanted, line), colour, marker in zip(rows.groupby("power"), (BLUE, GREEN, ORANGE), "os^", strict=True):
            sizes = line["n_per_group"].astype(float)
            own.plot(line["delta_tempo"], sizes, color=colour, marker=marker, markersize=4, label=f"{wanted:.0%} power")
        plain_log_axis(own, "x", rows["delta_tempo"].min(), rows["delta_tempo"].max())
        plain_log_axis(own, "y", 2, most)
    legend_above(axes[0], n_columns=3)
    return figure
