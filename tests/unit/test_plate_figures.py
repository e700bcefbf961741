from itertools import product
from string import ascii_uppercase

import numpy as np
import pandas as pd
import pytest

from devtempo_assets.reports.drawing import vector
from devtempo_assets.reports.plates import plate_figure, summarize_wells

ROW_NAMES = [*ascii_uppercase, "AA", "AB", "AC", "AD", "AE", "AF"]


@pytest.mark.parametrize(("row_count", "column_count"), [(1, 15), (16, 24), (32, 48)])
def test_each_well_is_drawn_in_its_position(row_count, column_count):
    wells = [f"{row}{column + 1:02d}" for row, column in product(ROW_NAMES[:row_count], range(column_count))]
    tempos = np.linspace(0.5, 1.5, len(wells))
    embryos = pd.DataFrame({"well": wells, "field": wells, "tempo": tempos, "experiment": "plate", "group": "all"})
    # The last well is known only by its field's name.
    embryos = embryos.assign(counted=True, well=embryos["well"][:-1]).sample(frac=1, random_state=0)
    figure = plate_figure("screen", summarize_wells(embryos), (0.5, 1.5))
    assert figure.axes[0].collections[0].get_array().ravel().tolist() == pytest.approx(tempos)
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ROW_NAMES[:row_count]
    assert b"<svg" in vector(figure, "svg")


def test_fields_of_different_groups_with_one_well_name_are_not_averaged():
    embryos = pd.DataFrame({"field": ["ctrl_A1", "drug_A1"], "group": ["ctrl", "drug"], "tempo": [1.0, 0.6]})
    cells = summarize_wells(embryos.assign(well="A01", experiment="run", counted=True))
    assert dict(zip(cells["plate"], cells["mean_tempo"], strict=True)) == {"run: ctrl": 1.0, "run: drug": 0.6}
