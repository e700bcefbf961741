"""The Arrhenius plot."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from devtempo_assets.reports.drawing import BLUE, GREY, ORANGE, panels
from devtempo_assets.reports.rows import Row
from devtempo_assets.reports.wording import series_label
from devtempo_models.analysis.arrhenius import ZERO_C_IN_K
from devtempo_models.arrays import FloatArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def arrhenius_figure(fit: Row, points: pd.DataFrame, embryos: pd.DataFrame | None = None) -> Figure:
    """Takes a row of `arrhenius_fits`, and its rows of `arrhenius_points` and `arrhenius_embryos`."""
    labels = [("1000 / T (1/K)", "ln tempo (stage h per clock h)"), ("1000 / T (1/K)", "Residual of ln tempo")]
    answer = f"Ea {fit['ea_kj_mol']:.1f} kJ/mol (95% interval {fit['ea_low']:.1f} to {fit['ea_high']:.1f})"
    figure, (rates, residuals) = panels(f"{answer}: {series_label(fit)}", labels, top=0.75)
    points = points.dropna(subset="residual_ln").sort_values("temperature_c")
    points = points.assign(x=1000 / (points["temperature_c"] + ZERO_C_IN_K), ln_rate=np.log(points["rate"]))
    used = points[points["used"]]
    ticks_c = _round_degrees(points["temperature_c"].min(), points["temperature_c"].max())
    for axes, name in ((rates, "ln_rate"), (residuals, "residual_ln")):
        axes.axvspan(used["x"].min(), used["x"].max(), color="0.93", linewidth=0, label="fitted range")
        axes.plot(used["x"], used[name], "o", color=BLUE, label="run", zorder=3)
        if len(unused := points[~points["used"]]):
            axes.plot(unused["x"], unused[name], "s", color=BLUE, markerfacecolor="white", label="not fitted", zorder=3)
        degrees = axes.secondary_xaxis("top")
        degrees.set_xticks(1000 / (ticks_c + ZERO_C_IN_K), [f"{own:g}" for own in ticks_c])
        degrees.set_xlabel("Temperature (°C)")
    rates.plot(used["x"], used["ln_rate"] - used["residual_ln"], color=ORANGE, label="fit")
    if embryos is not None:
        x = 1000 / (embryos["temperature_c"] + ZERO_C_IN_K)
        rates.plot(x, np.log(embryos["rate"]), ".", color="0.5", markersize=3, label="embryo")
    residuals.axhline(0, color=GREY, linewidth=1)
    rates.legend(frameon=False, fontsize=8, loc="lower left", labelspacing=0.2)
    return figure


def _round_degrees(low_c: float, high_c: float) -> FloatArray:
    step = max(round((high_c - low_c) / 6), 1)
    return np.arange(np.ceil(low_c / step) * step, high_c + 1e-9, step)
