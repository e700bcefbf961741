"""Figures of similarity profiles, orderings and batches."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from devtempo_assets.reports.drawing import BLUE, ELAPSED, GREEN, GREY, ORANGE, legend_above, panels
from devtempo_models.analysis.profiles import unit
from devtempo_models.arrays import FloatArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_LINES = 60
_AGE = "Age of the reference (hpf)"


def profile_figure(rows: pd.DataFrame, age_hpf: FloatArray) -> Figure:
    """Takes one embryo's rows of `similarities`."""
    labels = [(_AGE, "Cosine similarity"), (_AGE, "Later frame less earlier frame")]
    figure, (profiles, arrows) = panels(f"Similarity profiles of {rows['embryo_id'].iloc[0]}", labels)
    last = len(rows) - 1
    for row, colour in zip(sorted({last // 6, last // 2, 5 * last // 6}), (BLUE, ORANGE, GREEN), strict=False):
        earlier, later = rows.iloc[row], rows.iloc[min(row + last // 48 + 1, last)]
        profiles.plot(age_hpf, earlier["profile"], color=colour, label=f"frame at {earlier['elapsed_h']:.1f} h")
        label = f"{later['elapsed_h']:.1f} h less {earlier['elapsed_h']:.1f} h"
        arrows.plot(age_hpf, later["profile"] - earlier["profile"], color=colour, label=label)
        arrows.axvline(earlier["best_match_hpf"], color=colour, linestyle=":", linewidth=1)
    arrows.axhline(0, color=GREY, linewidth=0.8)
    for axes in (profiles, arrows):
        legend_above(axes)
    return figure


def ordering_figure(embeddings: FloatArray, rows: pd.DataFrame) -> Figure:
    """Takes one series' rows of `orderings`."""
    similarity = unit(own := embeddings - embeddings.mean(axis=0)) @ unit(own).T
    orders = {
        "as given": np.arange(len(rows)),
        **{f"by {name}": rows[name].to_numpy() for name in ("position", "paper_position")},
    }
    figure, found = panels(
        f"Pairwise similarity (bright is alike) of {rows['series'].iloc[0]}",
        [(f"Picture, {name}", "Picture") for name in orders],
    )
    for axes, positions in zip(found, orders.values(), strict=True):
        axes.imshow(similarity[np.ix_(np.argsort(positions), np.argsort(positions))], origin="lower", vmin=-1, vmax=1)
    return figure


def batch_figure(
    scores: pd.DataFrame, spread: pd.DataFrame, flagged: Collection[str], limits: Sequence[float]
) -> Figure:
    """Takes one batch's rows of `deviations` and `variability`."""
    names = {"similarity_score": "ln(dissimilarity / the batch's)", "stage_score": "Distance in stage (spreads)"}
    labels = [*names.values(), "Pairwise similarity, mean ± SD", "SD of stages (h)"]
    figure, (*routes, similarity, stage) = panels(
        f"Deviation and variability in batch {spread['batch'].iloc[0]}", [(ELAPSED, y) for y in labels]
    )
    for axes, name, limit in zip(routes, names, limits, strict=True):
        wide = scores.pivot(index="elapsed_h", columns="embryo_id", values=name)
        for is_flagged, colour, label in ((False, GREY, "normal"), (True, ORANGE, "abnormal")):
            own = wide.loc[:, wide.columns.isin(flagged) == is_flagged].iloc[:, :_MAX_LINES].to_numpy(dtype=float)
            # One broken line is drawn much faster than many.
            times_h = np.tile(np.r_[wide.index, np.nan], own.shape[1])
            axes.plot(
                times_h,
                np.pad(own, ((0, 1), (0, 0)), constant_values=np.nan).T.ravel(),
                color=colour,
                linewidth=1,
                label=label,
            )
        axes.axhline(limit, color="k", linestyle="--", linewidth=1, label="limit")
    legend_above(routes[0])
    time_h, mean, sd = (spread[name] for name in ("elapsed_h", "similarity_mean", "similarity_sd"))
    similarity.fill_between(time_h, mean - sd, mean + sd, color=BLUE, alpha=0.25, linewidth=0)
    similarity.plot(time_h, mean, color=BLUE)
    stage.plot(time_h, spread["stage_sd_h"], color=BLUE)
    stage.set_ylim(bottom=0)
    return figure
