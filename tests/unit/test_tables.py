from pathlib import Path

import numpy as np
import pytest

from devtempo_assets.reports.dictionary import data_dictionary
from devtempo_assets.tables import TEMPO_SLOPES
from devtempo_assets.tables.declaration import InvalidRowsError

ROW = {"experiment": "a", "embryo_id": "1", "tempo": 1.0, "n_frames": 9, "model_version": 1, "in_sample": False}


def test_rows_get_the_declared_schema_and_nan_becomes_null():
    table = TEMPO_SLOPES.to_arrow([{**ROW, "embryo_id": "2", "delay_h": 0.5}, {**ROW, "delay_h": np.nan}])
    assert table.schema == TEMPO_SLOPES.schema
    assert table["delay_h"].to_pylist() == [None, 0.5]


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ([ROW, ROW], "key repeats"),
        ([{**ROW, "speed": 1}], "undeclared"),
        ([{**ROW, "model_version": None}], "has nulls"),
        ([{**ROW, "n_frames": -1}], "below 0"),
        ([{**ROW, "tempo": np.inf}], "infinite"),
        ([{**ROW, "tempo": None}], "either tempo or withheld_reason"),
        ([{**ROW, "withheld_reason": "why"}], "either tempo or withheld_reason"),
    ],
)
def test_rows_that_break_the_declaration_are_never_stored(rows, fault):
    with pytest.raises(InvalidRowsError, match=fault):
        TEMPO_SLOPES.to_arrow(rows)


def test_the_data_dictionary_is_current():
    page = Path(__file__).parents[2] / "docs" / "tables.md"
    assert page.read_text(encoding="utf-8").strip() == data_dictionary(), "run `make docs`"
