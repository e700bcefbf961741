"""The validation of Chen et al.: align re-timed, disturbed copies of an embryo to the embryo itself.

The paper's formulas for its warps are lost, so these are our own.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from devtempo_models.arrays import Cloud, FloatArray, IntArray
from devtempo_models.clouds.changes import centred, jittered, radius_um, thinned, turned
from devtempo_models.clouds.counting import counting_error
from devtempo_models.clouds.descriptors import COUNT, describe
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.interface import Pictures, ReferenceEmbryo
from devtempo_models.staging.point_interface import Aligner, PointMethod

Rng = np.random.Generator
# From evenly spaced shares of the clock to shares of development.
WARPS: dict[str, Callable[[FloatArray, Rng], FloatArray]] = {
    "cosine": lambda clock, rng: np.sin(np.pi / 2 * clock),
    "sine": lambda clock, rng: 1 - np.cos(np.pi / 2 * clock),
    "gaussian": lambda clock, rng: np.sort(rng.normal(clock, 0.02)).clip(0, 1),
    "faster": lambda clock, rng: clock[::3],
}
# Each takes a cloud and the recording's mean centroid. Every frame is moved anew.
POSES: dict[str, Callable[[Cloud, FloatArray, Rng], Cloud]] = {
    "jitter": lambda cloud, centre, rng: cloud,
    "rotation": lambda cloud, centre, rng: turned(cloud - centre, 15, rng) + centre,
    "centring": lambda cloud, centre, rng: centred(turned(cloud, 15, rng)),
    "any": lambda cloud, centre, rng: turned(cloud, 180, rng) + rng.normal(0, radius_um(cloud), 3),
}


@dataclass(frozen=True)
class Trial:
    n_folds: int = 4
    n_repeats: int = 3
    # As a share of a cloud's radius.
    jitter: float = 0.01
    # Each frame keeps between this share of its points and all.
    least_kept: float = 0.5
    poses: Sequence[str] = tuple(POSES)
    seed: int = 0


def warped_rows(warp: str, n_frames: int, rng: Rng) -> IntArray:
    return np.asarray((WARPS[warp](np.linspace(0, 1, n_frames), rng) * (n_frames - 1)).round().astype(int))


def pictures_of_clouds(embryo_id: str, clouds: Sequence[Cloud]) -> Pictures:
    features = np.array([describe(cloud) for cloud in clouds])
    return Pictures(embryo_id, features, lambda rows: list(clouds) if rows is None else [clouds[row] for row in rows])


def cross_validate(
    method: PointMethod, embryos: Sequence[ReferenceEmbryo], trial: Trial, workshop: Workshop
) -> Iterator[dict[str, Any]]:
    """A row for each copy. An autoencoder never sees the embryo that it is judged on, unless there is no other."""
    n_folds = min(trial.n_folds, len(embryos))
    for fold in range(n_folds):
        (folder := workshop.folder / str(fold)).mkdir(exist_ok=True)
        targets, others = embryos[fold::n_folds], [e for n, e in enumerate(embryos) if n % n_folds != fold]
        aligners = method.aligners(targets, others, replace(workshop, folder=folder))
        with workshop.progress(f"fold {fold + 1} of {n_folds}", len(targets)) as advance:
            for number, (embryo, aligner) in enumerate(zip(targets, aligners, strict=True)):
                yield from _copies(embryo, aligner, trial, np.random.default_rng([trial.seed, fold, number]))
                advance(1)


def _copies(embryo: ReferenceEmbryo, aligner: Aligner, trial: Trial, rng: Rng) -> Iterator[dict[str, Any]]:
    n_frames, interval_h = len(embryo.age_hpf), np.median(np.diff(embryo.age_hpf))
    clouds = embryo.pictures.crops(range(n_frames))
    centre = np.mean([cloud.mean(axis=0) for cloud in clouds], axis=0)
    for pose, warp, _ in product(trial.poses, WARPS, range(trial.n_repeats)):
        rows = warped_rows(warp, n_frames, rng)
        tracked = (jittered(thinned(clouds[r], rng.uniform(trial.least_kept, 1), rng), trial.jitter, rng) for r in rows)
        copy = pictures_of_clouds("", [POSES[pose](cloud, centre, rng) for cloud in tracked])
        stage_hpf = aligner.aligned_hpf(copy, np.arange(len(rows)) * interval_h)
        found = np.interp(stage_hpf, embryo.age_hpf, np.arange(n_frames))
        counts = copy.features[:, COUNT], embryo.pictures.features[:, COUNT]
        errors = {
            "method": np.abs(found - rows).mean(),
            "counting": counting_error(*counts, np.arange(len(rows)), rows * 1.0),
        }
        for by, error in errors.items():
            yield {"embryo_id": embryo.embryo_id, "pose": pose, "warp": warp, "by": by, "frames": error, "of": n_frames}
