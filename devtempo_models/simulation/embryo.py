"""A zebrafish-like embryo in brightfield, drawn as optical density. Lengths are in chorion radii."""

from dataclasses import dataclass

import cv2
import numpy as np

from devtempo_models.arrays import FloatArray

REACH = 1.1


@dataclass(frozen=True)
class Look:
    """What sets one embryo apart from its siblings."""

    yolk_radius: float
    angle_rad: float
    spin_rad_per_h: float
    mirror: int
    density: float
    seed: int
    # From 0 to 1: how far its axis stays short and thick, as when it is dorsalised.
    stunting: float = 0.0

    @classmethod
    def random(cls, rng: np.random.Generator) -> Look:
        return cls(
            yolk_radius=rng.uniform(0.46, 0.5),
            angle_rad=rng.uniform(0, 2 * np.pi),
            spin_rad_per_h=rng.normal(0, 0.04),
            mirror=int(rng.choice([-1, 1])),
            density=rng.uniform(0.9, 1.1),
            seed=int(rng.integers(2**31)),
        )


def draw_embryo(look: Look, stage_hpf: float, radius_px: int, dead_for_h: float | None = None) -> FloatArray:
    """A square patch, REACH radii from centre to edge."""
    half = round(REACH * radius_px)
    steps = (np.arange(2 * half, dtype=np.float32) + 0.5 - half) / radius_px
    across, down = np.meshgrid(steps, steps)
    turn = look.angle_rad + look.spin_rad_per_h * stage_hpf
    cos, sin = float(np.cos(turn)), float(np.sin(turn))
    # `up` points to the animal pole, and `dorsal` to where the axis will form.
    up, dorsal = cos * across + sin * down, look.mirror * (cos * down - sin * across)
    radius = np.hypot(up, dorsal)
    chorion = 0.08 * _inside(radius - 1) + 0.45 * _line(radius - 0.985, 0.02)
    grain = _grain(look.seed, up, dorsal)
    if dead_for_h is not None:
        clot = _inside((radius - 0.62 - 0.05 * grain) / 5) * np.interp(dead_for_h, [0, 1], [0.7, 1.1])
        return np.asarray(chorion + clot + (0.25 + 0.06 * grain) * _inside(radius - 0.97), dtype=np.float32)
    body = _yolk(look, stage_hpf, radius, grain) + _blastoderm(look, stage_hpf, up, dorsal)
    body += _axis(look, stage_hpf, up, dorsal)
    return np.asarray(chorion + look.density * body, dtype=np.float32)


def _inside(distance: FloatArray) -> FloatArray:
    return np.clip(0.5 - distance / 0.03, 0, 1)


def _line(distance: FloatArray, width: float) -> FloatArray:
    return np.asarray(np.exp(-((distance / width) ** 2)))


def _at(stage_hpf: float, values_by_hpf: dict[float, float]) -> float:
    return float(np.interp(stage_hpf, list(values_by_hpf), list(values_by_hpf.values())))


def _grain(seed: int, up: FloatArray, dorsal: FloatArray) -> FloatArray:
    noise = np.random.default_rng(seed).standard_normal((32, 32), dtype=np.float32)
    return np.asarray(cv2.remap(noise, 16 + 13 * up, 16 + 13 * dorsal, cv2.INTER_CUBIC), dtype=np.float32)


def _yolk(look: Look, stage_hpf: float, radius: FloatArray, grain: FloatArray) -> FloatArray:
    edge = look.yolk_radius * _at(stage_hpf, {10: 1.0, 36: 0.72})
    return (0.2 + 0.02 * grain) * _inside(radius - edge) + 0.3 * _line(radius - edge, 0.025)


def _blastoderm(look: Look, stage_hpf: float, up: FloatArray, dorsal: FloatArray) -> FloatArray:
    """A mound of ever smaller cells, which then thins and spreads over the yolk."""
    if stage_hpf > 12:
        return np.zeros_like(up)
    radius, from_pole = np.hypot(up, dorsal), np.abs(np.arctan2(dorsal, up))
    margin = _at(stage_hpf, {0: 0.7, 4: 1.0, 5.25: np.pi / 2, 6: 1.65, 8: 2.2, 10: 3.3})
    height = _at(stage_hpf, {0: 0.14, 3: 0.3, 4.3: 0.17, 6: 0.09, 10: 0.04})
    outline = look.yolk_radius + height * np.sqrt(np.clip(1 - (from_pole / margin) ** 4, 0, 1))
    rim = up - look.yolk_radius * float(np.cos(min(margin, np.pi)))
    cap = _inside(radius - outline) * _inside(-rim)
    waves = _at(stage_hpf, {0: 4, 1.5: 14, 3: 34, 5: 60})
    walls = _line(np.cos(waves * dorsal) * np.cos(waves * up), 0.25) * _at(stage_hpf, {2: 0.16, 5: 0})
    germ_ring = _line(rim, 0.04) * _inside(radius - outline) * _at(stage_hpf, {4: 0.08, 6: 0.25, 10: 0.12})
    surface = 0.15 * _line(radius - outline, 0.02) * _inside(-rim)
    return (cap * (0.14 + walls) + germ_ring + surface) * _at(stage_hpf, {10: 1, 12: 0})


def _axis(look: Look, stage_hpf: float, up: FloatArray, dorsal: FloatArray) -> FloatArray:
    """The body wraps the yolk from the head, gains somites and an eye, and lifts off as a tail."""
    if stage_hpf < 6:
        return np.zeros_like(up)
    yolk = look.yolk_radius * _at(stage_hpf, {10: 1.0, 36: 0.72})
    along = (np.arctan2(dorsal, up) + 0.7) % (2 * np.pi)
    head, tail = _at(stage_hpf, {6: 2.0, 10: 0.5, 24: 0.15}), _at(stage_hpf, {6: 2.4, 10: 3.6, 36: 6.0})
    tail -= 0.6 * look.stunting * (tail - head)
    share = (along - head) / (tail - head)
    thickness = _at(stage_hpf, {6: 0.03, 10: 0.05, 20: 0.09, 36: 0.1}) * (1 + 0.6 * look.stunting)
    thickness_here = thickness * (1 + _at(stage_hpf, {9: 0, 26: 0.7}) * _line(share - 0.1, 0.13))
    lift = _at(stage_hpf, {13: 0, 24: 0.24, 36: 0.32}) * np.clip((share - 0.55) / 0.45, 0, 1) ** 1.5
    off_centre = np.hypot(up, dorsal) - (yolk + 0.7 * thickness_here + lift)
    outside = np.abs(off_centre) - thickness_here * np.sqrt(np.clip(1 - np.abs(2 * share - 1) ** 8, 0, 1))
    present = _inside((np.abs(share - 0.5) - 0.5) * 2)
    formed = _inside((np.abs(share - 0.3 - (reach := _at(stage_hpf, {10.3: 0, 26: 0.33}))) - reach) * 2)
    somites = 0.16 * formed * _line(np.sin(14 * along), 0.5)
    eye = _at(stage_hpf, {11: 0, 24: 0.25, 36: 0.7}) * _line(np.hypot(off_centre, (along - head - 0.4) * yolk), 0.07)
    tissue = (0.2 + somites + eye) * _inside(outside) + 0.18 * _line(outside, 0.02)
    return tissue * present * _at(stage_hpf, {6: 0, 8: 1})
