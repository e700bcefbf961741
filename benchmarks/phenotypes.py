"""Group phenotypes: false alarms in simulated trials, and planted defects and slowness."""

from functools import partial

import cv2
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from benchmarks import real_well
from benchmarks.analyses import turned
from benchmarks.harness import Cli, show
from benchmarks.imaging import SEEN, Imaging
from benchmarks.statistics import embryos as build_embryos
from benchmarks.statistics import own_clutches, reuse_well_names, split_clutches
from devtempo_models.analysis.batches import Course
from devtempo_models.analysis.effects import Design
from devtempo_models.analysis.permutation import PAPER_SHARE, relabellings
from devtempo_models.analysis.permutation_layout import choose_layout
from devtempo_models.analysis.phenotypes import ALPHA, compare_groups, side_by_side
from devtempo_models.analysis.profiles import Anchors
from devtempo_models.simulation.well import Planted, Well, write_acquifer

_AGE_HPF = np.linspace(0, 26, 105)
_CALLS = """
    SELECT condition, finding, p_value, excess_dissimilarity, p_same_time, lag_h, paper_abnormal
    FROM phenotype_calls WHERE study = '{}' ORDER BY 1
"""


def _look(stage_hpf):
    return 5 * np.exp(-0.5 * ((stage_hpf[:, None] - np.linspace(0, 26, 20)) / 1.5) ** 2)


ANCHORS = Anchors(_AGE_HPF, _look(_AGE_HPF)[:, None], np.full((len(_AGE_HPF), 1), ""))


def simulated_course(name, rng, tempo=1.0, defect=0.0, interval_h=0.5, noise=0.6, offset=0.0):
    """Embeddings, not pictures: a shared path, with an embryo's own tempo, lasting quirks, drift, noise and death."""
    time_h = np.arange(2, 22 if rng.random() > 0.1 else rng.uniform(8, 22), interval_h)
    stage_hpf = 2 + tempo * rng.normal(1, 0.04) * (time_h - 2)
    draws = rng.normal(size=(3, len(time_h), 20))
    own = noise * rng.lognormal(0, 0.3) * (draws[0, 0] + 3 * gaussian_filter1d(draws[1], 3, axis=0) + 0.5 * draws[2])
    embeddings = _look(stage_hpf) + own + offset + defect * (stage_hpf[:, None] > 10) * np.cos(np.arange(20) * 2.5)
    return Course(
        name, time_h, embeddings, _AGE_HPF[ANCHORS.matched_rows(ANCHORS.profiles(embeddings, name)[0], time_h)]
    )


def simulated_trials(n_trials, size=10, n_relabellings=399, both=(), **treatment):
    """The share that each rule calls abnormal. Every trial has new embryos, each in a well of its own."""
    is_treated, calls = np.arange(2 * size) < size, []
    for seed in range(n_trials):
        rng = np.random.default_rng([size, seed])
        courses = [simulated_course("e", rng, **dict(both) | (treatment if treated else {})) for treated in is_treated]
        labels = relabellings(is_treated, stratum := np.zeros(2 * size, dtype=int), n_relabellings, rng)
        found = compare_groups(side_by_side(courses, is_treated, np.arange(2 * size), ANCHORS), labels, stratum)
        calls.append((found.p_value <= ALPHA, found.p_same_time <= ALPHA, found.paper_share_significant > PAPER_SHARE))
    return dict(zip(("matched stage", "same time", "paper's rule"), np.mean(calls, axis=0), strict=True))


