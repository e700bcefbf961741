import base64
import json
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks.harness import REAL_DATA
from benchmarks.nuclei import SHEETS, birth_error, real_embryos, write_run
from devtempo_models.simulation.epiboly import Epiboly

QUICK = ("--set=epochs=1", "--set=clouds=64", "--set=points=64", "--set=views=400", "--set=regression_epochs=60")


@pytest.mark.skipif(not REAL_DATA.is_dir(), reason="needs the real data")
def test_real_worms_from_their_own_files_to_tempos_alignments_and_a_comparison(cli, tmp_path):
    worms, sheet = real_embryos("worm-nuclei"), SHEETS["worm-nuclei"]
    (reference := tmp_path / "reference").mkdir()
    for worm in worms[:4]:
        (reference / f"{worm.name}.txt").symlink_to(REAL_DATA / "worm-nuclei" / f"{worm.name}.txt")
    assert "set `modality: points`" in cli("inspect", reference, code=1)
    write_run(reference, {}, reference=True, voxel_size_um=[0.22, 0.22, 1], **sheet)
    factors = {"whole": 1, "slow": 0.7, "fast": 2}
    copies = {f"{name}{n}": worms[n].copy(n, "flickering", f) for n in (4, 5, 6) for name, f in factors.items()}
    sample = write_run(tmp_path / "sample", copies, **sheet)
    lines = (f"{name}.parquet,{name[:-1]},{'whole' in name}\n" for name in copies)
    (sample / "plate_map.csv").write_text("file,condition,control\n" + "".join(lines))
    cli("run", reference, sample)

    assert cli.rows("SELECT method, modality, n_embryos FROM models") == [
        {"method": "shape", "modality": "points", "n_embryos": 4}
    ]
    first_um = cli.value("SELECT list_sort(x_um) FROM point_clouds WHERE field = 'WT-EMB01' AND frame = 0")
    assert first_um == pytest.approx(sorted(worms[0].clouds[0][:, 0]))
    tempos = cli.frame("FROM tempo_slopes JOIN embryos USING (embryo_id)").set_index("field")["tempo"]
    for name in copies:
        assert tempos[name] == pytest.approx(factors[name[:-1]] * tempos[f"whole{name[-1]}"], rel=0.03)
    assert cli.value("SELECT delta_tempo FROM comparisons WHERE condition = 'slow'") == pytest.approx(-0.3, abs=0.02)
    # The second worm's recording begins some ten frames earlier in development than the first's.
    aligned = cli.frame("FROM alignments WHERE embryo_id = 'sample_whole4' ORDER BY frame")
    for worm in worms[:2]:
        assert birth_error(aligned[aligned["reference_embryo_id"] == f"reference_{worm.name}"], worms[4], worm) < 2.5
    # Neither is seen in points, so neither may be reported as absent.
    assert cli.value("SELECT count(abnormal) + (SELECT count(*) FROM survival) FROM embryos") == 0

    (sample / "broken.csv").write_text("t,x,y\n0,1,2\n")
    assert "broken.csv: it has no column for z" in cli("run", code=1)
    assert cli.value("SELECT count(tempo) FROM tempo_slopes") == 13
    assert "broke down" not in cli("run", sample, "--set", "modality=images", code=1)


def test_points_beside_images_train_foldingnet_and_are_validated_and_exported(copied, tmp_path):
    clouds = {f"fish{n}": [own[::20] for own in Epiboly(n).recording(interval_min=12)] for n in range(3)}
    fish = write_run(tmp_path / "fish", clouds, reference=True, frame_interval_min=12, start_age_hpf=4.7)
    before = copied.rows("FROM tempo_slopes ORDER BY embryo_id")
    copied("run", fish, "--set", "study=fish")
    copied("report", "--study", "fish")
    assert len(list((copied.home / "reports" / "fish" / "fish" / "_pictures").iterdir())) == 3 + 2
    copied("train", "--method", "foldingnet", *QUICK, "--promote")
    champions = copied.rows("SELECT method, holdout_mae_h < 0.6 AS is_good FROM models WHERE is_champion")
    assert sorted(row["method"] for row in champions if row["is_good"]) == ["atlas", "foldingnet"]
    assert copied.rows("FROM tempo_slopes WHERE experiment != 'fish' ORDER BY embryo_id") == before
    names = copied.value("SELECT list(name) FROM figures WHERE experiment = 'fish'")
    assert {f"{name}-model-3.png" for name in ("alignment", "codes", "reconstructions")} <= set(names)

    how = ("--embryos=2", "--repeats=1", "--pose=any", "--format=json")
    printed = copied("points", "validate", fish, "--method=foldingnet", *QUICK, *how)
    rows = json.loads(printed.splitlines()[0])
    assert [row["by"] for row in rows] == ["foldingnet", "counting"]
    assert rows[0]["percent_of_span"] < 8
    assert "no points from" in copied("points", "export", "cold", code=1)

    copied("points", "export", "fish", "--out", out := tmp_path / "clouds")
    last = ElementTree.parse(out / "fish_fish0.pvd").findall(".//DataSet")[-1]
    assert float(last.get("timestep")) == pytest.approx(6)
    stored = base64.b64decode(ElementTree.parse(out / last.get("file")).find(".//Points/DataArray").text)
    assert sorted(np.frombuffer(stored[4:], "<f4").reshape(-1, 3).tolist()) == sorted(clouds["fish0"][-1].tolist())
    assert (out / "fish_fish0-folded.pvd").exists()


def test_the_demo_of_nuclei_recovers_its_activation_energy(cli):
    assert "Ea: planted 65.0" in cli("demo", "--points")
    assert cli.value("SELECT ea_kj_mol FROM arrhenius_fits") == pytest.approx(65, rel=0.06)
