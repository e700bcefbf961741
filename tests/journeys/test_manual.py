"""The manual's own commands, queries and code."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import duckdb
import pandas as pd
import pytest
import tifffile

import devtempo
from devtempo_assets.storage.home import sha256
from tests.forked import ForkedCli

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_tutorial_ends_with_figures_and_the_other_pages_work_on_its_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DEVTEMPO_HOME", "")

    def run(line):
        if line.startswith("devtempo "):
            done = ForkedCli(None).execute(shlex.split(line))
        else:
            done = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    printed = [
        "".join(map(run, [block] if "<<" in block else block.splitlines())) for block in blocks("tutorial.md", "sh")
    ]
    home, export = devtempo.open_home(tmp_path / "devtempo-home"), tmp_path / "export" / "trial"
    # The exclusion is for a technical defect, and changes no conclusion.
    before, after = (
        {
            dose: float(p_value) <= 0.05
            for dose, p_value in re.findall(r"drug (\d+) µM.*: tempo.*adjusted p ([\d.]+)", text)
        }
        for text in printed[2:4]
    )
    assert before == after == {"1": False, "3": True, "10": True, "30": True}
    assert re.search(r"drug 3 µM developed 1\d% slower than solvent", printed[-1])
    assert "45 zebrafish embryos from 3 clutches" in printed[-1]
    assert "1 embryo was excluded on inspection (air bubble)" in printed[-1]
    assert "scaled by its own controls" in printed[-1]
    assert home.sql("SELECT ec50 FROM dose_response WHERE endpoint = 'tempo'")["ec50"][0] == pytest.approx(5, rel=0.15)
    assert ">Dose (µM)</text>" in (export / "figures" / "doses.svg").read_text(encoding="utf-8")
    assert (export / "figures" / "effects.pdf").read_bytes().startswith(b"%PDF")
    assert pd.read_csv(export / "prism" / "column-tempo.csv").count().tolist() == [9, 8, 9, 9, 9]
    with tifffile.TiffFile(export / "crops" / "plate_A04-PO01_e01.ome.tif") as tiff:
        assert 'TheT="24" DeltaT="57600.0"' in tiff.ome_metadata
    check_manifest(export, home.path)

    for query in blocks("sql.md", "sql"):
        assert len(home.sql(query)), query
    code = "".join(blocks("python.md", "python"))
    stored = home.sql("SELECT tempo FROM tempo_slopes WHERE embryo_id = 'plate_A04-PO01_e01'")["tempo"][0]
    exec(code, names := {})
    assert names["staged"].embryos["tempo"].item() == pytest.approx(stored, abs=0.02)


def check_manifest(export, home):
    manifest = json.loads((export / "manifest.json").read_bytes())
    written = {file for step in manifest["steps"] for file in step["wrote"]}
    for name, own in manifest["files"].items():
        assert sha256(export / name) == own["sha256"]
        assert all(
            file in manifest["files"] or (file in written and (home / file).exists()) for file in own["made_from"]
        )
    for own in manifest["results"]:
        row = pd.read_csv(export / own["file"]).iloc[own["row"] - 1]
        assert (f"{row['ec50']:.3g}" if "ec50" in row else f"{row['delta_tempo']:+.3f}") in own["text"]
    database = duckdb.connect()
    for path in (export / "tables").glob("*.csv"):
        database.register(path.stem, pd.read_csv(path))
    for own in manifest["methods"]:
        rows = database.execute(own["sql"]).fetchall()
        assert rows == [pytest.approx(tuple(row.values())) for row in own["rows"]]


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            assert not anchor or anchor in anchors(target), (page.name, file, anchor)
