"""One recording in every layout, and a full plate under the sensor: python -m benchmarks.ingestion"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks import real_well
from benchmarks.harness import Cli, report, seconds
from benchmarks.layouts import LAYOUTS, write_layout
from devtempo_assets.settings import Home
from devtempo_assets.sheets.facility import read_settings
from devtempo_assets.storage.home import open_home
from devtempo_assets.watch.tick import look
from devtempo_models.simulation.well import Planted, Well, write_acquifer

N_WELLS, N_FRAMES = 96, 720


def compare_layouts(root):
    """Every second frame of the real well at half size, staged by a model of the well itself."""
    cli = Cli(root / "home")
    cli("run", real_well.WELL, "--set", "reference=true", "--set", "start_age_hpf=1.5")
    paths = sorted(real_well.WELL.iterdir())[::2]
    frames = np.stack([cv2.imread(str(path), cv2.IMREAD_REDUCED_GRAYSCALE_2) for path in paths])
    first = None
    for layout in LAYOUTS:
        folder = write_layout(layout, root / layout, {"B03": frames}, 12)
        taken_s = seconds(cli, "run", folder)
        found = cli.frame(
            "SELECT tempo, death_elapsed_h IS NOT NULL AS dead, x0, y0 FROM tempo_slopes "
            "JOIN embryos USING (embryo_id) JOIN segments USING (embryo_id) "
            f"WHERE frame = 0 AND embryos.experiment = '{layout.replace('_', '-')}'"
        )
        first = found if first is None else first
        distances = np.hypot(*(found[axis].to_numpy() - first[axis].to_numpy()[:, None] for axis in ("x0", "y0")))
        same = found.iloc[distances.argmin(axis=1)].reset_index(drop=True)
        alike = len(found) == len(first) and (same["dead"] == first["dead"]).all()
        alike &= (same["tempo"].isna() == first["tempo"].isna()).all()
        error = (same["tempo"] / first["tempo"] - 1).abs()
        print(
            f"{layout:<24}{len(found)} embryos, alike: {alike}; tempo off by {error.mean():.2%}, "
            f"at most {error.max():.2%}; {taken_s:.1f} s",
            flush=True,
        )


def full_plate(folder):
    """69,120 names for one small image."""
    write_acquifer(folder.parent.parent / "one", Well([Planted()], span_h=0.1), temperature_c=28)
    (image,) = (folder.parent.parent / "one").iterdir()
    folder.mkdir(parents=True)
    for well, loop in np.ndindex(N_WELLS, N_FRAMES):
        position = f"{'ABCDEFGH'[well // 12]}{well % 12 + 1:03d}"
        (folder / f"-{position}--PO01--LO{loop + 1:03d}--CO6--SL001--TM280--T{120_000 * loop}.tif").symlink_to(image)
    return folder


def time_a_full_plate(root):
    folder = full_plate(root / "share" / "plate")
    home = open_home(Home(root / "facility"), create=True)
    home.settings.write_text(f"watch: {folder.parent}")
    code = f"import os; [entry.stat() for entry in os.scandir({str(folder)!r})]"
    baseline = "Python listing their sizes", seconds(subprocess.check_call, [sys.executable, "-c", code])
    report("a sensor tick on 69,120 files", seconds(look, home, read_settings(home), time.time()), *baseline)
    report("inspect on them", seconds(Cli(home.root), "inspect", folder), *baseline)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_a_full_plate(Path(scratch))
        compare_layouts(Path(scratch))
