"""Which frame of one embryo shows the stage that another has reached."""

import numpy as np
import pandas as pd

# Stages that differ by this share of the reference embryo's span still meet its first or last frame.
_SLACK = 0.005


def corresponding(frames: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """Both have frame, elapsed_h and stage_hpf. Frames whose stage the reference embryo never shows are left out."""
    # Where it stands still, the middle of those frames answers.
    known = reference.groupby("stage_hpf")[["frame", "elapsed_h"]].mean()
    slack_h = _SLACK * np.ptp(known.index)
    own = frames[frames["stage_hpf"].between(known.index[0] - slack_h, known.index[-1] + slack_h)]
    found = {f"reference_{name}": np.interp(own["stage_hpf"], known.index, known[name]) for name in known}
    return own.drop(columns="stage_hpf").assign(**found)
