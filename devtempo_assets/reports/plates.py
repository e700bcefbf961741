"""Heat maps of mean tempo by well, for plates of up to 1,536 wells."""

from string import ascii_uppercase
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from devtempo_assets.reports.drawing import TEMPO, clipped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.figure import Figure

# Rows past Z are AA, AB and so on.
_ROW_NAMES = (*ascii_uppercase, *(f"A{letter}" for letter in ascii_uppercase))
_WELL_PATTERN = r"^(A?[A-Z])(\d\d?)$"
_MAX_CELL_IN, _PAGE_IN = 0.62, 11.0
# Smallest cells, in inches, that fit a tempo at 6 pt, and a tempo with its counts at 8 pt.
_MIN_TEMPO_CELL_IN, _MIN_COUNTS_CELL_IN = 0.28, 0.45


def summarize_wells(embryos: pd.DataFrame) -> pd.DataFrame:
    """Return one row per `plate`, `row` and `column`, from rows of `Study.embryos`.

    Where fields of different groups share a well name, they are different wells, so each group of that run is a plate.
    """
    # File names give no well beyond P24, so on a plate a field that is named like one stands for it.
    is_on_plate = embryos["well"].notna().groupby(embryos["experiment"]).transform("any")
    embryos = embryos.assign(well=embryos["well"].astype("string").fillna(embryos["field"].where(is_on_plate)))
    positions = embryos["well"].str.upper().str.extract(_WELL_PATTERN).dropna()
    embryos = embryos.loc[positions.index]
    by_well = embryos.groupby(["experiment", "well"])
    is_name_reused = (by_well["group"].transform("nunique") > 1) & (by_well["field"].transform("nunique") > 1)
    is_split = is_name_reused.groupby(embryos["experiment"]).transform("any")
    cells = embryos.assign(
        plate=embryos["experiment"].mask(is_split, embryos["experiment"] + ": " + embryos["group"].astype(str)),
        row=positions[0].map(_ROW_NAMES.index).astype(int),
        column=positions[1].astype(int),
        tempo=embryos["tempo"].where(embryos["counted"]),
    )
    by_cell = cells.groupby(["plate", "row", "column"])["tempo"]
    return by_cell.agg(mean_tempo="mean", counted_count="count", embryo_count="size").reset_index()


def plate_figure(study: str, cells: pd.DataFrame, limits: tuple[float, float]) -> Figure:
    """Draw rows of `summarize_wells`. Each plate is cut to the wells that hold embryos."""
    from matplotlib.figure import Figure

    plates = list(cells.groupby("plate"))
    n_rows, n_columns = (max(int(np.ptp(wells[name])) + 1 for _, wells in plates) for name in ("row", "column"))
    cell_in = min(_MAX_CELL_IN, (_PAGE_IN - 2) / max(n_columns, n_rows))
    width_in = max(n_columns * cell_in + 0.5, 1.25)
    across = int(np.clip((_PAGE_IN - 1.2) // width_in, 1, len(plates)))
    down = -(-len(plates) // across)
    size_in = max(across * width_in + 1.2, 6.5), max(down * (n_rows * cell_in + 0.7) + 0.5, 2.6)
    figure = Figure(figsize=size_in, layout="constrained")
    title = f"{clipped(study, 24)}: mean tempo by well"
    if cell_in >= _MIN_COUNTS_CELL_IN:
        title += ", and embryos counted of those found"
    elif cell_in < _MIN_TEMPO_CELL_IN:
        title += ". Crosses: embryos, but no tempo"
    figure.suptitle(title, x=0.01, ha="left", fontsize=10, parse_math=False)
    grid = figure.subplots(down, across, squeeze=False).ravel()
    for axes, (plate, wells) in zip(grid, plates, strict=False):
        mesh = _draw_plate(axes, wells, limits, cell_in)
        axes.set_title(clipped(str(plate), int(width_in * 12)), fontsize=9, parse_math=False)
    for axes in grid[len(plates) :]:
        axes.set_visible(False)
    figure.colorbar(mesh, ax=grid, fraction=0.06, pad=0.03, aspect=15).set_label(TEMPO, fontsize=9)
    return figure


def _draw_plate(axes: Axes, cells: pd.DataFrame, limits: tuple[float, float], cell_in: float) -> ScalarMappable:
    rows, columns = (np.arange(cells[name].min(), cells[name].max() + 1) for name in ("row", "column"))
    means = cells.pivot(index="row", columns="column", values="mean_tempo").reindex(index=rows, columns=columns)
    edges = (np.r_[centres, centres[-1] + 1] - 0.5 for centres in (columns, rows))
    has_text, has_counts = cell_in >= _MIN_TEMPO_CELL_IN, cell_in >= _MIN_COUNTS_CELL_IN
    mesh = axes.pcolormesh(*edges, means, cmap="cividis", vmin=limits[0], vmax=limits[1], edgecolors="w", linewidth=0.6)
    if has_text:
        values = cells[["row", "column", "mean_tempo", "counted_count", "embryo_count"]].to_numpy(dtype=float)
        for row, column, mean, counted_count, embryo_count in values:
            text = f"{mean:.2f}" if counted_count else "none"
            text += f"\n{counted_count:g}/{embryo_count:g}" if has_counts else ""
            colour = "white" if mean < np.mean(limits) else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8 if has_counts else 6)
    else:
        without_tempo = cells[cells["counted_count"] == 0]
        axes.plot(without_tempo["column"], without_tempo["row"], "kx", markersize=3)
    axes.set_xticks(columns, list(map(str, columns)), fontsize=8 if has_text else 6)
    axes.set_yticks(rows, [_ROW_NAMES[row] for row in rows], fontsize=8 if has_text else 6)
    axes.set(aspect="equal", frame_on=False, ylim=(rows[-1] + 0.5, rows[0] - 0.5))
    axes.tick_params(length=0)
    return mesh
