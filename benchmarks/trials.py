"""Copies of real embryos with planted answers, run through the command line against references that lack them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from benchmarks import real_well
from benchmarks.imaging import UNCHANGED, Imaging
from benchmarks.real_well import SOURCE_INTERVAL_H, START_AGE_HPF

# Each half is staged by a model of the other.
HALVES = {"first": (1, 3, 5, 7), "second": (2, 4, 6, 10)}


@dataclass(frozen=True)
class Trial:
    """One copy for each survivor. None of them is given a start age."""

    label: str
    frames: np.ndarray
    interval_min: float = 12
    factor: float = 1.0
    imaging: Imaging = UNCHANGED
    # Appended to the reference set's name, to choose another reference of the same half.
    reference: str = ""
    sheet: dict = field(default_factory=dict)


def retimed(label, factor=1.0, *, skip_h=0.0, span_h=24.0, interval_min=12, **rest):
    frames = real_well.retimed_frames(factor, skip_h=skip_h, span_h=span_h, interval_min=interval_min)
    return Trial(label, frames, interval_min, factor, **rest)


def half_without(embryo):
    return next(name for name, half in HALVES.items() if embryo not in half)


def write_references(root, suffix="", **how):
    sheet = {"reference": True, "study": "references"}
    return [
        real_well.write_retimed(root / f"{name}{suffix}", half, reference_set=name + suffix, **how, **sheet)
        for name, half in HALVES.items()
    ]


def run_trials(cli, folder, trials, **sheet):
    """Each copy's row of tempo_slopes, and its rows of trajectories with the source frames' `true_hpf`."""
    copies = {f"copy{n:03d}x{embryo:02d}": (t, embryo) for n, t in enumerate(trials) for embryo in real_well.SURVIVORS}

    def stack(name):
        trial, embryo = copies[name]
        return name, real_well.copy_of(embryo, trial.frames, trial.imaging, seed=1)

    real_well.survivor_pictures()
    with ThreadPoolExecutor(2) as pool:
        real_well.write_stacks(folder, pool.map(stack, copies), **sheet)
    plate_map = [
        {"field": name, "frame_interval_min": t.interval_min, "reference_set": half_without(e) + t.reference, **t.sheet}
        for name, (t, e) in copies.items()
    ]
    pd.DataFrame(plate_map).to_csv(folder / "plate_map.csv", index=False)
    cli("run", folder)
    planted = pd.DataFrame(
        {"field": name, "label": t.label, "embryo": e, "factor": t.factor} for name, (t, e) in copies.items()
    )
    tempos, frames = (results(cli, folder, table).merge(planted) for table in ("tempo_slopes", "trajectories"))
    sources = [copies[name][0].frames[frame] for name, frame in zip(frames["field"], frames["frame"], strict=True)]
    return tempos, frames.assign(true_hpf=START_AGE_HPF + SOURCE_INTERVAL_H * np.array(sources))


def results(cli, folder, table):
    rows = cli.frame(
        f"FROM {table} JOIN (SELECT embryo_id, field FROM embryos) USING (embryo_id) "
        f"WHERE experiment = '{folder.name}' ORDER BY ALL"
    )
    numbers = [name for name in rows if name.startswith(("tempo", "stage_")) and name != "stage_name"]
    return rows.astype(dict.fromkeys(numbers, float))


def stall_h(elapsed_h, stage_hpf):
    """The start and end of the stretch in which development most clearly runs at under 0.35 of its usual speed."""
    is_slow = np.nan_to_num(np.diff(stage_hpf) / np.diff(elapsed_h), nan=1) < 0.35
    score = np.r_[0, np.cumsum(2 * is_slow - 1)]
    end = np.argmax(score - np.minimum.accumulate(score))
    return elapsed_h[np.argmin(score[: end + 1])], elapsed_h[end]


def pausing(at_h, for_h=4.0, interval_min=12):
    clock_h = np.arange(0, 24 + for_h, interval_min / 60)
    frames = real_well.frames_at(np.minimum(clock_h, at_h) + np.maximum(clock_h - at_h - for_h, 0))
    return Trial(f"pause at {at_h} h", frames, interval_min)
