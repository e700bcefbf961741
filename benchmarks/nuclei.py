"""The real worms and ascidians, and copies of them. Their cells' names are the truth, and no copy carries them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import yaml

from benchmarks.harness import REAL_DATA
from devtempo_models.clouds.changes import thinned, turned
from devtempo_models.formats.writing import write_points

# The data does not state its scales, intervals or ages, so these are assumed.
SHEETS = {
    "worm-nuclei": {"species": "worm", "frame_interval_min": 1.25, "start_age_hpf": 0.7},
    "ascidian-cells": {"species": "ascidian", "frame_interval_min": 2, "start_age_hpf": 4},
}
VOXELS_UM = {"worm-nuclei": (0.22, 0.22, 1), "ascidian-cells": (1, 1, 1)}
# From the share of the recording that has passed to the share of nuclei that is kept.
LOSSES = {
    "none": lambda done, rng: np.ones_like(done),
    "growing": lambda done, rng: 1 - done / 2,
    "shrinking": lambda done, rng: (1 + done) / 2,
    "waving": lambda done, rng: 0.75 + np.sin(2 * np.pi * (done + rng.random())) / 4,
    "flickering": lambda done, rng: rng.uniform(0.5, 1, len(done)),
}


@dataclass(frozen=True)
class Embryo:
    name: str
    clouds: list
    # The first frame of each named cell that is born during the recording.
    births: pd.Series

    def copy(self, seed, loss="none", tempo=1.0):
        """Each frame is turned and shifted anew."""
        rng, rows = np.random.default_rng(seed), np.arange(0, len(self.clouds) - 0.5, tempo).round().astype(int)
        kept = LOSSES[loss](np.linspace(0, 1, len(rows)), rng)
        clouds = (thinned(self.clouds[row], share, rng) for row, share in zip(rows, kept, strict=True))
        return [turned(cloud, 180, rng) + rng.normal(0, 100, 3) for cloud in clouds]


def real_embryos(kind):
    found = []
    for path in sorted((REAL_DATA / kind).iterdir()):
        rows = pd.read_csv(path, sep="\t" if path.suffix == ".txt" else ",").rename(columns=str.lower)
        frame = (time := rows["time" if "time" in rows else "t"]) - time.min()
        births = frame.groupby(rows["cell_name"]).min()
        clouds = [own[["x", "y", "z"]].to_numpy() * VOXELS_UM[kind] for _, own in rows.groupby(frame)]
        found.append(Embryo(path.stem, clouds, births[births > 0]))
    return found


def write_run(folder, recordings, **sheet):
    """Takes each embryo's clouds by its name."""
    for name, clouds in recordings.items():
        write_points(folder / f"{name}.parquet", clouds)
    (folder / "experiment.yaml").write_text(yaml.safe_dump({"modality": "points", **sheet}))
    return folder


def birth_error(alignment, embryo, reference):
    """In frames. Takes one pair's rows of `alignments`; a frame with none is placed with the nearest that has."""
    shared = embryo.births.index.intersection(reference.births.index)
    found = np.interp(embryo.births[shared], alignment["frame"], alignment["reference_frame"])
    return np.abs(found - reference.births[shared]).mean()
