"""Wells of simulated embryos, written as an ACQUIFER would write them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import tifffile

from devtempo_models.analysis.arrhenius import GAS_CONSTANT_KJ_MOL_K, ZERO_C_IN_K
from devtempo_models.arrays import FloatArray, Image
from devtempo_models.simulation.embryo import REACH, Look, draw_embryo

_CHORION_RADIUS_UM = 620
_DRIFT_RADII = 0.3


@dataclass(frozen=True)
class Planted:
    """One embryo's true history."""

    tempo: float = 1.0
    death_elapsed_h: float | None = None
    stunting: float = 0.0


@dataclass(frozen=True)
class Well:
    """A recording to simulate. The seed picks sizes, rotations, lighting, focus and noise."""

    embryos: Sequence[Planted]
    seed: int = 0
    start_age_hpf: float = 2.0
    span_h: float = 20.0
    interval_min: float = 20.0
    radius_px: int = 64

    @property
    def elapsed_h(self) -> FloatArray:
        return np.arange(round(self.span_h * 60 / self.interval_min) + 1) * self.interval_min / 60

    @property
    def centres_px(self) -> FloatArray:
        """Where each embryo starts, as (x, y). They pack like marbles, so the largest touch."""
        per_row = int(np.ceil(np.sqrt(len(self.embryos))))
        row, column = np.divmod(np.arange(len(self.embryos)), max(per_row, 1))
        pitch = 2.12 * self.radius_px
        return np.asarray(np.stack([column + row % 2 / 2, row * 0.75**0.5], axis=1) * pitch + 1.7 * self.radius_px)


def arrhenius_tempo(temperature_c: float, *, ea_kj_mol: float, reference_c: float) -> float:
    colder = 1 / (temperature_c + ZERO_C_IN_K) - 1 / (reference_c + ZERO_C_IN_K)
    return float(np.exp(-ea_kj_mol / GAS_CONSTANT_KJ_MOL_K * colder))


def draw_well(well: Well) -> Iterator[Image]:
    """The well's frames, 12 bits deep."""
    rng = np.random.default_rng(well.seed)
    looks = [replace(Look.random(rng), stunting=planted.stunting) for planted in well.embryos]
    radii_px = (well.radius_px * rng.uniform(0.94, 1.06, len(looks))).round().astype(int).tolist()
    width, height = (well.centres_px.max(axis=0, initial=well.radius_px) + 1.7 * well.radius_px).astype(int)
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    tilt_x, tilt_y = rng.uniform(-0.12, 0.12, 2)
    lamp = (rng.uniform(2000, 3200) * (1 + tilt_x * x + tilt_y * y - 0.1 * (x**2 + y**2))).astype(np.float32)
    contrast, blur_px, noise = rng.uniform(0.85, 1.2), rng.uniform(0.4, 0.8), rng.uniform(10, 30)
    drift_px = rng.uniform(-_DRIFT_RADII, _DRIFT_RADII, 2) * well.radius_px
    for elapsed_h in well.elapsed_h.tolist():
        density = np.zeros((height, width), dtype=np.float32)
        for planted, look, radius_px, centre in zip(well.embryos, looks, radii_px, well.centres_px, strict=True):
            death_h = np.inf if planted.death_elapsed_h is None else planted.death_elapsed_h
            stage_hpf = well.start_age_hpf + planted.tempo * min(elapsed_h, death_h)
            patch = draw_embryo(look, stage_hpf, radius_px, elapsed_h - death_h if elapsed_h >= death_h else None)
            place = centre + drift_px * elapsed_h / well.span_h + rng.uniform(-1, 1, 2)
            left, top = (place - REACH * radius_px).round().astype(int)
            density[top : top + len(patch), left : left + len(patch)] += patch
        light = lamp * np.exp(-contrast * cv2.GaussianBlur(density, (0, 0), blur_px)) * rng.normal(1, 0.01)
        light += noise * rng.standard_normal(light.shape, dtype=np.float32)
        yield np.clip(light, 0, 4095).astype(np.uint16)


def write_acquifer(folder: Path, well: Well, *, temperature_c: float, position: str = "A001") -> None:
    """One 16-bit TIFF a frame, with the clock, temperature and pixel size in its name."""
    folder.mkdir(parents=True, exist_ok=True)
    pixel_size = round(1e4 * _CHORION_RADIUS_UM / well.radius_px)
    for loop, (elapsed_h, image) in enumerate(zip(well.elapsed_h, draw_well(well), strict=True), start=1):
        name = (
            f"-{position}--PO01--LO{loop:03d}--CO6--SL001--PX{pixel_size}--PW0100--IN0100"
            f"--TM{round(10 * temperature_c):03d}--X014580--Y011262--Z190000"
            f"--T{1_000_000_000 + round(elapsed_h * 3.6e6)}--WE00001.tif"
        )
        tifffile.imwrite(folder / name, image)
