"""The trained detector, on touching fly embryos."""

import time

import numpy as np
import pandas as pd

from benchmarks.harness import REAL_DATA, Cli, show
from benchmarks.real_well import CORNERS
from devtempo_models.detection.scoring import box_scores
from devtempo_models.formats.boxes import read_boxes

FLIES = REAL_DATA / "fly-boxes"


def scores_in_pipeline(cli, folder):
    """Precision and recall of the boxes that `segments` holds."""
    found = cli.frame(
        f"FROM segments JOIN raw_images USING (experiment, field, frame) WHERE experiment = '{folder.name}'"
    )
    true = read_boxes(folder)
    boxes = [found.loc[found["file"] == own.image_name, CORNERS].to_numpy(dtype=float) for own in true]
    return box_scores([(own, np.ones(len(own))) for own in boxes], [own.boxes for own in true])


def fly_detector(_, root):
    rows = {}
    for learned, judged in (("valid", "test"), ("test", "valid")):
        cli, start = Cli(root / f"flies-{learned}"), time.perf_counter()
        cli(
            "train", "--method", "detector", "--name", "flies", "--boxes", FLIES / learned, "--validate", FLIES / judged
        )
        row = {"training_s": time.perf_counter() - start, "ap50": cli.value("SELECT ap50 FROM detectors")}
        cli("run", FLIES / judged, "--set", "detector=flies", "--set", "species=fly", "--set", "format=stills", code=1)
        rows[f"{learned} to {judged}"] = scores_in_pipeline(cli, FLIES / judged) | row
    show(pd.DataFrame(rows).T)
