"""What reference embryos look like at each stage."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from devtempo_assets import tables as t
from devtempo_assets.reports.pages.pictures import PictureFolder, sheet, tiles_of
from devtempo_assets.reports.rows import Row
from devtempo_assets.reports.study import Study
from devtempo_assets.storage.home import digest

_N_STAGES = 120


def reference_sheets(references: list[Study], model: Row, pictures: PictureFolder) -> list[dict[str, Any]]:
    """Two sheets by different embryos, so that none is shown beside itself. Takes the studies that hold some."""
    frames = [_frames(study, model) for study in references]
    if not frames or (rows := pd.concat(frames, ignore_index=True)).empty:
        return []
    stages_hpf = np.linspace(model["first_age_hpf"], model["last_age_hpf"], _N_STAGES)
    # One embryo is kept for as long as it has the stage, so that the picture does not jump.
    spans = rows.groupby("embryo_id")["stage_hpf"].agg(["min", "max"])
    off_h = (rows["stage_hpf"] - rows["age_hpf"]).abs().groupby(rows["embryo_id"]).mean()
    slack_h = np.ptp(stages_hpf) / 40
    beyond_h = np.maximum(spans[["min"]].to_numpy() - stages_hpf, stages_hpf - spans[["max"]].to_numpy())
    cost = 100 * np.maximum(beyond_h - slack_h, 0) + (off_h - (spans["max"] - spans["min"]) / 4).to_numpy()[:, None]
    by_embryo, sheets = rows.groupby("embryo_id").indices, []
    for owners in np.argsort(cost, axis=0, kind="stable")[:2]:
        own = (rows["stage_hpf"].iloc[by_embryo[spans.index[owner]]] for owner in owners)
        shown = rows.loc[list(dict.fromkeys((s - at).abs().idxmin() for s, at in zip(own, stages_hpf, strict=True)))]
        shown = shown.sort_values(["embryo_id", "frame"])
        name = digest([part.files for part in shown["part"]], shown[["embryo_id", "frame"]].to_numpy().tolist())
        sheets.append(
            {
                "file": pictures.get(f"{name}.jpg", partial(_draw, references[0], shown)),
                "ids": shown["embryo_id"].tolist(),
                "stage": shown["stage_hpf"].round(2).tolist(),
                "slack": round(2 * slack_h, 2),
            }
        )
    return sheets


def _frames(study: Study, model: Row) -> pd.DataFrame:
    """The staged frames of its normal reference embryos."""
    own = study.embryos.query(f"reference and counted and model_version == {model['version']}")
    own = own.loc[~own["abnormal"].eq(True) & own["death_elapsed_h"].isna(), ["experiment", "embryo_id", "field"]]
    frames = []
    for experiment, rows in own.groupby("experiment"):
        staged = study.rows(t.TRAJECTORIES, str(experiment), ["embryo_id", "frame", "age_hpf", "stage_hpf"]).dropna()
        frames.append(staged.merge(rows.assign(part=rows["field"].map(study.found(str(experiment))))))
    return pd.concat(frames) if frames else pd.DataFrame()


def _draw(study: Study, shown: pd.DataFrame) -> bytes:
    return sheet(
        [
            tile
            for embryo_id, own in shown.groupby("embryo_id")
            for tile in tiles_of(study.ledger, own["part"].iloc[0], str(embryo_id), own["frame"].tolist())
        ]
    )
