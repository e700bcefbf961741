"""Find an embryo again after its field was detected anew, when ids and boxes may both have changed."""

import pandas as pd

CORNERS = ["x0", "y0", "x1", "y1"]
_MIN_OVERLAP = 0.3


def same_embryos(marks: pd.DataFrame, boxes: pd.DataFrame) -> list[str]:
    """Takes where it was (field, frame and corners), and today's boxes with their embryo_id.

    A track is that embryo if it lies there in most of the frames that both have. A broken track gives several.
    """
    pairs = boxes.merge(marks, on=["field", "frame"], suffixes=("", "_then"))
    now, then = pairs[CORNERS].to_numpy(float), pairs[[f"{corner}_then" for corner in CORNERS]].to_numpy(float)
    shared = (now[:, 2:].clip(max=then[:, 2:]) - now[:, :2].clip(min=then[:, :2])).clip(0).prod(axis=1)
    areas = sum((own[:, 2:] - own[:, :2]).prod(axis=1) for own in (now, then))
    pairs["overlap"] = shared / (areas - shared).clip(1)
    # The boxes of oblong neighbours overlap too, so only the best in each frame counts.
    is_best = pairs["overlap"] >= pairs.groupby(["field", "frame"])["overlap"].transform("max").clip(_MIN_OVERLAP)
    share = is_best.groupby(pairs["embryo_id"]).mean()
    return share.index[share >= 0.5].tolist()
