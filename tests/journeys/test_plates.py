"""One plate that holds its own reference, several temperatures and a treatment."""

import json

import numpy as np
import pytest
import tifffile

from benchmarks.layouts import write_layout
from devtempo_assets.assets import raw_images
from devtempo_assets.settings import Home
from devtempo_assets.update import stale_work
from devtempo_models.simulation.well import Planted, Well, arrhenius_tempo, draw_well
from tests.journeys.test_updates import written_by
from tests.recordings import SMALL

PLATE_MAP = """Plate 7;;;;
Well;Temperature (°C);Reference;Start age (h);Clutch
a1;28;x;2;007
A02;24;;2;007
B001;31,5;;2;1E5
H12;28;;2;007
"""
TEMPERATURES_C = {"A01": 28, "A02": 24, "B01": 31.5}


def frames(temperature_c, n_embryos, seed):
    embryo = Planted(arrhenius_tempo(temperature_c, ea_kj_mol=65, reference_c=28))
    return (np.stack(list(draw_well(Well([embryo] * n_embryos, seed, **SMALL)))) >> 4).astype(np.uint8)


def test_a_plate_from_inspection_to_corrections(cli, tmp_path, monkeypatch):
    wells = {well: frames(t, 3 if t == 28 else 1, seed) for seed, (well, t) in enumerate(TEMPERATURES_C.items())}
    folder = write_layout("keyence", tmp_path / "plate", wells, 30)
    (folder / "Plate Map.csv").write_text(PLATE_MAP, encoding="cp1252")
    late = [path.rename(tmp_path / path.name) for path in folder.glob("XY13/*_T003[0-3]_*")]

    report = json.loads(cli("inspect", folder, "--format", "json", code=1))
    assert not cli.home.exists()
    seen = [(f["well"], f["n_frames"], f["interval_min"], f["temperature_c"], f["z_slice"]) for f in report["fields"]]
    assert seen == [(well, 29 if t == 24 else 33, 30, t, "sharpest of 3") for well, t in TEMPERATURES_C.items()]
    assert report["missing"] == []

    assert "no images match H12" in cli("run", folder, code=1)
    assert cli.value("SELECT n_embryos FROM models") == 3
    assert cli.value("SELECT list(DISTINCT clutch ORDER BY clutch) FROM embryos") == ["007", "1E5"]
    assert cli.value("SELECT list(DISTINCT (channel, z_slice)) FROM fields") == [[4, 1]]
    assert cli.value("SELECT ea_kj_mol FROM arrhenius_fits") == pytest.approx(65, abs=6)

    # A sample's start age and its well's late frames concern neither the model nor the other wells.
    delay = "SELECT delay_h FROM tempo_slopes JOIN embryos USING (embryo_id) WHERE well = 'B01'"
    before_h = cli.value(delay)
    (folder / "Plate Map.csv").write_text(PLATE_MAP.replace(";2;1E5", ";3;1E5").replace("H12;28;;2;007", ""))
    for path in late:
        path.rename(folder / "XY13" / path.name)
    n_files = {table: len(list((cli.home / "tables" / table / "plate").iterdir())) for table in ("crops", "embeddings")}
    assert ("models", "_all") not in written_by(cli, "run", folder)
    assert {
        t: len(list((cli.home / "tables" / t / "plate").iterdir())) - n for t, n in n_files.items()
    } == dict.fromkeys(n_files, 1)
    assert cli.value(delay) == pytest.approx(before_h + 1)
    assert cli.value("SELECT list(DISTINCT n_frames) FROM embryos") == [33]

    # Looking through the files again decodes nothing, not even to choose the channel and slice.
    monkeypatch.delattr(tifffile.TiffPage, "asarray")
    monkeypatch.delattr(raw_images, "choose_view")
    assert list(stale_work(Home(cli.home), look_at=["plate"])) == []
