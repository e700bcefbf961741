"""`demo`: simulate a temperature series, and run it like any other data."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from devtempo_assets.assets.reports import study_folder
from devtempo_assets.cli.output import print_rows, progress_bar, say
from devtempo_assets.cli.run import bring_up_to_date, register_directories
from devtempo_assets.cli.summary import home_option, print_summary, troubled_experiments
from devtempo_assets.reports.pages.templates import PAGE
from devtempo_assets.settings import Home
from devtempo_assets.sheets.sheet import SHEET_NAME
from devtempo_assets.storage.query import query_rows
from devtempo_models.formats.writing import write_points
from devtempo_models.simulation.epiboly import START_AGE_HPF, Epiboly
from devtempo_models.simulation.well import Planted, Well, arrhenius_tempo, write_acquifer

PLANTED_EA_KJ_MOL = 65.0
REFERENCE_C = 28.5
PLATEAU_FROM_C = 32.0
TEMPERATURES_C = (22.5, 24.5, 26.5, REFERENCE_C, 30.0, 32.0, 35.0)
DEATHS_H = {24.5: 14.0, REFERENCE_C: 16.0, 35.0: 9.0}
SIBLING_SPREAD = 0.02
NUCLEI_INTERVAL_MIN = 5


def planted_wells() -> dict[float, Well]:
    rng = np.random.default_rng(0)
    wells = {}
    for seed, temperature_c in enumerate(TEMPERATURES_C):
        tempo = arrhenius_tempo(
            min(temperature_c, PLATEAU_FROM_C), ea_kj_mol=PLANTED_EA_KJ_MOL, reference_c=REFERENCE_C
        )
        tempos = tempo * rng.normal(1, SIBLING_SPREAD, 9 if temperature_c == REFERENCE_C else 6)
        embryos = [Planted(tempos[0], DEATHS_H.get(temperature_c)), *map(Planted, tempos[1:])]
        wells[temperature_c] = Well(embryos, seed)
    return wells


def planted_nuclei() -> dict[float, Well]:
    """Fewer temperatures and embryos, since each has a million points. None dies."""
    counts = {24.5: 2, 26.5: 2, REFERENCE_C: 3, 30.0: 2}
    wells = planted_wells()
    return {c: replace(wells[c], embryos=wells[c].embryos[1 : 1 + count]) for c, count in counts.items()}


def _write_images(folder: Path, well: Well, temperature_c: float) -> dict[str, object]:
    write_acquifer(folder, well, temperature_c=temperature_c)
    return {"start_age_hpf": well.start_age_hpf}


def _write_nuclei(folder: Path, well: Well, temperature_c: float) -> dict[str, object]:
    for number, planted in enumerate(well.embryos, start=1):
        clouds = Epiboly(10 * well.seed + number).recording(planted.tempo, NUCLEI_INTERVAL_MIN)
        write_points(folder / f"embryo{number}.parquet", clouds)
    clock = {"start_age_hpf": START_AGE_HPF, "frame_interval_min": NUCLEI_INTERVAL_MIN}
    return {"modality": "points", "temperature_c": temperature_c, **clock}


def run_demo(home: Home, *, points: bool = False) -> int:
    study, wells = ("demo-nuclei", planted_nuclei()) if points else ("demo", planted_wells())
    folders = [home.root / "demo-data" / f"{study}-{temperature_c:.1f}c" for temperature_c in wells]
    with progress_bar("simulating wells", len(wells)) as advance:
        for folder, (temperature_c, well) in zip(folders, wells.items(), strict=True):
            # The sheet is written last, so a folder that has one is whole.
            if not (folder / SHEET_NAME).exists():
                sheet = (_write_nuclei if points else _write_images)(folder, well, temperature_c)
                sheet |= {"study": study, "reference_set": "demo", "reference": temperature_c == REFERENCE_C}
                (folder / SHEET_NAME).write_text(yaml.safe_dump(sheet))
            advance(1)
    experiments = register_directories(home, folders, {})
    (report_directory := study_folder(home, study)).mkdir(parents=True, exist_ok=True)
    _, failed_partitions = bring_up_to_date(home, experiments)
    if failed_partitions or len(experiments) < len(folders) or troubled_experiments(home) & {*experiments, None}:
        print_summary(home)
        return 1
    _compare(home, study, wells)
    say(f"\nOpen the report in a browser: {(report_directory / PAGE).as_uri()}")
    say(f"`devtempo report{home_option(home)}` prints this address again.")
    return 0


def _compare(home: Home, study: str, wells: dict[float, Well]) -> None:
    runs = query_rows(
        home,
        "SELECT temperature_c, avg(tempo) AS tempo, min(death_elapsed_h) AS death_h FROM embryos "
        f"JOIN tempo_slopes USING (embryo_id) WHERE study = '{study}' AND reference_set = 'demo' AND NOT excluded "
        "GROUP BY 1 ORDER BY 1",
    )
    rows = [
        (
            run["temperature_c"],
            f"{np.mean([embryo.tempo for embryo in well.embryos]):.3f}",
            run["tempo"] and f"{run['tempo']:.3f}",
            well.embryos[0].death_elapsed_h,
            run["death_h"],
        )
        for run in runs
        if (well := wells.get(run["temperature_c"]))
    ]
    if rows:
        say(f"Simulated data: {sum(len(well.embryos) for well in wells.values())} embryos, planted beside recovered.")
        print_rows(["°C", "planted tempo", "recovered", "planted death (h)", "recovered"], rows)
    for fit in query_rows(home, f"FROM arrhenius_fits WHERE study = '{study}' AND ea_kj_mol IS NOT NULL"):
        miss = fit["ea_kj_mol"] / PLANTED_EA_KJ_MOL - 1
        say(f"\nEa: planted {PLANTED_EA_KJ_MOL:.1f} kJ/mol, recovered {fit['ea_kj_mol']:.1f} ({miss:+.1%}).")
