"""SmoothGrad overlays."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from devtempo_assets.reports.drawing import BLUE, ELAPSED
from devtempo_models.arrays import FloatArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from devtempo_models.staging.etf.saliency import Saliency

_MAX_SHOWN = 6


def saliency_figure(title: str, clips: Sequence[tuple[FloatArray, Saliency]]) -> Figure:
    """A row for each clip, given with its frames' `elapsed_h`: some of its frames, and the importance of all."""
    from matplotlib.figure import Figure

    n_shown = min(len(clips[0][0]), _MAX_SHOWN)
    figure = Figure(figsize=(2 * n_shown + 4, 2.1 * len(clips) + 0.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    grid = figure.subplots(len(clips), n_shown + 1, squeeze=False, width_ratios=[1] * n_shown + [1.6])
    for (elapsed_h, found), (*pictures, chart) in zip(clips, grid, strict=True):
        heat = found.heat
        for axes, row in zip(pictures, np.linspace(0, len(elapsed_h) - 1, n_shown).round().astype(int), strict=True):
            axes.imshow(found.frames[row], cmap="gray", vmin=0, vmax=255)
            axes.imshow(heat[row], cmap="plasma", vmin=0, vmax=1, alpha=0.75 * heat[row])
            axes.set(title=f"{elapsed_h[row]:.1f} h", xticks=[], yticks=[])
        pictures[0].set_ylabel(f"Read as {found.stage_hpf:.1f} hpf")
        chart.plot(elapsed_h, found.importance, "o-", color=BLUE, markersize=4)
        chart.set(ylabel="Frame importance", ylim=(-0.05, 1.05))
        chart.spines[["top", "right"]].set_visible(False)
    grid[-1, -1].set_xlabel(ELAPSED)
    return figure
