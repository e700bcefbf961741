"""Phenotypes, orderings and epochs, from pictures."""

import cv2
import numpy as np
import pytest
import tifffile
from scipy.stats import spearmanr

from devtempo_models.simulation.well import Planted, Well, draw_well, write_acquifer
from tests.recordings import SMALL, write_stack

PLATE_MAP = """well,condition,control
A1,DMSO,yes
A2,"../<b>$\\x$",
A3,slow,
"""


def test_a_malformed_group_is_told_from_a_slow_one(copied, tmp_path):
    for seed, embryo in enumerate([Planted(), Planted(stunting=0.7), Planted(0.7)], start=1):
        well = Well([embryo] * 6, seed + 10, **{**SMALL, "interval_min": 60})
        write_acquifer(tmp_path / "screen", well, temperature_c=28.5, position=f"A00{seed}")
    (tmp_path / "screen" / "plate_map.csv").write_text(PLATE_MAP)
    assert "slow, model 1, 28.5 °C, against DMSO: slower" in copied(
        "run", tmp_path / "screen", "--set", "start_age_hpf=2", "--set", "study=screen"
    )
    stunted, slow = copied.rows("FROM phenotype_calls ORDER BY condition")
    assert (stunted["abnormal"], stunted["finding"], stunted["control"]) == (True, "malformed", "DMSO")
    assert (slow["abnormal"], slow["paper_abnormal"]) == (False, True)
    rates = copied.frame("FROM phenotype_detection WHERE condition != 'slow'").set_index("n_embryos")
    assert rates.loc[6, "detection_rate"] > 0.9
    assert rates.loc[3, "false_alarm_rate"] < 0.1
    assert copied.value("SELECT growth_rate FROM growth_rates WHERE condition = 'slow'") == pytest.approx(0.7, abs=0.04)

    copied("figures", "--out", tmp_path / "out")
    written = [path for path in tmp_path.rglob("*") if path.suffix in (".png", ".jpeg")]
    assert len(written) == copied.value("SELECT count(*) FROM figures")
    assert {path.parent.name for path in written} == {"_studies", "cold", "reference", "screen"}
    assert all(cv2.imread(str(path)).std() > 0 for path in written)


def test_one_embryo_of_an_unknown_species_gets_epochs_and_a_shuffled_one_an_order(copied, tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "new"
    write_stack(folder / "shuffled.tif", order=(order := rng.permutation(33)))
    frames = np.stack(list(draw_well(Well([Planted()], **SMALL))))[np.repeat([1, 8, 18, 30], [9, 25, 6, 14])]
    tifffile.imwrite(folder / "steps.tif", frames + rng.integers(60, size=frames.shape, dtype=np.uint16))
    (folder / "plate_map.csv").write_text("field,species\nsteps,axolotl\nshuffled,zebrafish")
    assert "`epochs` need none" in copied("run", folder, "--set", "frame_interval_min=30", code=1)
    epochs = copied.frame("FROM epochs WHERE embryo_id LIKE '%steps%' ORDER BY epoch")
    assert epochs["start_elapsed_h"].tolist() == [0, 4.5, 17, 20]
    assert epochs["end_elapsed_h"].tolist() == [4.5, 17, 20, 26.5]
    ordered = copied.frame("FROM orderings WHERE youngest_first")
    assert spearmanr(ordered["position"], order[ordered["frame"]]).statistic > 0.98
