import duckdb
import numpy as np
import pandas as pd

from benchmarks.statistics import two_groups
from devtempo_assets import tables as t
from devtempo_assets.reports.export.statistical_methods import describe_statistics
from devtempo_assets.reports.rows import records
from devtempo_models.analysis.comparisons import compare_study
from devtempo_models.analysis.temperature_series import fit_series
from tests.unit.test_arrhenius import rates
from tests.unit.test_effects import NO_PERIODS, study


def write_paragraph(rows_by_table):
    with duckdb.connect() as database:
        for table in t.ALL_TABLES:
            database.register(table.name, table.frame(rows_by_table.get(table, [])))
        return " ".join(describe_statistics(lambda sql: records(database.sql(sql).df())))


def describe_series(clutches, outlier_factor):
    """Fit 4 runs of 6 embryos. The first embryo's tempo is multiplied by `outlier_factor`."""
    temperature_c, elapsed_h = np.repeat([22.0, 25, 28, 31], 6), np.arange(0, 20, 0.5)
    tempos = rates(temperature_c) * np.tile([0.98, 1.02], 12) * np.r_[outlier_factor, np.ones(23)]
    embryos = pd.DataFrame({"temperature_c": temperature_c, "tempo": tempos, "clutch": np.tile(clutches, 12)})
    embryos = embryos.assign(experiment=temperature_c.astype(str), embryo_id=embryos.index.astype(str))
    embryos = embryos.assign(excluded=False, abnormal=False, death_elapsed_h=np.nan)
    frames = embryos[["embryo_id", "tempo"]].merge(pd.Series(elapsed_h, name="elapsed_h"), how="cross")
    stage_hpf = 2 + frames.pop("tempo") * frames["elapsed_h"]
    fit, runs, used = fit_series(
        embryos, frames.assign(stage_hpf=stage_hpf, stage_unsmoothed_hpf=stage_hpf, weight=1.0), []
    )
    used = used.assign(study="s").reindex(columns=t.ARRHENIUS_EMBRYOS.schema.names)
    return write_paragraph(
        {
            t.ARRHENIUS_FITS: [fit | {"study": "s"}],
            t.ARRHENIUS_POINTS: runs.assign(study="s"),
            t.ARRHENIUS_EMBRYOS: used,
        }
    )


def test_arrhenius_steps_are_named_only_if_they_ran():
    plain, adjusted = describe_series(["a", "a"], 1), describe_series(["a", "b"], 0.5)
    assert "refitted over the stages that the runs shared (2.0 to 13.0 hpf)" in plain
    assert ("robust standard deviations" in plain, "each clutch" in plain) == (False, False)
    assert "without 1 of 24 embryos that lay more than 15% and 3.5 robust" in adjusted
    assert "offset in ln rate for each clutch" in adjusted


def test_an_assumed_sd_between_wells_is_named_only_if_it_was_used():
    few_wells, many_wells = (
        write_paragraph({t.COMPARISONS: [group.key | group.row for group in compare_study(study(rows), NO_PERIODS)]})
        for rows in (two_groups(8, per_well=4), two_groups(24, per_well=4))
    )
    assert "between wells of 0.015 in tempo and 0.2 h in delay was assumed" in few_wells
    assert ("t-tests" in many_wells, "assumed" in many_wells, "activation" in many_wells) == (True, False, False)
