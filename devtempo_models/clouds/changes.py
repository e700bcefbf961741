"""What tracking and mounting do to a cloud."""

import numpy as np
from scipy.spatial.transform import Rotation

from devtempo_models.arrays import Cloud


def centred(cloud: Cloud) -> Cloud:
    return np.asarray(cloud - cloud.mean(axis=0))


def radius_um(cloud: Cloud) -> float:
    """The root mean square distance from its centroid."""
    return float(np.sqrt(cloud.var(axis=0).sum()))


def sampled(cloud: Cloud, count: int, rng: np.random.Generator) -> Cloud:
    return cloud if count >= len(cloud) else cloud[rng.choice(len(cloud), count, replace=False)]


def thinned(cloud: Cloud, kept_share: float, rng: np.random.Generator) -> Cloud:
    return sampled(cloud, max(round(kept_share * len(cloud)), 1), rng)


def jittered(cloud: Cloud, share_of_radius: float, rng: np.random.Generator) -> Cloud:
    return cloud + rng.normal(0, share_of_radius * radius_um(cloud), cloud.shape)


def turned(cloud: Cloud, most_deg: float, rng: np.random.Generator) -> Cloud:
    """About each axis through the origin. From 180° on, every orientation is as likely."""
    if most_deg >= 180:
        return np.asarray(cloud @ Rotation.random(rng=rng).as_matrix())
    angles_deg = rng.uniform(-most_deg, most_deg, 3)
    return np.asarray(cloud @ Rotation.from_euler("xyz", angles_deg, degrees=True).as_matrix())
