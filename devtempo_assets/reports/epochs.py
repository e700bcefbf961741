"""Figures of staging atlases."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from devtempo_assets.reports.drawing import ELAPSED, file_name, panels, with_rows
from devtempo_assets.reports.previews import contact_sheet
from devtempo_models.analysis.consensus import Consensus
from devtempo_models.arrays import FloatArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def epoch_sheet_row(
    experiment: str, embryo_id: str, epochs: Sequence[Mapping[str, Any]], strips: Sequence[Sequence[bytes]]
) -> dict[str, Any]:
    """A row of `figures`: each epoch's first, middle and last picture."""
    labels = [
        f"{'dead' if own['after_death'] else number}: {own['start_elapsed_h']:.1f}-{own['end_elapsed_h']:.1f} h"
        for number, own in enumerate(epochs, start=1)
    ]
    image = contact_sheet(list(zip(labels, strips, strict=True)), tile_px=128)
    return {"experiment": experiment, "name": file_name(f"epochs-{embryo_id}", "jpeg"), "image": image}


def consensus_figure(found: Consensus, ensemble_sd: FloatArray, embryo_id: str) -> Figure:
    """Takes the standard deviation over the ensemble for one of its embryos."""
    maps = {f"Mean of {len(found.used)}, with epochs (-1 to 1)": (found.mean, -1.0, 1.0)}
    top = max(np.ceil(20 * max(found.sd.max(), ensemble_sd.max())) / 20, 0.05)
    if len(found.used) > 1:
        maps[f"SD over embryos (0 to {top:.2f})"] = found.sd, 0.0, top
    maps[f"SD over the ensemble (0 to {top:.2f})"] = ensemble_sd, 0.0, top
    figure, axes = panels(
        f"Self-similarity, dark to bright; the ensemble is that of {embryo_id}", [(ELAPSED, ELAPSED)] * len(maps)
    )
    for own, (title, (values, low, high)) in zip(axes, maps.items(), strict=True):
        own.imshow(values, origin="lower", vmin=low, vmax=high, extent=(*found.time_h[[0, -1]], *found.time_h[[0, -1]]))
        own.set_title(title, fontsize=9)
    edges_h = found.time_h[[0, *found.starts, -1]]
    axes[0].bar(edges_h[:-1], np.diff(edges_h), np.diff(edges_h), edges_h[:-1], align="edge", fill=False, edgecolor="w")
    return figure


def epoch_figure(study: str, epochs: pd.DataFrame) -> Figure:
    """Takes rows of `epoch_consensus`, each with a `label` for its batch."""
    names = epochs["label"].unique().tolist()
    figure, (axes,) = with_rows(f"{study}: epochs that normal embryos share", [ELAPSED], names)
    y, start_h = epochs["label"].map(names.index), epochs["start_elapsed_h"]
    span_h = epochs["end_elapsed_h"] - start_h
    axes.barh(y, span_h, 0.7, start_h, color=np.where(epochs["epoch"] % 2, "#BFDDF0", "#F5DDB0"), edgecolor="w")
    for row, middle_h, epoch in zip(y, start_h + span_h / 2, epochs["epoch"], strict=True):
        axes.text(middle_h, row, str(epoch), ha="center", va="center", fontsize=8)
    return figure
