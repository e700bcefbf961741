"""The staging methods side by side, on real embryos that none of them has seen."""

import pandas as pd

from benchmarks import real_well
from benchmarks.harness import Cli, show
from benchmarks.real_well import SOURCE_INTERVAL_H, START_AGE_HPF, SURVIVORS

# Each pair is staged by models of the other six survivors.
UNSEEN = ((1, 6), (4, 10))
FACTORS = (1.0, 0.6, 0.8, 1.25, 1.5)
TRAININGS = {
    "atlas": None,
    "twin": ("--method", "twin"),
    "untrained ResNet-50": ("--method", "twin", "--preset", "untrained"),
}


def methods(_, root):
    stages, tempos = [], []
    for number, unseen in enumerate(UNSEEN):
        cli, folder = Cli(root / f"methods{number}"), root / f"unseen{number}"
        others = [embryo for embryo in SURVIVORS if embryo not in unseen]
        reference = real_well.write_retimed(root / f"six{number}", others, interval_min=12, reference=True)
        frames = {factor: real_well.retimed_frames(factor, interval_min=15) for factor in FACTORS}
        copies = {f"copy{e}x{n}": (e, factor) for e in unseen for n, factor in enumerate(FACTORS)}
        stacks = (
            (name, real_well.copy_of(embryo, frames[factor], seed=1)) for name, (embryo, factor) in copies.items()
        )
        cli("run", reference, real_well.write_stacks(folder, stacks, frame_interval_min=15))
        planted = pd.DataFrame([(name, *own) for name, own in copies.items()], columns=["field", "embryo", "factor"])
        for method, options in TRAININGS.items():
            if options:
                cli("train", *options, "--promote")
            joined = "JOIN embryos USING (embryo_id) WHERE NOT reference"
            own = cli.frame(f"SELECT field, tempo FROM tempo_slopes {joined}").astype({"tempo": float}).merge(planted)
            tempos.append(real_well.paired_errors(own.assign(field=own["embryo"])).assign(method=method))
            columns = "field, frame, stage_hpf, best_match_hpf"
            own = cli.frame(f"SELECT {columns} FROM trajectories JOIN similarities USING (embryo_id, frame) {joined}")
            own = own.merge(planted.query("factor == 1"))
            true_hpf = START_AGE_HPF + SOURCE_INTERVAL_H * frames[1.0][own["frame"]]
            stages.append(
                own[["stage_hpf", "best_match_hpf"]].astype(float).sub(true_hpf, axis=0).abs().assign(method=method)
            )
    errors = pd.concat(tempos).groupby("method")["error"]
    paired = errors.agg(tempo_error=lambda own: 100 * own.abs().mean(), withheld=lambda own: own.isna().sum(), n="size")
    show(pd.concat(stages).groupby("method").mean().join(paired))
