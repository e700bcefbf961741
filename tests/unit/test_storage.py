import duckdb
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtempo_assets.settings import Home
from devtempo_assets.storage import parquet
from devtempo_assets.storage.bundles import rows_of
from devtempo_assets.storage.ledger import Ledger, Part
from devtempo_assets.tables import CROPS, PLATE_MAP


def test_bundles_show_just_the_current_files(tmp_path):
    ledger = Ledger(home := Home(tmp_path / "it's [odd]"))

    def write(number, value):
        return ledger.write(
            PLATE_MAP, f"r{number}", [{"experiment": f"r{number}", "place": "A", "key": "k", "value": value}]
        )

    def shown(files):
        sql = rows_of(home, PLATE_MAP, list(files.values()))
        return dict(duckdb.connect().execute(f"SELECT experiment, value FROM ({sql})").fetchall()), sql.count(
            ".parquet"
        )

    files = {number: write(number, "old") for number in range(40)}
    assert shown(files) == ({f"r{number}": "old" for number in files}, 1)
    files = {**files, 0: write(0, "new"), 40: write(40, "new")}
    del files[1]
    assert shown(files) == ({f"r{number}": "old" if number % 40 else "new" for number in files}, 5)
    files = {number: write(number, "newer") for number in files}
    assert shown(files) == ({f"r{number}": "newer" for number in files}, 1)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6))
def test_a_field_is_read_in_turn_without_splitting_an_embryo(tmp_path_factory, counts):
    ledger = Ledger(Home(tmp_path_factory.mktemp("home")))
    keys = [(f"e{embryo}", frame) for embryo, count in enumerate(counts) for frame in range(count)]
    rows = pd.DataFrame(keys, columns=["embryo_id", "frame"]).assign(experiment="r", jpeg=b"")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "_ROWS_IN_TURN", 4)
        chunks = list(ledger.read_in_turn(CROPS, Part("", "", {CROPS.name: ledger.write(CROPS, "r", rows)})))
    assert [size for own in chunks for size in own.groupby("embryo_id").size()] == counts
    assert max(map(len, chunks)) < max(counts) + 5
