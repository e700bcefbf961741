"""Small simulated recordings that several tests share."""

import numpy as np
import tifffile

from devtempo_models.simulation.well import Planted, Well, draw_well, write_acquifer

SMALL = {"span_h": 16, "interval_min": 30, "radius_px": 48}
REFERENCE = Well([Planted(), Planted(), Planted(), Planted(death_elapsed_h=10)], seed=1, **SMALL)
# Its sheet says 5 hpf at the first frame, so these embryos start two hours behind.
SAMPLE = Well([Planted(0.7), Planted(0.7)], seed=2, start_age_hpf=3, **SMALL)


def write_run(folder, well, temperature_c, sheet=""):
    write_acquifer(folder, well, temperature_c=temperature_c)
    (folder / "experiment.yaml").write_text(sheet)
    return folder


def write_stack(path, tempo=1.0, seed=5, order=slice(None), **tiff_options):
    path.parent.mkdir(exist_ok=True, parents=True)
    frames = np.stack(list(draw_well(Well([Planted(tempo)], seed=seed, **SMALL))))
    tifffile.imwrite(path, frames[order], **tiff_options)
    return path
