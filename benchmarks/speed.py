"""The figures of docs/speed.md, each beside a baseline from the same run: python -m benchmarks.speed [PART ...]"""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import tifffile

from benchmarks import real_well
from benchmarks.commands import commands
from benchmarks.facility import facility
from benchmarks.harness import REAL_DATA, Cli, measured, report, seconds
from benchmarks.plain_etf import lively, window_by_window
from benchmarks.training import folding_steps, twin_steps
from devtempo_assets.storage.experiments import slug
from devtempo_models.formats.pictures import open_pictures
from devtempo_models.formats.recording import Frame
from devtempo_models.simulation.well import Planted, Well, draw_well
from devtempo_models.staging.etf.network import Network
from devtempo_models.staging.etf.predictor import Predictor
from devtempo_models.staging.etf.recipe import PRESETS

RESNET = """
import time, timm, torch
network = timm.create_model("resnet50", num_classes=0).eval().to(memory_format=torch.channels_last)
batch = torch.rand(16, 3, 224, 224).to(memory_format=torch.channels_last)
with torch.inference_mode():
    network(batch)
    start = time.perf_counter()
    for _ in range(10):
        network(batch)
print((time.perf_counter() - start) / 160)
"""


def three_wells(source, folder):
    """The real well under three names: 720 frames and 7,200 crops."""
    folder.mkdir()
    for path in source.iterdir():
        for well in ("A001", "A002", "A003"):
            (folder / path.name.replace("B003", well)).symlink_to(path)
    return folder


def as_16_bit_tiff(folder):
    """With noise in the bits that JPEG lacks, as a camera's frames have."""
    folder.mkdir()
    noise = np.random.default_rng(0).integers(16, size=(2048, 2048), dtype=np.uint16)
    for number, path in enumerate(sorted(real_well.WELL.iterdir())):
        frame = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE).astype(np.uint16) * 16 + np.roll(noise, number, 0)
        tifffile.imwrite(folder / path.with_suffix(".tif").name, frame)
    return folder


def decode_all(folder):
    frames = [Frame(path) for path in folder.iterdir()]
    with open_pictures(frames) as read, ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda frame: read(frame).shape, frames))


def resnet_s(n_crops):
    return n_crops * float(subprocess.check_output([sys.executable, "-c", RESNET]))


def images(root, python_s):
    """The baseline is timed just before and after each run, since a shared machine's speed drifts."""
    if not REAL_DATA.is_dir():
        return print("This needs the real data.")
    cli, resnet = Cli(root / "home"), "ResNet-50 on its crops"
    taken_s = seconds(cli, "run", real_well.WELL, "--set", "reference=true", "--set", "start_age_hpf=1.5")
    report("the real well, with training", taken_s, resnet, resnet_s(2400))
    for kind, source in {"JPEG": real_well.WELL, "16-bit TIFF": as_16_bit_tiff(root / "source")}.items():
        wells, before_s = three_wells(source, root / kind), resnet_s(7200)
        taken_s, peak_gb = measured(cli, "run", wells, "--set", f"study={kind}")
        baseline_s = (before_s + resnet_s(7200)) / 2
        report(f"three real wells as {kind}", taken_s, resnet, baseline_s)
        report("  decoding alone", seconds(decode_all, wells), resnet, baseline_s)
        stored = sum(path.stat().st_size for path in cli.home.glob(f"tables/*/{slug(kind)}/*"))
        print(f"  {peak_gb:.2f} GB at most; tables are {stored / (720 * 2048**2 * 2):.1%} of the raw 16-bit size")


def scaling(root, python_s):
    """Ten times as much of each. Wells hold four simulated embryos."""

    def write_runs(name, n_runs=1, n_wells=1, n_frames=60):
        well = Well([Planted()] * 4, seed=3, interval_min=1200 / n_frames, radius_px=48)
        tifffile.imwrite(source := root / f"{name}.tif", np.stack(list(draw_well(well))[:n_frames]))
        for run, number in np.ndindex(n_runs, n_wells):
            (folder := root / name / f"run{run}").mkdir(parents=True, exist_ok=True)
            (folder / f"well{number}x.tif").symlink_to(source)
            (folder / "experiment.yaml").write_text(f"frame_interval_min: {well.interval_min}")
        return sorted((root / name).iterdir())

    Cli(root / "home")("run", *write_runs("reference"), "--set", "reference=true", "--set", "start_age_hpf=2")
    for name, count in {"n_frames": 400, "n_wells": 5, "n_runs": 1}.items():
        small, large = (
            measured(
                Cli(shutil.copytree(root / "home", root / f"home-{name}{n}")),
                "run",
                *write_runs(f"{name}{n}", **{name: n}),
            )
            for n in (count, 10 * count)
        )
        report(f"{name} = {10 * count}", large[0], f"{name} = {count}", small[0])
        print(f"  {large[1]:.2f} GB at most, against {small[1]:.2f}")


def etf_inference():
    """Every clip of a stack, against the published procedure's 22 windows. Both begin from prepared frames."""
    recipe = PRESETS["paper"].model_copy(update={"clip_interval_min": 15})
    network = lively(Network(recipe))
    weights = {name: value.clone() for name, value in network.state_dict().items()}
    frames = np.stack([own[:384, :384] >> 4 for own in draw_well(Well([Planted()], interval_min=6, radius_px=115))])
    frames, predictor, found = frames[:192].astype(np.uint8), Predictor(recipe, network), []
    clips = predictor.clip.rows(np.arange(192) / 4)
    plain_s = seconds(lambda: found.append(window_by_window(weights, frames, range(0, 169, 8))))
    taken_s = seconds(lambda: found.append(predictor.ages_hpf(predictor.tokens(frames), clips)[::8]))
    report("ETF, 192 frames of 384 px", taken_s, "window by window", plain_s)
    print(
        f"  they differ by at most {np.abs(found[0] - found[1]).max():.1e} h, over ages {np.ptp(found[0]):.1f} h apart"
    )


def networks(root, python_s):
    etf_inference()
    twin_steps()
    folding_steps()


if __name__ == "__main__":
    for part in (images, networks, scaling, facility, commands):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{part.__name__}", flush=True)
            python_s = min(seconds(subprocess.check_call, [sys.executable, "-c", "import duckdb"]) for _ in range(3))
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch), python_s)
