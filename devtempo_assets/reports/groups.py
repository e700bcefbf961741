"""Figures of growth rates and group phenotypes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from devtempo_assets.reports.drawing import BLUE, ELAPSED, GREEN, ORANGE, PINK, legend_above, panels
from devtempo_assets.reports.rows import Row
from devtempo_assets.reports.wording import contrast_label
from devtempo_models.analysis.permutation import PAPER_ALPHA

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_N_BINS = 40


def growth_figure(frames: pd.DataFrame, rates: Sequence[Mapping[str, Any]]) -> Figure:
    """Takes the pooled frames (batch, elapsed_h, gained_h) and rows of `growth_rates`; it draws the first four."""
    figure, (axes,) = panels("Pooled growth: median ± 2 MAD", [(ELAPSED, "Best match less start age (h)")])
    for rate, colour in zip(rates, (BLUE, ORANGE, GREEN, PINK), strict=False):
        own = frames[frames["batch"] == rate["batch"]]
        bins = (own["elapsed_h"] / own["elapsed_h"].max() * _N_BINS).round()
        time_h, median_h = (own.groupby(bins)[name].median() for name in ("elapsed_h", "gained_h"))
        margin_h = 2 * (own["gained_h"] - bins.map(median_h)).abs().groupby(bins).median()
        axes.fill_between(time_h, median_h - margin_h, median_h + margin_h, color=colour, alpha=0.3, linewidth=0)
        axes.plot(
            time_h,
            rate["growth_rate"] * time_h,
            color=colour,
            label=f" {rate['batch'][:14]}: {rate['growth_rate']:.3f}",
        )
    legend_above(axes)
    return figure


def phenotype_figure(call: Row, curves: pd.DataFrame, detection: pd.DataFrame) -> Figure:
    """Takes a row of `phenotype_calls`, and its rows of `phenotype_curves` and `phenotype_detection`."""
    detection = detection if len(detection) > 1 else detection[:0]
    similarity = "Similarity to controls, mean ± SD"
    labels = [("Age (hpf)" if curves["is_age"].all() else ELAPSED, similarity), ("Matched stage (hpf)", similarity)]
    labels += [("Embryos in each group", "Share of draws called abnormal")] if len(detection) else []
    figure, axes = panels(f"{contrast_label(call)}: {call.get('finding') or 'no p-value'}", labels, top=0.8)
    for own, matched_by in zip(axes, ("time", "stage"), strict=False):
        rows = curves[curves["matched_by"] == matched_by]
        for side, colour in (("control", BLUE), ("treated", ORANGE)):
            mean, sd = rows[f"{side}_mean"], rows[f"{side}_sd"]
            own.fill_between(rows["at_h"], mean - sd, mean + sd, color=colour, alpha=0.25, linewidth=0)
            own.plot(rows["at_h"], mean, color=colour, label=side)
        at_h = rows.loc[rows["mann_whitney_p"] < PAPER_ALPHA, "at_h"]
        own.plot(
            at_h,
            np.full(len(at_h), 0.02),
            "k|",
            transform=own.get_xaxis_transform(),
            label=f"Mann-Whitney p < {PAPER_ALPHA}",
        )
    legend_above(axes[0])
    if len(detection):
        for prefix, rule, colour in (("", "permutation", GREEN), ("paper_", "paper's rule", PINK)):
            for name, label, style in (("detection_rate", rule, "o-"), ("false_alarm_rate", "its false alarms", "x:")):
                if prefix + name in detection and detection[prefix + name].notna().any():
                    axes[2].plot(detection["n_embryos"], detection[prefix + name], style, color=colour, label=label)
        axes[2].set_ylim(-0.04, 1.04)
        axes[2].locator_params(axis="x", integer=True)
        legend_above(axes[2])
    return figure
