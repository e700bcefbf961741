"""What an Arrhenius line's residuals do not show: how its clutches, runs and embryos differ.

Rows are the embryos of the runs that the line uses, with run, clutch, temperature_c and their ln tempo as `ln_rate`.
"""

import numpy as np
import pandas as pd
from scipy import stats

from devtempo_models.analysis.arrhenius import temperature_levels, warmth
from devtempo_models.analysis.effects import ALPHA


def _with_levels(embryos: pd.DataFrame) -> pd.DataFrame:
    temperature_c = embryos["temperature_c"].to_numpy()
    clutch = embryos["clutch"].fillna("")
    return embryos.assign(level=temperature_levels(temperature_c), warmth=warmth(temperature_c), clutch=clutch)


def within_clutches(embryos: pd.DataFrame) -> tuple[dict[str, float], dict[str, float]]:
    """Each clutch's own ln pace, and the margin of an Ea that is fitted beside those, by its unit.

    Both are empty unless all clutches were split among temperatures. A fast clutch at the warm end would raise Ea.
    """
    cells = _with_levels(embryos).groupby(["clutch", "level"])[["warmth", "ln_rate"]].mean()
    by_clutch = cells.groupby("clutch")
    if by_clutch.ngroups < 2 or by_clutch.size().min() < 2:
        return {}, {}
    x, y = (cells - by_clutch.transform("mean")).to_numpy().T
    slope, df = x @ y / (x @ x), len(cells) - by_clutch.ngroups - 1
    margin = stats.t.isf(ALPHA / 2, df) * np.sqrt(np.sum((y - slope * x) ** 2) / df / (x @ x))
    offsets = by_clutch["ln_rate"].mean() - slope * by_clutch["warmth"].mean()
    return {str(clutch): offset for clutch, offset in (offsets - offsets.mean()).items()}, {"clutch": float(margin)}


def margins_kj_mol(embryos: pd.DataFrame) -> dict[str, float]:
    """Half a 95% interval of Ea, by each unit that the design repeats."""
    embryos = _with_levels(embryos)
    runs, margins = _runs(embryos), {}
    centred = (levels := runs.groupby("level")["warmth"].mean()) - levels.mean()
    # How far Ea moves with each run's ln rate.
    pull = runs["level"].map(centred / (centred**2).sum() / runs.groupby("level").size())
    for unit, rows, by, size in (("embryo", embryos, "run", runs["n"]), ("run", runs, "level", 1)):
        residuals = rows["ln_rate"] - rows.groupby(by)["ln_rate"].transform("mean")
        if df := len(rows) - rows[by].nunique():
            margins[unit] = stats.t.isf(ALPHA / 2, df) * np.sqrt((residuals**2).sum() / df * (pull**2 / size).sum())
    spans = embryos.groupby("clutch")["level"].nunique()
    # Clutches that each had one temperature already show in the residuals.
    if len(spans) > 1 and spans.max() > 1:
        slopes = np.array([_slope(embryos[embryos["clutch"] != clutch]) for clutch in spans.index])
        if (n := len(slopes := slopes[np.isfinite(slopes)])) > 1:
            margins["clutch"] = stats.t.isf(ALPHA / 2, n - 1) * np.sqrt((n - 1) * slopes.var())
    return {unit: float(margin) for unit, margin in margins.items()}


def _runs(embryos: pd.DataFrame) -> pd.DataFrame:
    first = {name: (name, "first") for name in ("level", "warmth")}
    return embryos.groupby("run").agg(**first, ln_rate=("ln_rate", "mean"), n=("ln_rate", "size"))


def _slope(embryos: pd.DataFrame) -> float:
    levels = _runs(embryos).groupby("level").mean()
    return float(np.polyfit(levels["warmth"], levels["ln_rate"], 1)[0]) if len(levels) > 1 else np.nan
