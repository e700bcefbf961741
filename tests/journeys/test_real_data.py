import json

import numpy as np
import pandas as pd
import pytest

from benchmarks import analyses, other_microscopes, real_well
from benchmarks.harness import REAL_DATA
from benchmarks.imaging import KEPT_OUT, SEEN

pytestmark = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the real data is not here; see docs/accuracy.md")


def test_the_real_well_and_what_it_makes_of_other_microscopes(cli):
    cli("run", real_well.WELL, "--set", "reference=true", "--set", "start_age_hpf=1.5")
    segments = cli.frame("FROM segments")
    matches = real_well.match_boxes(segments)
    assert segments["embryo_id"].nunique() == 10
    assert len(matches[["embryo_id", "embryo"]].drop_duplicates()) == 10
    assert len(matches) >= 0.99 * max(len(segments), len(real_well.published_boxes()))
    number = dict(zip(matches["embryo_id"], matches["embryo"], strict=True))
    dead = cli.rows("FROM embryos WHERE death_elapsed_h IS NOT NULL")
    deaths = {number[row["embryo_id"]]: row["death_elapsed_h"] for row in dead}
    assert deaths == pytest.approx(real_well.LABELLED_DEATHS_H, abs=1)
    frames = cli.frame("FROM trajectories JOIN embryos USING (embryo_id) WHERE death_elapsed_h IS NULL")
    assert not frames["in_sample"].any()
    assert (frames["stage_hpf"] - frames["age_hpf"]).abs().mean(skipna=False) <= 0.45

    calls = analyses.flagged(cli)
    assert calls.query("abnormal").index.tolist() == [8, 9]
    assert calls.loc[[8, 9], "first_deviation_elapsed_h"].le([6.83, 12.53 - 2]).all()
    assert cli.rows("SELECT n_embryos, n_left_out FROM models") == [{"n_embryos": 8, "n_left_out": 2}]
    assert (
        cli.value("SELECT count(*) FROM embryos WHERE abnormal")
        == cli.value("SELECT n_abnormal FROM arrhenius_fits")
        == 2
    )
    assert cli.value("SELECT avg(agreement) FROM epoch_consensus") > 0.6

    cli("run", other_microscopes.OTHER_RUN, other_microscopes.OTHER_LAB)
    assert 0.8 <= other_microscopes.other_run_slope(cli) <= 1.2
    boxes = cli.frame("FROM segments WHERE experiment = 'zebrafish-other-lab'")
    assert (len(boxes), boxes["field"].nunique()) == (23, 23)
    assert (boxes["x1"] - boxes["x0"]).between(110, 145).all()


def test_retimed_real_embryos_give_their_factors_and_the_published_energy_under_changed_imaging(cli, tmp_path):
    changes = [*list(SEEN.values())[1:14:3], *list(KEPT_OUT.values())[:3]]
    cli("run", *real_well.write_temperature_series(tmp_path, (1, 2, 3, 4, 5), (6, 7, 10), "series", changes))
    fit = cli.rows("FROM arrhenius_fits WHERE study = 'series'")[0]
    assert (fit["ea_kj_mol"], fit["n_temperatures"]) == (pytest.approx(65, abs=3), 8)
    tempos = cli.frame("SELECT field, temperature_c, tempo FROM tempo_slopes JOIN embryos USING (embryo_id)")
    planted = pd.merge(tempos, real_well.published_rates()).rename(columns={"rate": "factor"})
    errors = real_well.paired_errors(planted)["error"]
    assert len(errors) == 21
    assert errors.abs().mean(skipna=False) <= 0.03


@pytest.mark.parametrize(
    ("species", "published_c", "ea", "interval"),
    [("zebrafish", (23.5, 31.5), 65.27, (56.9, 73.6)), ("medaka", (18, 31), 77.18, (57.3, 97.1))],
)
def test_published_rates(cli, species, published_c, ea, interval):
    for options in (("--range", *published_c), ()):
        (fit,) = json.loads(cli("arrhenius", REAL_DATA / "rates" / f"{species}.csv", *options, "--format", "json"))
        assert (fit["ea_kj_mol"], fit["ea_low"], fit["ea_high"]) == pytest.approx((ea, *interval), abs=0.1)
        assert (fit["min_temperature_c"], fit["max_temperature_c"]) == published_c
    assert "Too few" in cli("arrhenius", REAL_DATA / "rates" / f"{species}.csv", "--range", 31, 32, code=1)


def test_a_labs_own_workbook_gives_a_fit_for_each_population(cli):
    ontario, superior = json.loads(
        cli("arrhenius", REAL_DATA / "rates" / "coregonine-hatching.xlsx", "--format", "json")
    )
    assert (ontario["genotype"], superior["genotype"], superior["n_temperatures"]) == ("ontario", "superior", 4)
    slope_k = np.polyfit(1 / (273.15 + np.array([2.0, 4.4, 6.9, 8.9])), np.log([180, 122, 80, 57]), 1)[0]
    assert ontario["ea_kj_mol"] == pytest.approx(8.314e-3 * slope_k)
