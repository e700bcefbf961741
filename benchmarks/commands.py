"""Every quick command and every asset, on a plate of 15 wells and on one of 96."""

import shutil

import dagster as dg
import pandas as pd

from benchmarks.harness import Cli, report, seconds, show
from devtempo_assets.cli.example import DOSES_UM


def write_plate(example, folder, n_wells):
    """The tutorial's wells, over and over."""
    folder.mkdir()
    lines = ["well,clutch,compound,dose,control,reference"]
    for number in range(n_wells):
        well, clutch, column = f"{'ABCDEFGH'[number // 12]}{number % 12 + 1:03d}", "ABC"[number // 5 % 3], number % 5
        for path in example.glob(f"-{clutch}{column + 1:03d}*"):
            (folder / f"-{well}{path.name[5:]}").symlink_to(path)
        lines.append(f"{well},{clutch},drug,{DOSES_UM[column]},{not column},{not column and number < 15}")
    (folder / "plate_map.csv").write_text("\n".join(lines))
    (folder / "experiment.yaml").write_text("start_age_hpf: 2")
    return folder


def asset_seconds(cli):
    with dg.DagsterInstance.from_config(str(cli.home / "dagster")) as instance:
        stats = [own for run in instance.get_runs() for own in instance.get_run_step_stats(run.run_id)]
    return pd.Series({own.step_key: own.end_time - own.start_time for own in stats})


def commands(root, python_s):
    Cli(root / "unused")("example", root / "example")
    (root / "rates.csv").write_text("temperature,rate\n22,0.6\n25,0.8\n28,1")
    assets = {}
    for n_wells in (15, 96):
        cli, out = Cli(root / f"home{n_wells}"), root / "out"
        plate = write_plate(root / "example", root / f"plate{n_wells}", n_wells)
        for label, arguments in {
            "inspect": ("inspect", plate),
            "run, with training": ("run", plate),
            "run with nothing to do": ("run",),
            "status": ("status",),
            "sql": ("sql", "SELECT avg(stage_hpf) FROM trajectories"),
            "--help": ("run", "--help"),
            "plan": ("plan",),
            "arrhenius": ("arrhenius", root / "rates.csv"),
            "compare": ("compare",),
            "figures": ("figures", "--out", out / "figures"),
            "report": ("report",),
            "exclude, with the report": ("exclude", plate.name, "--well", "A2", "--reason", "timing"),
            "export": ("export", "--out", out / "export"),
            "backup": ("backup", out / "backup.zip"),
            "clean": ("clean",),
            "doctor": ("doctor",),
            "remove": ("remove", plate),
        }.items():
            report(f"{n_wells} wells: {label}", seconds(cli, *arguments), "starting Python with DuckDB", python_s)
            if label == "run, with training":
                assets[f"{n_wells} wells (s)"] = asset_seconds(cli)
        shutil.rmtree(out)
    show(pd.DataFrame(assets).sort_values("96 wells (s)", ascending=False))
