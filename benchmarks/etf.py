"""EmbryoTempoFormer on real and simulated embryos: its ladder, a new site, and a planted difference in tempo."""

import json
import time

import cv2
import numpy as np
import pandas as pd

from benchmarks import real_well
from benchmarks.harness import Cli, show
from benchmarks.imaging import Imaging, blur, dirty, gamma, oblique
from devtempo_models.simulation.well import Planted, Well, write_acquifer

PLANTED = {"control": 1.009, "slow": 0.709}
# Turned, with a slanted lamp, dirt and a halo, out of focus and in few grey levels.
OTHER_SITE = Imaging(
    lambda frame, progress, rng: dirty(oblique(blur(frame, 2) + 4 * (blur(frame, 3) - blur(frame, 9)))),
    turn_deg=40,
    camera=lambda frame: frame.astype(np.uint8) // 8 * 8,
)
# It had no part in choosing the default stage.
THIRD_SITE = Imaging(
    lambda frame, progress, rng: gamma(0.6 * frame + 0.4 * np.roll(frame, (9, 12), (0, 1)), 1.5),
    scale=0.6,
    camera=lambda frame: cv2.createCLAHE(6.0, (6, 6)).apply(frame.astype(np.uint8)),
)


def table(cli, *arguments):
    start = time.perf_counter()
    rows = pd.DataFrame(json.loads(next(filter(None, cli(*arguments, "--format", "json").splitlines()))))
    print(f"devtempo {' '.join(map(str, arguments))}: {time.perf_counter() - start:.0f} s")
    show(rows)
    return rows


def write_two_groups(folder, n_wells=5, sd=0.02, **how):
    """One plate, two embryos a well. Each group's tempos have exactly the planted mean."""
    rng, lines = np.random.default_rng(0), ["well,condition,control"]
    for row, (name, mean) in zip("AB", PLANTED.items(), strict=True):
        scatter = rng.normal(0, sd, (n_wells, 2))
        for number, tempos in enumerate(mean + scatter - scatter.mean(), start=1):
            well = Well(list(map(Planted, tempos)), seed=ord(row) * 10 + number, **how)
            write_acquifer(folder, well, temperature_c=28.5, position=f"{row}{number:03d}")
            lines.append(f"{row}{number},{name},{name == 'control'}")
    (folder / "plate_map.csv").write_text("\n".join(lines))
    (folder / "experiment.yaml").write_text("study: two groups\nstart_age_hpf: 2")
    return folder


def etf_on_the_well(_, root):
    cli = Cli(root / "etf-real")
    cli("run", real_well.WELL, "--set", "reference=true", "--set", "start_age_hpf=1.5")
    full = table(cli, "etf", "ladder", "--only", "variants")["version"].iloc[-1]
    table(cli, "compare")
    table(cli, "etf", "clip-length", full)
    table(cli, "etf", "ladder", "--only", "augmentations")


def etf_on_drawn_embryos(_, root):
    cli = Cli(root / "etf-drawn")
    for number in range(1, 6):
        well = Well([Planted()] * 2, seed=number, span_h=24)
        write_acquifer(root / "drawn", well, temperature_c=28.5, position=f"A{number:03d}")
    cli("run", root / "drawn", "--set", "reference=true", "--set", "start_age_hpf=2")
    cli("run", write_two_groups(root / "two-groups"))
    table(cli, "etf", "ladder", "--only", "variants", "--epochs", 12)
    cli("train", "--method", "etf")
    for version in (1, 5, 6):
        cli("promote", version)
        show(cli.frame("SELECT model_version, delta_tempo, delta_low, delta_high, unit, paper_delta FROM comparisons"))


def etf_at_a_new_site(_, root):
    """Five real embryos are the first site. The other three, re-imaged, are the second: two to learn, one to judge."""
    cli = Cli(root / "etf-sites")
    sheet = {"interval_min": 12, "reference": True}
    first = real_well.write_retimed(root / "first-site", (1, 2, 3, 5, 6), **sheet)
    second = real_well.write_retimed(root / "second-site", (4, 7, 10), imaging=OTHER_SITE, reference_set="new", **sheet)
    cli("run", first, second)
    cli("train", "--method", "etf", "--reference-set", "default")
    for stage in ("full_trainable", "temporal_last1", "frame_tail1", "head_only"):
        table(cli, "etf", "fine-tune", 3, "--reference-set", "new", "--stage", stage)
    at_a_third_site(cli, root)


def at_a_third_site(cli, root):
    """Each of the three embryos is judged in turn: the one whose name sorts into the middle."""
    frames = real_well.retimed_frames(interval_min=12)
    for number, embryos in enumerate([(4, 7, 10), (7, 10, 4), (10, 4, 7)]):
        stacks = zip(("a", "b", "c"), (real_well.copy_of(own, frames, THIRD_SITE) for own in embryos), strict=True)
        sheet = {"reference": True, "reference_set": f"third{number}", "start_age_hpf": real_well.START_AGE_HPF}
        cli("run", real_well.write_stacks(root / f"third{number}", stacks, frame_interval_min=12, **sheet))
        table(cli, "etf", "fine-tune", 3, "--reference-set", f"third{number}")
