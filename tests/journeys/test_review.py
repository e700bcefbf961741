"""Exclusions, and users' text in reports and exports."""

import csv
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pytest
import tifffile
from playwright.sync_api import expect

import devtempo
from devtempo_models.simulation.well import Planted, Well, draw_well, write_acquifer
from tests.browser import offline_page
from tests.recordings import SAMPLE, SMALL

NAMES = ["<script>alert(1)</script>", "=1+1", 'O\'Brien "µM"', "../x"]


def test_an_exclusion_follows_its_embryo_when_the_field_is_detected_anew(copied, tmp_path):
    frames = np.stack(list(draw_well(Well([Planted(1.0), Planted(0.6), Planted(0.8)], seed=7, **SMALL))))
    (folder := tmp_path / "run").mkdir()
    # At first the slowest embryo, which is highest, is not in view.
    hidden = frames.copy()
    hidden[:, :132, 133:] = np.median(frames)
    tifffile.imwrite(folder / "a.tif", hidden)
    copied("run", folder, "--set", "frame_interval_min=30")
    struck = "SELECT embryo_id, tempo FROM embryos JOIN tempo_slopes USING (embryo_id) WHERE excluded"
    copied("exclude", "run_a_e01", "--reason", "bubble")
    assert copied.rows(struck) == [{"embryo_id": "run_a_e01", "tempo": pytest.approx(1, abs=0.06)}]
    tifffile.imwrite(folder / "a.tif", frames)
    copied("run", folder)
    assert copied.rows(struck) == [{"embryo_id": "run_a_e02", "tempo": pytest.approx(1, abs=0.06)}]
    assert "detected anew" in copied("exclude", "run_a_e01@000000", "--reason", "from an old report", code=1)


def test_frames_calls_and_reference_embryos_are_struck_with_no_images_and_undone(copied):
    tempos, pictures = "FROM tempo_slopes ORDER BY embryo_id", ("segments", "crops", "embeddings", "model_embeddings")
    before = copied.rows(tempos)
    stored = [sorted((copied.home / "tables" / name).rglob("*")) for name in pictures]
    for path in (copied.home / "raw").rglob("*.tif"):
        path.write_bytes(b"")
    dead = copied.value("SELECT embryo_id FROM embryos WHERE death_elapsed_h = 10")
    assert "reason" in copied("exclude", dead, code=1)
    (file := copied.home / "marks.csv").write_text(
        f"Embryo;Run;Well;Action;From (h);To (h);Reason\n{dead};;;dead;8;;stopped twitching\n;cold;a1;;4;6,5;lamp\n"
        "reference_A01-PO01_e01;;;;;;odd\ncold_A01-PO01_e09;;;;;;typo\n"
    )
    assert "Nothing was changed" in copied("exclude", file, code=1)
    file.write_text(file.read_text().rpartition("cold_A01")[0])
    assert "devtempo promote 2" in copied("exclude", file)
    assert copied.value(f"SELECT death_elapsed_h FROM embryos WHERE embryo_id = '{dead}'") == 8
    unstaged = "SELECT list(DISTINCT elapsed_h ORDER BY elapsed_h) FROM trajectories WHERE unstaged_reason LIKE 'Excl%'"
    assert copied.value(unstaged) == [4, 4.5, 5, 5.5, 6, 6.5]
    assert copied.value("SELECT list((n_embryos, is_champion) ORDER BY version) FROM models") == [[4, True], [3, False]]
    assert copied.value("SELECT n_excluded FROM arrhenius_fits") == 1
    copied("exclude", "--undo=1", "--undo=2", "--undo=3")
    assert copied.rows(tempos) == before
    assert copied.value("SELECT count(undone_at) FROM exclusions") == 3
    assert [sorted((copied.home / "tables" / name).rglob("*")) for name in pictures] == stored


def test_odd_names_stay_text_in_pages_figures_sql_files_and_spreadsheets(copied, tmp_path):
    for number in range(1, 5):
        well = Well([Planted(1.1 - number / 10)] * 2, seed=number, **{**SMALL, "interval_min": 60})
        write_acquifer(tmp_path / "odd", well, temperature_c=28.5, position=f"A00{number}")
    with (tmp_path / "odd" / "plate_map.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(f"A{n}", name, n == 1) for n, name in enumerate(NAMES, start=1)]
        csv.writer(file).writerows([("well", "condition", "control"), *rows])
    copied("run", tmp_path / "odd", "--set", "study=../x")
    out = tmp_path / "deep" / "out"
    copied("report", "--study", "../x", "--out", out / "report")
    with offline_page() as page:
        page.goto((out / "report" / "index.html").as_uri())
        page.get_by_role("link", name="../x").click()
        for name in NAMES:
            expect(page.locator("#groups")).to_contain_text(name)
        page.get_by_role("link", name="odd", exact=True).click()
        page.get_by_label("Find").fill(NAMES[0])
        expect(page.locator(".card:visible")).to_have_count(2)
        page.get_by_label("Mark").first.check()
        page.get_by_label("Reason", exact=True).fill(reason := " ".join(NAMES[1:] + NAMES[:1]))
        with page.expect_download() as download:
            page.get_by_role("button", name="Save").click()
        download.value.save_as(tmp_path / "marks.csv")
    copied("exclude", tmp_path / "marks.csv")
    assert copied.value("SELECT reason FROM exclusions") == reason
    home = devtempo.open_home(copied.home)
    assert [len(home.sql("FROM embryos WHERE condition = ?", name)) for name in NAMES] == [2] * 4

    copied("export", "--study", "../x", "--out", out, "--no-crops")
    (export,) = out.glob("x-*")
    assert [path.name for path in out.parent.iterdir()] == ["out"]
    labels = "".join(ElementTree.parse(export / "figures" / "stages.svg").getroot().itertext())
    assert all(name in labels for name in NAMES)
    cells = [cell for sheet in openpyxl.load_workbook(export / "tables.xlsx") for row in sheet for cell in row]
    assert {*NAMES, reason} <= {cell.value for cell in cells if cell.data_type == "s"}
    assert not [cell for cell in cells if cell.data_type == "f"]
    for path in export.rglob("*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]

    copied("remove", "odd")
    assert [path.name for path in (copied.home / "reports").glob("[!.]*")] == ["index.html"]


def test_an_array_gets_the_numbers_that_its_folder_got(finished, tmp_path):
    home, frames = devtempo.open_home(finished.home), np.stack(list(draw_well(SAMPLE)))
    staged = home.stage(frames, elapsed_h=SAMPLE.elapsed_h, start_age_hpf=5)
    stored = home.sql("FROM tempo_slopes WHERE experiment = 'cold' ORDER BY embryo_id")
    assert staged.embryos[["tempo", "delay_h"]].to_numpy() == pytest.approx(stored[["tempo", "delay_h"]].to_numpy())
    for fault, call in {
        "never guessed": lambda: home.stage(frames),
        "one for each": lambda: home.stage(frames, elapsed_h=[0, 1]),
        "grey frames": lambda: home.stage(frames[0], frame_interval_min=1),
        "versions: 1": lambda: home.stage(frames, frame_interval_min=30, model=7),
        "only reads": lambda: home.sql("DROP VIEW embryos"),
        "has plate, stages": lambda: home.plot("nonsense"),
    }.items():
        with pytest.raises(devtempo.DevtempoError, match=fault):
            call()
