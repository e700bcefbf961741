"""The real well as it is, and real pictures from another run and another lab, staged by its model."""

import numpy as np

from benchmarks import real_well
from benchmarks.harness import REAL_DATA
from benchmarks.trials import results

OTHER_RUN, OTHER_LAB = REAL_DATA / "zebrafish-other-run", REAL_DATA / "zebrafish-other-lab"
_WELL = f"experiment = '{real_well.WELL.name}'"


def whole_well(cli):
    cli("run", real_well.WELL, "--set", "reference=true", "--set", f"start_age_hpf={real_well.START_AGE_HPF}")
    segments = cli.frame(f"FROM segments WHERE {_WELL}")
    matches = real_well.match_boxes(segments)
    identities = matches.groupby("embryo_id")["embryo"].nunique().max()
    print(f"tracks {segments['embryo_id'].nunique()}, most identities in one track {identities}")
    print(f"precision {len(matches) / len(segments):.4f}, recall {len(matches) / len(real_well.published_boxes()):.4f}")
    names = dict(zip(matches["embryo_id"], matches["embryo"], strict=True))
    for row in cli.rows(f"FROM embryos WHERE {_WELL} AND death_elapsed_h IS NOT NULL"):
        print(f"embryo {names[row['embryo_id']]} dead at {row['death_elapsed_h']:.2f} h")
    print(cli("sql", f"FROM model_runs WHERE {_WELL}"))


def other_run_slope(cli):
    """Stage against the clock; NaN if any crop has no stage."""
    rows = results(cli, OTHER_RUN, "trajectories")
    return np.cov(rows["elapsed_h"], rows["stage_hpf"])[0, 1] / rows["elapsed_h"].var(ddof=1)


def other_lab_stages(cli):
    """One row for each embryo found, with the `true_hpf` that names its folder."""
    rows = results(cli, OTHER_LAB, "trajectories")
    return rows.assign(true_hpf=rows["field"].str.partition("_")[0].astype(int)).sort_values("true_hpf")


def other_microscopes(cli, root):
    whole_well(cli)
    cli("run", OTHER_RUN, OTHER_LAB)
    columns = ["stage_hpf", "stage_low_hpf", "stage_high_hpf"]
    run = results(cli, OTHER_RUN, "trajectories").sort_values("elapsed_h")
    print(run[["elapsed_h", *columns]].round(1).to_string(index=False), f"\nslope {other_run_slope(cli):.2f}")
    lab = other_lab_stages(cli)
    print(lab[["true_hpf", *columns]].round(1).to_string(index=False))
    print(f"{len(lab)} embryos found in {lab['field'].nunique()} of 23 stills")
    lab["covered"] = ~(lab["true_hpf"] < lab["stage_low_hpf"]) & ~(lab["true_hpf"] > lab["stage_high_hpf"])
    for name, rows in (("up to 25 hpf", lab.query("true_hpf <= 25")), ("older", lab.query("true_hpf > 25"))):
        staged = rows.dropna(subset="stage_hpf")
        error_h = (staged["stage_hpf"] - staged["true_hpf"]).abs().mean()
        print(f"{name}: {len(staged)} of {len(rows)} staged, error {error_h:.2f} h, {staged['covered'].sum()} covered")
