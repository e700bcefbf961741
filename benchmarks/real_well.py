"""The real well's published boxes, and re-timed copies of its embryos."""

from functools import cache

import cv2
import numpy as np
import pandas as pd
import tifffile
import yaml

from benchmarks.harness import REAL_DATA
from benchmarks.imaging import CHORION_PX, SOURCE_PX, UNCHANGED

WELL = REAL_DATA / "zebrafish-well"
START_AGE_HPF = 1.5
SOURCE_INTERVAL_H = 0.1
N_FRAMES = 240
SURVIVORS = (1, 2, 3, 4, 5, 6, 7, 10)
LABELLED_DEATHS_H = {8: 6.83, 9: 12.53}
CORNERS = ["x0", "y0", "x1", "y1"]


def published_boxes():
    boxes = pd.read_csv(REAL_DATA / "zebrafish-well-truth" / "boxes.csv")
    return boxes.assign(frame=boxes["loop"].rank(method="dense").astype(int) - 1)


def published_rates():
    return pd.read_csv(REAL_DATA / "rates" / "zebrafish.csv").query("temperature_c <= 31.5")


def match_boxes(segments):
    """Pairs of a found and a published box that overlap with IoU 0.5 or more."""
    pairs = segments.merge(published_boxes(), on="frame", suffixes=("", "_true"))
    found, true = pairs[CORNERS].to_numpy(), pairs[[f"{corner}_true" for corner in CORNERS]].to_numpy()
    shared = (np.minimum(found[:, 2:], true[:, 2:]) - np.maximum(found[:, :2], true[:, :2])).clip(0).prod(axis=1)
    areas = sum((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (found, true))
    return pairs[shared / (areas - shared) >= 0.5]


@cache
def survivor_pictures():
    """Centred and sized by the published boxes, so that they owe nothing to devtempo's own detector."""
    pictures = {embryo: [] for embryo in SURVIVORS}
    for path, (_, boxes) in zip(sorted(WELL.iterdir()), published_boxes().groupby("frame"), strict=True):
        image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        for box in boxes[boxes["embryo"].isin(SURVIVORS)].itertuples():
            side = round((box.x1 - box.x0 + box.y1 - box.y0) / 2 * SOURCE_PX / CHORION_PX)
            patch = cv2.getRectSubPix(image, (side, side), ((box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2))
            pictures[box.embryo].append(cv2.resize(patch, (SOURCE_PX, SOURCE_PX), interpolation=cv2.INTER_AREA))
    return pictures


def retimed_frames(factor=1.0, *, skip_h=0.0, span_h=24.0, interval_min=6):
    """The source frames that an embryo shows on a regular clock, if it develops `factor` times as fast."""
    return frames_at(skip_h + factor * np.arange(0, span_h, interval_min / 60))


def frames_at(source_elapsed_h):
    chosen = np.round(np.asarray(source_elapsed_h) / SOURCE_INTERVAL_H).astype(int)
    return chosen[chosen < N_FRAMES]


def copy_of(embryo, frames, imaging=UNCHANGED, seed=0):
    rng = np.random.default_rng([embryo, seed, *frames])
    source = survivor_pictures()[embryo]
    return np.stack([imaging(source[frame], number / len(frames), rng) for number, frame in enumerate(frames)])


def write_stacks(folder, stacks, **sheet):
    """One cropped field for each name."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, stack in stacks:
        tifffile.imwrite(folder / f"{name}.tif", stack, photometric="minisblack")
    (folder / "experiment.yaml").write_text(yaml.safe_dump({"cropped": True, **sheet}))
    return folder


def write_retimed(folder, embryos, factor=1.0, *, skip_h=0.0, span_h=24.0, interval_min=6, imaging=UNCHANGED, **sheet):
    frames = retimed_frames(factor, skip_h=skip_h, span_h=span_h, interval_min=interval_min)
    stacks = ((f"embryo{embryo}", copy_of(embryo, frames, imaging)) for embryo in embryos)
    return write_stacks(folder, stacks, frame_interval_min=interval_min, start_age_hpf=START_AGE_HPF + skip_h, **sheet)


def write_temperature_series(root, reference, others, name, imagings):
    """A reference, and the other embryos re-timed to each published rate under its own imaging, as study `name`."""
    sheet = {"reference_set": name, "interval_min": 15}
    folders = [write_retimed(root / f"{name}-reference", reference, reference=True, study="references", **sheet)]
    for row, imaging in zip(published_rates().itertuples(), imagings, strict=True):
        own = {"study": name, "temperature_c": row.temperature_c, "imaging": imaging}
        folders.append(write_retimed(root / f"{name}-{row.temperature_c}", others, row.rate, **own, **sheet))
    return folders


def paired_errors(tempos):
    """From rows of field, factor and tempo: each copy's tempo over its original's, against the planted factor."""
    original = tempos.query("factor == 1").set_index("field")["tempo"]
    copies = tempos.query("factor != 1")
    return copies.assign(error=copies["tempo"] / copies["field"].map(original) / copies["factor"] - 1)
