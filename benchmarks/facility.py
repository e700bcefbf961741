"""A home of the Twin Network paper's size: 500 experiments, 15,000 embryos and 3 million frames.

One simulated plate is run. The others get copies of its rows under their own names and designs, with tempos jittered.
Pictures and vectors, which would take 50 GB, are copied only as far as the fits read them.
"""

import re
import shutil
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import tifffile

import devtempo
from benchmarks.harness import Cli, measured, report, seconds
from devtempo_assets import tables as t
from devtempo_assets.assets.fits import FITS
from devtempo_assets.assets.pipeline import JOBS
from devtempo_assets.assets.runner import run_step
from devtempo_assets.assets.step import Scope
from devtempo_assets.settings import Home
from devtempo_assets.sheets.facility import Settings
from devtempo_assets.storage.experiments import register
from devtempo_assets.storage.ledger import WHOLE_HOME, Entry, Ledger, Part
from devtempo_models.simulation.well import Planted, Well, draw_well

N_EXPERIMENTS, N_IN_SCREEN = 500, 67
TEMPLATE = "plate"
_COMPUTED = ("sheets", "raw_images", "point_clouds", "exclusions", "embryos")
_TABLES = {table.name: table for table in t.ALL_TABLES}


def write_plate(folder, seed):
    """Three wells of ten, with 200 frames each."""
    folder.mkdir()
    for number, tempo in enumerate((1, 0.9, 0.75), start=1):
        well = Well([Planted(tempo)] * 10, seed=seed + number, span_h=19.9, interval_min=6, radius_px=40)
        tifffile.imwrite(folder / f"A{number}.tif", np.stack(list(draw_well(well))))
    (folder / "experiment.yaml").write_text("frame_interval_min: 6\nstart_age_hpf: 2\ntemperature_c: 28.5")
    return folder


def clone(root, number):
    """The first form a screen of 11 compounds in three clutches, and the rest temperature series of five."""
    (folder := root / f"run{number:03d}").mkdir()
    for path in (root / TEMPLATE).glob("*.tif"):
        (folder / path.name).symlink_to(path)
    shutil.copy(root / TEMPLATE / "experiment.yaml", folder)
    in_screen, pace = number < N_IN_SCREEN, 1.0
    if in_screen:
        typed, low = {"study": "screen", "clutch": "ABC"[number % 3]}, 1 + 9 * (number // 3 % 2)
        rows = f"A1,yes,,\nA2,,c{number // 6},{low}\nA3,,c{number // 6},{3 * low}"
        (folder / "plate_map.csv").write_text(f"well,control,compound,dose\n{rows}")
    else:
        typed = {"study": f"series{number // 5}", "temperature_c": str(23 + 2 * (number % 5))}
        pace = 1.09 ** (2 * (number % 5) - 5.5)
    ledger = Ledger(Home(root / "home"))
    scope = Scope(ledger, register(ledger.home, folder, typed, Settings(), has_moved=lambda *_: False))
    for step in (*JOBS["read_experiment"], *JOBS["stage_experiment"]):
        if step.name in _COMPUTED:
            run_step(step, scope)
            continue
        made = ledger.output(step.name, TEMPLATE).parts
        parts = [
            replace(_copy(scope, part, in_screen, pace), inputs=step.fingerprint(task))
            for task, part in zip(step.plans[0](scope), made, strict=True)
        ]
        upstream = {own.name: scope.output(own).version for own in step.after if own.per_experiment}
        ledger.commit(step.name, scope.partition, Entry(parts, upstream))


def _copy(scope, part, in_screen, pace):
    files, n_rows, rng = {}, {}, np.random.default_rng(zlib.crc32(scope.partition.encode()))
    for name, file in part.files.items():
        table = _TABLES[name]
        is_read = in_screen and table in (t.MODEL_EMBEDDINGS, t.SIMILARITIES)
        rows = _template_rows(scope.ledger, name, file, is_read).assign(experiment=scope.partition)
        if "embryo_id" in rows:
            rows["embryo_id"] = rows["embryo_id"].str.replace(TEMPLATE, scope.partition)
        if table is t.SEGMENTS:
            # With identical measures, the clones would count as copies of one recording.
            rows["focus"] *= rng.normal(1, 0.001, len(rows))
        if table is t.TEMPO_SLOPES:
            rows["tempo"] *= pace * rng.normal(1, 0.02, len(rows))
        if table is t.TRAJECTORIES:
            rows["elapsed_h"] /= pace
        files[name], n_rows[name] = scope.ledger.write(table, scope.partition, rows), len(rows)
    return Part(part.key, "", files, n_rows, part.facts)


@cache
def _template_rows(ledger, name, file, is_read):
    rows = ledger.read(table := _TABLES[name], [Part("", "", {name: file})])
    return rows[:1] if table.is_bulky and not is_read else rows


def add_clones(root, numbers):
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        list(pool.map(clone, [root] * len(numbers), numbers))


def forget_fits(ledger, study):
    for step in FITS:
        parts = {part.key: part for part in ledger.output(step.name, WHOLE_HOME).parts}
        (ledger.folder(WHOLE_HOME) / step.name / f"{parts.pop(study).inputs}.json").unlink()
        ledger.commit(step.name, WHOLE_HOME, Entry(list(parts.values())))


def facility(root, python_s):
    cli, small = Cli(root / "home"), Cli(root / "small")
    (plate := write_plate(root / TEMPLATE, 0)).joinpath("plate_map.csv").write_text(
        "well,reference\nA1,yes\nA2,no\nA3,no"
    )
    cli("run", plate)
    shutil.copytree(cli.home, small.home)
    add_clones(root, range(N_EXPERIMENTS - 1))
    cli("run")
    forget_fits(Ledger(Home(cli.home)), "screen")
    python = "starting Python with DuckDB", python_s
    taken_s, peak_gb = measured(cli, "run")
    report(f"all fits and tests of a screen of {30 * N_IN_SCREEN:,} embryos", taken_s, *python)
    counts = cli.rows("SELECT count(DISTINCT embryo_id) AS embryos, count(*) AS frames FROM trajectories")[0]
    print(f"  {peak_gb:.2f} GB at most; {counts}; {cli.value('SELECT count(p_value) FROM phenotype_calls')} tests")
    report("run with nothing to do", seconds(cli, "run"), *python)
    report("status", seconds(cli, "status"), *python)
    home = devtempo.open_home(cli.home)
    cookbook = re.findall(r"```sql\n(.*?)```", (Path(__file__).parents[1] / "docs" / "sql.md").read_text(), re.DOTALL)
    for query in cookbook:
        report(f"  {' '.join(query.split())[:48]}", seconds(home.sql, query), *python)
    new = write_plate(root / "new", 10), "--set", "study=new"
    small("run")
    report("adding a plate", seconds(cli, "run", *new), "in a home of one", seconds(small, "run", *new))
