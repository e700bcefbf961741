"""Figures of point clouds: their alignment, their codes and their reconstructions."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from devtempo_assets.reports.drawing import BLUE, GREY, ORANGE, legend_above, panels
from devtempo_models.arrays import Cloud, FloatArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_LINES = 60
_MAX_CODES = 600


def alignment_figure(rows: pd.DataFrame) -> Figure:
    """Takes the rows of `alignments` to one reference embryo."""
    labels = [("Frame", "Frame of the reference"), ("Frame", "Ahead of the reference (min)")]
    figure, (frames, lead) = panels(f"Alignment to {rows['reference_embryo_id'].iloc[0]}", labels)
    frames.axline((0, 0), slope=1, color=GREY, linestyle="--", label="the same frame")
    lead.axhline(0, color=GREY, linestyle="--")
    for number, (_, own) in enumerate(list(rows.groupby("embryo_id"))[:_MAX_LINES]):
        frames.plot(
            own["frame"], own["reference_frame"], color=BLUE, linewidth=1, label=None if number else "an embryo"
        )
        lead.plot(own["frame"], 60 * (own["reference_elapsed_h"] - own["elapsed_h"]), color=BLUE, linewidth=1)
    legend_above(frames)
    return figure


def code_figure(embeddings: FloatArray, rows: pd.DataFrame) -> Figure:
    """Takes each frame's embedding, with its embryo_id and elapsed_h."""
    from sklearn.manifold import TSNE

    shown = slice(None, None, -(-len(rows) // _MAX_CODES))
    embeddings, rows = embeddings[shown], rows[shown]
    places = TSNE(perplexity=min(30, len(rows) / 4), max_iter=500, random_state=0).fit_transform(embeddings)
    figure, (by_time, by_embryo) = panels("Embeddings by t-SNE", [("t-SNE 1", "t-SNE 2")] * 2)
    points = by_time.scatter(places[:, 0], places[:, 1], c=rows["elapsed_h"], s=8)
    figure.colorbar(points, ax=by_time, label="Time since the first frame (h)", fraction=0.05, pad=0.02)
    is_first = (rows["embryo_id"] == rows["embryo_id"].iloc[0]).to_numpy()
    by_embryo.plot(*places[~is_first].T, ".", color=GREY, markersize=5, label="others")
    by_embryo.plot(
        *places[is_first].T, ".", color=ORANGE, markersize=5, label=rows["embryo_id"].iloc[0][-30:].lstrip("_")
    )
    legend_above(by_embryo)
    for axes in (by_time, by_embryo):
        axes.set(xticks=[], yticks=[])
    return figure


def reconstruction_figure(embryo_id: str, pairs: Mapping[int, tuple[Cloud, Cloud]]) -> Figure:
    """By frame, what the network was given and what it folded, seen along the cloud's thinnest axis."""
    labels = [(f"Frame {frame}: first axis (µm)", "Second axis (µm)") for frame in pairs]
    figure, found = panels(f"Reconstructions of {embryo_id}", labels)
    for axes, (given, folded) in zip(found, pairs.values(), strict=True):
        plane = np.linalg.eigh((own := given - given.mean(axis=0)).T @ own)[1][:, :0:-1]
        axes.plot(*(folded @ plane).T, "x", color=ORANGE, markersize=3, markeredgewidth=0.6, label="folded")
        axes.plot(*(given @ plane).T, ".", color=BLUE, markersize=4, label="nuclei")
        axes.set_aspect("equal", "datalim")
    legend_above(found[0])
    return figure
