"""Figures of a study's embryos as they are, before any test: by group and over time."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from devtempo_assets.reports.drawing import (
    BLUE,
    ELAPSED,
    GREY,
    ORANGE,
    TEMPO,
    clipped,
    legend_above,
    legend_beside,
    line_styles,
    with_room_beside,
    with_rows,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_N_TIMES = 120


def tempo_figure(study: str, embryos: pd.DataFrame) -> Figure:
    """Takes rows of `Study.embryos`, as the other figures here do."""
    names = embryos["group"].unique().tolist()
    n_counted = embryos.groupby("group")["counted"].sum()
    labels = [f"{clipped(name, 24)} (n = {n_counted[name]})" for name in names]
    figure, (axes,) = with_rows(f"{study}: tempo of each embryo", [TEMPO], labels)
    rows = embryos.dropna(subset="tempo")
    y = rows["group"].map(names.index).astype(float) + np.random.default_rng(0).uniform(-0.3, 0.1, len(rows))
    is_odd = rows["abnormal"].eq(True) | rows["death_elapsed_h"].notna()
    kinds = {
        "embryo": (rows["counted"] & ~is_odd, "o", BLUE),
        "abnormal, or died later": (rows["counted"] & is_odd, "^", ORANGE),
        "excluded": (~rows["counted"], "x", "0.45"),
    }
    for label, (is_own, marker, colour) in kinds.items():
        if is_own.any():
            axes.plot(rows["tempo"][is_own], y[is_own], marker, color=colour, markersize=4, alpha=0.75, label=label)
    spread = rows[rows["counted"]].groupby("group")["tempo"].agg(["mean", "std"]).reindex(names)
    axes.errorbar(spread["mean"], np.arange(len(names)) + 0.27, xerr=spread["std"], fmt="kD", ms=3, label="mean ± SD")
    axes.axvline(1, color=GREY, linewidth=1, zorder=0)
    legend_above(axes, n_columns=4)
    return figure


def stage_figure(study: str, embryos: pd.DataFrame, frames: pd.DataFrame) -> Figure:
    """Takes their frames that are in range."""
    by_age = bool(embryos["start_age_hpf"].notna().all())
    title = f"{study}: median stage, with the middle 80% of embryos"
    figure, axes = with_room_beside(title, "Age by the clock (hpf)" if by_age else ELAPSED, "Stage (hpf)")
    time_h, stage_hpf = frames["age_hpf" if by_age else "elapsed_h"].to_numpy(), frames["stage_hpf"].to_numpy()
    grid_h, of_embryo = np.linspace(time_h.min(), time_h.max(), _N_TIMES), frames.groupby("embryo_id").indices
    by_group = list(embryos.groupby("group", sort=False))
    styles = line_styles([bool(own["is_control"].iloc[0]) for _, own in by_group])
    for (name, own), style in zip(by_group, styles, strict=True):
        rows = [of_embryo[i] for i in own["embryo_id"] if i in of_embryo]
        courses = np.array([np.interp(grid_h, time_h[r], stage_hpf[r], np.nan, np.nan) for r in rows])
        # Once the faster half has left the reference's ages, the rest would bend the curve.
        is_shown = np.isfinite(courses).mean(axis=0) > 0.5
        low, median, high = np.nanquantile(courses[:, is_shown], [0.1, 0.5, 0.9], axis=0).reshape(3, -1)
        axes.fill_between(grid_h[is_shown], low, high, color=style["color"], alpha=0.18, linewidth=0)
        axes.plot(grid_h[is_shown], median, label=f" {clipped(str(name), 28)} (n = {len(rows)})", **style)
    if by_age:
        ends = np.array([time_h.min(), min(time_h.max(), stage_hpf.max())])
        axes.plot(ends, ends, color="0.5", linestyle=":", linewidth=1, label=" as the reference")
    legend_beside(axes)
    return figure
