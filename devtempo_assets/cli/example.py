"""`example`: a simulated plate, as a microscope would leave it."""

from pathlib import Path

import cv2
import numpy as np
import tifffile

from devtempo_assets.cli.output import progress_bar, say
from devtempo_models.errors import InputError
from devtempo_models.simulation.well import Planted, Well, write_acquifer

DOSES_UM = (0, 1, 3, 10, 30)
PLANTED_EC50_UM, PLANTED_PLATEAU = 5.0, 0.6
_CLUTCH_PACES = {"A": 0.98, "B": 1.0, "C": 1.02}
# An air bubble settles over one embryo: its well, its index in that well, and the time in hours.
_BUBBLE_WELL, _BUBBLE_EMBRYO_INDEX, _BUBBLE_FROM_H = "B002", 2, 8.0


def planted_plate() -> dict[str, Well]:
    """A row for each clutch, and a column for each dose."""
    rng, wells = np.random.default_rng(0), dict[str, Well]()
    for row, pace in _CLUTCH_PACES.items():
        for column, dose_um in enumerate(DOSES_UM, start=1):
            tempo = pace * (1 - (1 - PLANTED_PLATEAU) * dose_um**2 / (dose_um**2 + PLANTED_EC50_UM**2))
            embryos = [Planted(tempo * own) for own in rng.normal(1, 0.015, 3)]
            if column == len(DOSES_UM):
                embryos[0] = Planted(embryos[0].tempo, death_elapsed_h=rng.uniform(9, 15))
            wells[f"{row}{column:03d}"] = Well(embryos, len(wells), span_h=16, interval_min=40, radius_px=56)
    return wells


def _draw_bubble(directory: Path, position: str, well: Well) -> None:
    """Overwrite the frames of `position` from `_BUBBLE_FROM_H` on with a dark rim around a defocused interior."""
    paths = sorted(directory.glob(f"-{position}--*.tif"))
    centre_x, centre_y = well.centres_px[_BUBBLE_EMBRYO_INDEX] + 0.2 * well.radius_px
    for path, elapsed_h in zip(paths, well.elapsed_h, strict=True):
        if elapsed_h >= _BUBBLE_FROM_H:
            image = tifffile.imread(path).astype(np.float32)
            y, x = np.indices(image.shape)
            radius = np.hypot(x - centre_x, y - centre_y) / (0.5 * well.radius_px)
            image = np.where(radius < 1, cv2.GaussianBlur(image, (0, 0), 6), image)
            tifffile.imwrite(path, (image * (1 - 0.6 * np.exp(-(((radius - 1) / 0.1) ** 2)))).astype(np.uint16))


def write_example(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise InputError("this folder is not empty. Name a new one.", folder)
    with progress_bar("simulating wells", len(wells := planted_plate())) as advance:
        for position, well in wells.items():
            write_acquifer(folder, well, temperature_c=28.5, position=position)
            advance(1)
    _draw_bubble(folder, _BUBBLE_WELL, wells[_BUBBLE_WELL])
    say(
        f"Wrote a simulated plate to {folder}. Rows A to C are three clutches, 2 h old at the first frame. "
        f"Columns 1 to 5 had {', '.join(map(str, DOSES_UM))} µM of a drug with an EC50 of {PLANTED_EC50_UM:g} µM."
    )
