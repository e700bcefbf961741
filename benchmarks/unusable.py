"""Recordings that must get no tempo."""

import json
from itertools import product

import cv2
import numpy as np
import pandas as pd

from benchmarks import real_well
from benchmarks.harness import REAL_DATA
from benchmarks.imaging import SOURCE_PX, UNCHANGED, X, Y
from benchmarks.trials import HALVES, Trial, results, retimed, run_trials, write_references
from devtempo_models.simulation.well import Planted, Well, draw_well


def copies():
    rng = np.random.default_rng(0)
    spans = [np.arange(0, 240, 3), np.arange(0, 80, 2), np.arange(140, 220, 2)]
    return [
        *(Trial("shuffled", rng.permutation(frames)) for frames in spans),
        *(Trial("reversed", frames[::-1]) for frames in spans),
        *(Trial("one frame repeated", np.full(50, frame)) for frame in (20, 150)),
        *(retimed("1 to 3 h long", skip_h=skip_h, span_h=n, interval_min=6) for skip_h, n in ((1, 3), (8, 2), (15, 1))),
        *(retimed("older than the reference", skip_h=skip_h, reference="-young") for skip_h in (12, 15)),
        *(retimed("younger than the reference", span_h=span_h, reference="-old") for span_h in (8, 12)),
    ]


def filmed(pictures):
    rng = np.random.default_rng(0)
    return np.stack([UNCHANGED(picture, 0, rng) for picture in pictures])


def strangers():
    """By name, stacks that show no zebrafish. No real time-lapse of another species is at hand."""
    for seed in range(4):
        yield f"empty-{seed}", filmed([180 + 10 * seed * X] * 50)
        shell = 200 - 90 * np.exp(-(((np.hypot(X, Y) - 0.98) / 0.02) ** 2)) + 5 * seed * Y
        yield f"shell-{seed}", filmed([shell] * 50)
        yield f"drawn-{seed}", np.stack(list(draw_well(Well([Planted()], seed=seed, interval_min=12))))


def flies():
    """Cross-fades of real fly embryos."""
    rng, pictures = np.random.default_rng(0), _fly_pictures()
    for seed in range(4):
        ends = [pictures[index].astype(np.float32) for index in rng.choice(len(pictures), 2, replace=False)]
        yield f"fly-{seed}", filmed([ends[0] + share * (ends[1] - ends[0]) for share in np.linspace(0, 1, 60)])


def _fly_pictures():
    path = next((REAL_DATA / "fly-boxes").rglob("*.json"))
    coco = json.loads(path.read_bytes())
    files = {image["id"]: next(path.parent.rglob(image["file_name"])) for image in coco["images"]}
    pictures = []
    for box in coco["annotations"][::10]:
        x, y, width, height = box["bbox"]
        side, image = round(1.6 * max(width, height)), cv2.imread(str(files[box["image_id"]]), cv2.IMREAD_GRAYSCALE)
        patch = cv2.getRectSubPix(image, (side, side), (x + width / 2, y + height / 2))
        pictures.append(cv2.resize(patch, (SOURCE_PX, SOURCE_PX)))
    return pictures


def unusable_recordings(cli, root):
    halves = [("-young", {"span_h": 12}), ("-old", {"skip_h": 12})]
    cli("run", *(f for suffix, how in halves for f in write_references(root, suffix, interval_min=12, **how)))
    tempos = [run_trials(cli, root / "unusable", copies())[0]]
    for half, stacks in product(HALVES, (strangers, flies)):
        sheet = {"frame_interval_min": 12, "reference_set": half}
        cli("run", folder := real_well.write_stacks(root / f"{stacks.__name__}-{half}", stacks(), **sheet))
        rows = results(cli, folder, "tempo_slopes")
        tempos.append(rows.assign(label=rows["field"].str.partition("-")[0]))
    tempos = pd.concat(tempos)
    print(tempos.groupby("label")["tempo"].agg(n="size", not_withheld="count").to_string())
    print(tempos.groupby("label")["withheld_reason"].apply(lambda why: why.str[:40].value_counts()).to_string())

    # A recording that only overlaps the reference must give the tempo of the part that does.
    trials = [
        retimed(f"{suffix} {name}", reference=suffix, **span)
        for suffix, how in halves
        for name, span in (("whole", {}), ("inside", how))
    ]
    tempos = run_trials(cli, root / "overlapping", trials)[0].pivot(index="embryo", columns="label", values="tempo")
    moved = {suffix: 100 * (tempos[f"{suffix} whole"] / tempos[f"{suffix} inside"] - 1).abs() for suffix, _ in halves}
    print(pd.DataFrame(moved).agg(["mean", "max", "count"]).round(1).to_string())
