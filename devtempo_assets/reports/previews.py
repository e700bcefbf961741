"""Small pictures for an asset's page in the Dagster UI, as Markdown."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import pandas as pd

from devtempo_assets.reports.drawing import ELAPSED, legend_above, markdown, panels, png
from devtempo_models.segmentation.crops import decode_crop

_LABEL_PX = 150
_MAX_LINES = 50


def contact_sheet(rows: Sequence[tuple[str, Sequence[bytes]]], tile_px: int = 80) -> bytes:
    """A JPEG with one strip of crops for each label."""
    width = _LABEL_PX + tile_px * max(len(jpegs) for _, jpegs in rows)
    sheet = np.full((tile_px * len(rows), width), 255, dtype=np.uint8)
    for row, (label, jpegs) in enumerate(rows):
        top = row * tile_px
        cv2.putText(sheet, label[-18:], (4, top + tile_px // 2), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0,), 1, cv2.LINE_AA)
        tiles = [cv2.resize(decode_crop(jpeg), (tile_px, tile_px), interpolation=cv2.INTER_AREA) for jpeg in jpegs]
        sheet[top : top + tile_px, _LABEL_PX : _LABEL_PX + tile_px * len(tiles)] = np.hstack(tiles)
    return cv2.imencode(".jpg", sheet, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def trajectory_plot(trajectories: pd.DataFrame) -> str:
    """Of a full plate, a random sample of embryos."""
    figure, (axes,) = panels("", [(ELAPSED, "Stage (hpf)")])
    ids = trajectories["embryo_id"].unique()
    shown = np.random.default_rng(0).permutation(np.asarray(ids))[:_MAX_LINES]
    trajectories = trajectories[trajectories["embryo_id"].isin(shown)]
    for _, rows in trajectories.groupby("embryo_id"):
        axes.plot(rows["elapsed_h"], rows["stage_hpf"], color="0.75", linewidth=0.8)
        axes.plot(rows["elapsed_h"], rows["stage_hpf"].where(rows["in_range"]), color="tab:blue", linewidth=0.8)
    if len(stills := trajectories[trajectories["as_still"].astype(bool)].dropna(subset="stage_hpf")):
        margin_h = 1.96 * stills["stage_sd_h"]
        style: dict[str, Any] = {"fmt": "o", "color": "tab:orange", "markersize": 3, "elinewidth": 0.6}
        axes.errorbar(stills["elapsed_h"], stills["stage_hpf"], margin_h, label="stills, with 95% intervals", **style)
    axes.plot([], [], color="tab:blue", label="used for tempo")
    axes.plot([], [], color="0.75", label="not used for tempo")
    ends_h = np.array([trajectories["elapsed_h"].min(), trajectories["elapsed_h"].max()])
    for index, start_hpf in enumerate((trajectories["age_hpf"] - trajectories["elapsed_h"]).dropna().round(3).unique()):
        axes.plot(ends_h, start_hpf + ends_h, "k--", linewidth=1, label=None if index else "age by the clock")
    legend_above(axes)
    return markdown("png", png(figure))
