"""Abnormal embryos, ordering and epochs, on the real well and on copies of its embryos."""

from itertools import combinations

import cv2
import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr, wilcoxon

from benchmarks import real_well
from benchmarks.harness import Cli, show
from benchmarks.imaging import Imaging
from benchmarks.real_well import N_FRAMES, SOURCE_INTERVAL_H, START_AGE_HPF, SURVIVORS
from benchmarks.trials import HALVES, Trial, results, run_trials

UNKNOWN = "axolotl"


def turned(frame, progress, rng):
    turn = cv2.getRotationMatrix2D(((len(frame) - 1) / 2,) * 2, rng.uniform(0, 360), 1)
    return cv2.warpAffine(frame, turn, frame.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def flagged(cli):
    """By the published number of each embryo of the well."""
    matches = real_well.match_boxes(cli.frame("FROM segments WHERE experiment = 'zebrafish-well'"))
    calls = cli.frame("FROM abnormalities").merge(matches[["embryo_id", "embryo"]].drop_duplicates())
    return calls.set_index("embryo").sort_index()


def abnormal_embryos(cli, root):
    """The well as its own reference, and then staged by a model of four survivors' copies."""
    own = Cli(root / "own-reference")
    own("run", real_well.WELL, "--set", "reference=true", "--set", f"start_age_hpf={START_AGE_HPF}")
    columns = [
        "abnormal",
        "first_deviation_elapsed_h",
        "similarity_peak",
        "similarity_limit",
        "stage_peak",
        "stage_limit",
    ]
    show(flagged(own)[columns])
    normal = "JOIN embryos USING (experiment, embryo_id) WHERE NOT abnormal"
    show(own.frame(f"SELECT avg((arrow > 0)::INT) AS points_forward FROM similarities {normal}"))
    show(own.frame("SELECT growth_rate, growth_low, growth_high, mean_tempo FROM growth_rates"))
    show(own.frame("SELECT epoch, start_elapsed_h, end_elapsed_h, agreement FROM epoch_consensus"))
    for half in HALVES:
        cli("run", real_well.WELL, "--set", f"reference_set={half}")
        show(flagged(cli)[columns])
    cli("remove", real_well.WELL)


def diffusion_map(pictures):
    """The first coordinate, with each picture's bandwidth set by its tenth neighbour."""
    pixels = np.stack([cv2.resize(own, (64, 64), interpolation=cv2.INTER_AREA).ravel() for own in pictures])
    distances = squareform(pdist(pixels))
    reach = np.sort(distances, axis=1)[:, 10]
    kernel = np.exp(-(distances**2) / reach / reach[:, None])
    root = np.sqrt(kernel.sum(axis=1))
    return np.linalg.eigh(kernel / root / root[:, None])[1][:, -2] / root


def ordering(cli, root):
    frames = np.random.default_rng(0).permutation(N_FRAMES)
    trial = Trial("shuffled", frames, 6, imaging=Imaging(turned))
    run_trials(cli, folder := root / "shuffled", [trial])
    by_model = results(cli, folder, "orderings")
    cli("run", folder, "--set", f"species={UNKNOWN}", code=1)
    unaided, rows, errors = results(cli, folder, "orderings"), {}, []
    for embryo in SURVIVORS:
        own, alone = (found[found["field"].str.endswith(f"x{embryo:02d}")] for found in (by_model, unaided))
        pixels = diffusion_map(real_well.copy_of(embryo, frames, trial.imaging, seed=1))
        rows[embryo] = {
            "n_ordered": len(own),
            "with a reference": spearmanr(own["position"], frames[own["frame"]]).statistic,
            "greedy chain": abs(spearmanr(own["paper_position"], frames[own["frame"]]).statistic),
            "no reference": abs(spearmanr(alone["position"], frames[alone["frame"]]).statistic),
            "diffusion map": abs(by_pixels := spearmanr(pixels, frames).statistic),
        }
        errors.append(
            np.abs([own["position"], (np.sign(by_pixels) * pixels).argsort().argsort()] - frames).mean(axis=1)
        )
    show(pd.DataFrame(rows).T.agg(["mean", "min"]))
    print(f"Places out, ours and the map's: {np.mean(errors, axis=0)}; p {wilcoxon(*np.transpose(errors)).pvalue:.3f}")
    cli("remove", folder)


def boundaries(cli):
    """By field: the first frame of each epoch but the first."""
    rows = cli.frame("FROM epochs JOIN embryos USING (embryo_id) ORDER BY epoch")
    return {field: own["first_frame"].to_numpy()[1:] for field, own in rows.groupby("field")}


def apart(first, second):
    """The mean distance from a boundary of either list to the nearest of the other."""
    distances = np.abs(np.subtract.outer(first, second))
    return (distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2


def planted_steps(rng):
    """Source frames that hold each of a few stages for a while, and where each but the first begins."""
    held = np.sort(rng.choice(np.arange(5, 235, 25), rng.integers(3, 8), replace=False))
    lengths = rng.integers(8, 36, len(held))
    return np.repeat(held, lengths), np.cumsum(lengths)[:-1]


def epochs(_, root):
    """As a species that devtempo has no reference for."""
    rng, clock = np.random.default_rng(0), np.linspace(0, 1, 160)
    wave = 0.12 * np.sin(2 * np.pi * clock)
    warps = {"late": clock**1.6, "early": clock**0.6, "middle": clock - wave, "ends": clock + wave}
    sources = {name: (own * (N_FRAMES - 1)).round().astype(int) for name, own in warps.items()}
    stacks = {f"whole{e}": real_well.copy_of(e, np.arange(N_FRAMES)) for e in SURVIVORS}
    stacks |= {f"{name}{e}": real_well.copy_of(e, own) for name, own in sources.items() for e in SURVIVORS}
    planted = {}
    for embryo in SURVIVORS:
        for kind, imaging in {"steady": real_well.UNCHANGED, "turning": Imaging(turned)}.items():
            frames, planted[f"{kind}{embryo}"] = planted_steps(rng)
            stacks[f"{kind}{embryo}"] = real_well.copy_of(embryo, frames, imaging)
    cli = Cli(root / "no-reference")
    cli("run", real_well.write_stacks(root / "epochs", stacks.items(), frame_interval_min=6, species=UNKNOWN), code=1)
    found = boundaries(cli)
    right = [len(found[name]) == len(own) and np.abs(found[name] - own).max() <= 3 for name, own in planted.items()]
    print(f"Recordings with just the planted boundaries, each within 3 frames: {sum(right)} of {len(right)}")
    rows = []
    for name, source in sources.items():
        for embryo in SURVIVORS:
            own, whole = found[f"{name}{embryo}"], found[f"whole{embryo}"]
            even, even_whole = (np.linspace(0, n, len(b) + 2).astype(int)[1:-1] for n, b in ((160, own), (240, whole)))
            rows.append({"warp": name, "ours_h": apart(source[own], whole), "even_h": apart(source[even], even_whole)})
    show(SOURCE_INTERVAL_H * pd.concat([rows := pd.DataFrame(rows), rows.assign(warp="all")]).groupby("warp").mean())
    wholes = [found[f"whole{embryo}"] for embryo in SURVIVORS]
    chance = [rng.integers(N_FRAMES, size=len(own)) for own in 20 * wholes]
    for label, lists in (("between embryos", wholes), ("by chance", chance)):
        print(f"{label}: {SOURCE_INTERVAL_H * np.mean([apart(*pair) for pair in combinations(lists, 2)]):.2f} h")
    print(f"Epochs of each embryo: {[len(own) + 1 for own in wholes]}")