# Each design's embryos, and the level at which appearance varies with no treatment.
CLUSTERED_DESIGNS = {
    "1 clutch of 10 on each side": (own_clutches(1, 10), "clutch"),
    "3 clutches of 5 on each side": (own_clutches(3, 5), "clutch"),
    "4 clutches of 5 against 3": (build_embryos([(clutch > 4, 1, clutch, 5) for clutch in range(1, 8)]), "clutch"),
    "4 clutches of 5 on each side": (own_clutches(4, 5), "clutch"),
    "6 clutches of 4 on each side": (own_clutches(6, 4), "clutch"),
    "4 runs, each with a clutch of 5 for each side": (
        build_embryos([(clutch % 2 == 0, clutch // 2, clutch + 1, 5) for clutch in range(8)]),
        "clutch",
    ),
    "3 clutches split, 4 of each a side": (split_clutches(3, 4), "clutch"),
    "3 wells of 5 on each side": (reuse_well_names(3, 5), "well"),
    "5 wells of 4 on each side": (reuse_well_names(5, 4), "well"),
}


def simulate_clustered_calls(design_name, trial_count, defect=0.0, cluster_sd=0.4, labelling_count=399):
    """Return the fractions of trials called malformed and slower or faster, or None if the design allows no test.

    Each cluster has its own tempo (SD 0.04) and its own offset of the embeddings (`cluster_sd`; an embryo's is 0.6).
    """
    rows, level = CLUSTERED_DESIGNS[design_name]
    layout, design, calls = choose_layout(rows), Design.of(rows), []
    if not layout.can_be_significant:
        return None
    cluster, labels = getattr(design, level), layout.labellings(labelling_count)
    well = design.well if layout.unit == "embryo" else np.arange(len(rows))
    for seed in range(trial_count):
        rng = np.random.default_rng(seed)
        offsets, tempos = rng.normal(0, cluster_sd, (len(rows), 20)), rng.normal(1, 0.04, len(rows))
        courses = [
            simulated_course("e", rng, tempos[index], defect * is_treated, offset=offsets[index])
            for index, is_treated in zip(cluster, design.is_treated, strict=True)
        ]
        groups = side_by_side(courses, design.is_treated, well, ANCHORS)
        finding = compare_groups(groups, labels, layout.stratum, design)
        calls.append((finding.p_value <= ALPHA, finding.p_lag <= ALPHA))
    return dict(zip(("malformed", "lag"), np.mean(calls, axis=0), strict=True))


def false_alarms(*_):
    rates = {
        (name, defect): simulate_clustered_calls(name, trial_count, defect) or {}
        for name in CLUSTERED_DESIGNS
        for defect, trial_count in ((0, 400), (2, 100))
    }
    show(pd.DataFrame(rates).T)
    kinds = {"control": (1000, {}), "0.7x": (200, {"tempo": 0.7}), "1.2x": (200, {"tempo": 1.2})}
    kinds |= {f"defect of {size}": (200, {"defect": size}) for size in (1, 2)}
    show(pd.DataFrame({name: simulated_trials(n, **how) for name, (n, how) in kinds.items()}).T)


def squashed(frame, progress, rng, amount):
    """From a quarter of the way on, the embryo grows longer and narrower inside a chorion that stays round."""
    middle = (len(frame) - 1) / 2
    down, across = (np.indices(frame.shape, dtype=np.float32) - middle) / (real_well.CHORION_PX / 2)
    share = np.float32(amount * np.clip(6 * progress - 1.5, 0, 1)) * np.clip(
        (0.95 - np.hypot(across, down)) / 0.3, 0, 1
    )
    places = (own * (real_well.CHORION_PX / 2) + middle for own in (across * (1 + share), down * (1 - share)))
    return turned(cv2.remap(frame, *places, cv2.INTER_CUBIC), progress, rng)


def planted_phenotypes(_, root):
    cli, rng = Cli(root / "phenotypes"), np.random.default_rng(0)
    # Drawn embryos, ten to a well. Each well has a lamp, focus and noise of its own.
    wells = {
        "reference": {},
        "control": {},
        "stunted": {"stunting": 0.5},
        "slow": {"tempo": 0.7},
        "fast": {"tempo": 1.15},
    }
    wells |= {f"untreated {number}": {} for number in range(1, 13)}
    places = {}
    for seed, (name, how) in enumerate(wells.items()):
        embryos = [Planted(how.get("tempo", 1) * rng.normal(1, 0.02), None, how.get("stunting", 0)) for _ in range(10)]
        places[place := f"{'AB'[seed // 12]}{seed % 12 + 1:03d}"] = name
        write_acquifer(root / "drawn", Well(embryos, seed, interval_min=30), temperature_c=28, position=place)
    rows = [(place, name, name == "control", name == "reference") for place, name in places.items()]
    pd.DataFrame(rows, columns=["well", "condition", "control", "reference"]).to_csv(
        root / "drawn" / "plate_map.csv", index=False
    )
    cli("run", root / "drawn", "--set", "start_age_hpf=2", "--set", "study=drawn", "--set", "reference_set=drawn")
    show(cli.frame(_CALLS.format("drawn")))
    show(cli.frame("FROM phenotype_detection WHERE condition = 'stunted'").iloc[:, -5:])
    show(cli.frame("SELECT count(*) AS drawn_embryos, sum(abnormal::INT) AS flagged FROM embryos"))

    # Four real embryos are the reference. Each group is ten copies of the other four, so they are not independent.
    groups = {
        "control": (1.0, turned),
        "same": (1.0, turned),
        "slow": (0.7, turned),
        "fast": (1.3, turned),
        "squashed 20%": (1.0, partial(squashed, amount=0.2)),
        "squashed 10%": (1.0, partial(squashed, amount=0.1)),
        "slow and squashed 20%": (0.7, partial(squashed, amount=0.2)),
    }
    imagings = {name: (factor, Imaging(change)) for name, (factor, change) in groups.items()}
    imagings |= {kind: (1.0, SEEN[kind]) for kind in ("gamma 1.7", "uneven light", "blur, 2 px")}
    stacks, rows = {}, []
    for number, (name, (factor, imaging)) in enumerate(imagings.items()):
        for copy in range(10):
            frames = real_well.retimed_frames(factor * rng.normal(1, 0.02), interval_min=30)
            stacks[field := f"group{number}copy{copy}"] = real_well.copy_of(
                (2, 4, 6, 10)[copy % 4], frames, imaging, copy
            )
            rows.append((field, name, name == "control"))
    folder = real_well.write_stacks(root / "copies", stacks.items(), frame_interval_min=30, study="real")
    pd.DataFrame(rows, columns=["field", "condition", "control"]).to_csv(folder / "plate_map.csv", index=False)
    cli("run", real_well.write_retimed(root / "four", (1, 3, 5, 7), interval_min=12, reference=True), folder)
    show(cli.frame(_CALLS.format("real")))
