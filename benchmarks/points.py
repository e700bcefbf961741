"""Point clouds, through the command line: python -m benchmarks.points [PART ...]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.etf import table
from benchmarks.harness import Cli, show
from benchmarks.nuclei import LOSSES, SHEETS, birth_error, real_embryos, write_run
from devtempo_models.clouds.counting import counting_error
from devtempo_models.simulation.epiboly import START_AGE_HPF, Epiboly

FISH = {"frame_interval_min": 1, "start_age_hpf": START_AGE_HPF}
FOLDING = ("--method", "foldingnet", "--folds", 2, "--embryos", 4, "--repeats", 1)


def write_fish(root):
    return write_run(root / "fish", {f"fish{seed}": Epiboly(seed).recording() for seed in range(4)}, **FISH)


def three_runs(cli, root):
    folders = [write_run(root / k, {e.name: e.clouds for e in real_embryos(k)}, **own) for k, own in SHEETS.items()]
    cli("run", *folders, fish := write_fish(root), code=None)
    return [*folders, fish]


def warps(root):
    cli = Cli(root / "home")
    for folder in three_runs(cli, root):
        table(cli, "points", "validate", folder, "--repeats", 1)


def warps_modified(root, loss="modified"):
    """Orientation plays no part in its default pose, so the hardest stands for all."""
    cli = Cli(root / "home")
    for folder in three_runs(cli, root):
        table(cli, "points", "validate", folder, *FOLDING, "--pose", "any", "--set", f"loss={loss}")


def warps_chamfer(root):
    warps_modified(root, "chamfer")


def warps_as_registered(root):
    """The paper's way with poses, at the default's size."""
    cli = Cli(root / "home")
    cli("run", fish := write_fish(root), code=None)
    for pose, tests in {"given": ("jitter", "rotation", "any"), "centred": ("centring",)}.items():
        how = ("--set", f"pose={pose}", "--set", "rotation_deg=20", *(f"--pose={own}" for own in tests))
        table(cli, "points", "validate", fish, *FOLDING, *how)


def individuals(root, method="shape", every=(3, 1)):
    """Some embryos in turn are the whole reference, for copies of all the others."""
    for (kind, sheet), step in zip(SHEETS.items(), every, strict=True):
        embryos, rows = real_embryos(kind), []
        for seed, reference in enumerate(embryos[::step]):
            cli, others = Cli(root / f"{kind}-{seed}"), [own for own in embryos if own is not reference]
            pairs = {f"{own.name}-{loss}": (own, loss) for own in others for loss in LOSSES}
            copies = {name: own.copy([seed, n], loss) for n, (name, (own, loss)) in enumerate(pairs.items())}
            cli("run", write_run(cli.home / "ref", {"only": reference.clouds}, reference=True, **sheet))
            if method != "shape":
                cli("train", "--method", method, "--promote")
            cli("run", write_run(cli.home / "copies", copies, **sheet))
            aligned = cli.frame("FROM alignments JOIN embryos USING (embryo_id) ORDER BY frame")
            for name, (own, loss) in pairs.items():
                found, shared = aligned[aligned["field"] == name], own.births.index.intersection(reference.births.index)
                counts = (np.log(list(map(len, clouds))) for clouds in (copies[name], reference.clouds))
                counting = counting_error(*counts, own.births[shared].to_numpy(), reference.births[shared].to_numpy())
                error = birth_error(found, own, reference) if len(found) else np.nan
                rows.append({"loss": loss, method: error, "counting": counting, "withheld": found.empty})
        print(f"{kind}: error in frames at the births of named cells, over {len(rows) // len(LOSSES)} pairs")
        show(pd.DataFrame(rows).groupby("loss", sort=False).agg(["mean", "max"]))


def individuals_folding(root):
    individuals(root, "foldingnet", (7, 3))


def tempos(root):
    """Half of the worms are the reference for re-timed copies of the others, and the other way round."""
    embryos, sheet, rows = real_embryos("worm-nuclei"), SHEETS["worm-nuclei"], []
    for half in (0, 1):
        cli, others = Cli(root / f"half{half}"), embryos[1 - half :: 2]
        plans = [(own, loss, f) for own in others for loss in ("none", "flickering") for f in (0.6, 0.8, 1, 1.25, 2)]
        copies = {f"copy{n}x": own.copy(n, loss, factor) for n, (own, loss, factor) in enumerate(plans)}
        reference = write_run(cli.home / "ref", {e.name: e.clouds for e in embryos[half::2]}, reference=True, **sheet)
        cli("run", reference, write_run(cli.home / "copies", copies, **sheet))
        found = cli.frame("FROM tempo_slopes JOIN embryos USING (embryo_id)").set_index("field").loc[list(copies)]
        rows.append(found.assign(**dict(zip(("own", "loss", "factor"), zip(*plans, strict=True), strict=True))))
    found = pd.concat(rows, ignore_index=True).assign(own=lambda rows: [own.name for own in rows["own"]])
    whole = found.query("loss == 'none' and factor == 1").set_index("own")["tempo"]
    planted = found["factor"] * found["own"].map(whole)
    found = found.assign(
        paired_percent=100 * (found["tempo"] / planted - 1).abs(),
        unpaired_percent=100 * (found["tempo"] / found["factor"] - 1).abs(),
        covers=planted.between(found["tempo_low"], found["tempo_high"]),
    )
    show(found.groupby(["loss", "factor"])[["paired_percent", "unpaired_percent", "covers"]].agg(["mean", "max"]))
    print(f"{found['tempo'].isna().sum()} of {len(found)} were withheld.")


def speed(root):
    """The baseline is pandas merely reading the same points from CSV."""
    cli, fish = Cli(root / "home"), write_fish(root)
    (sample := root / "sample").mkdir()
    write_run(sample, {}, **FISH)
    pd.read_parquet(fish / "fish0.parquet").to_csv(sample / "fish.csv", index=False, float_format="%.2f")
    start = time.perf_counter()
    pd.read_csv(sample / "fish.csv")
    baseline_s = time.perf_counter() - start
    for label, (n_embryos, *arguments) in {
        "four simulated zebrafish as the reference": (4, "run", fish, "--set", "reference=true"),
        "one more, from CSV": (1, "run", sample),
        "training foldingnet on the four": (4, "train", "--method", "foldingnet"),
        "export of one": (1, "points", "export", sample, "--out", root / "clouds"),
    }.items():
        start = time.perf_counter()
        cli(*arguments)
        taken_s = time.perf_counter() - start
        print(
            f"{label:<44}{taken_s:7.1f} s {taken_s / baseline_s / n_embryos:6.1f} x reading ({baseline_s:.2f} s each)"
        )


PARTS = (warps, individuals, tempos, warps_modified, warps_chamfer, warps_as_registered, individuals_folding, speed)

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{part.__name__}", flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
