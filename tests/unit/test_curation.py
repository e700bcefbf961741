import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtempo_assets.sheets.decisions import read_decisions
from devtempo_assets.storage.delivery import delivering, files_in
from devtempo_assets.text import csv_value
from devtempo_models.errors import InputError

REASONS = (
    st.text("ab=+-@,;\"'µ<", min_size=1, max_size=12).map(lambda text: f"{text}x").filter(lambda own: own[0] != "'")
)


@given(st.lists(st.tuples(REASONS, st.integers(0, 99)), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_a_file_of_decisions_is_read_as_it_was_written(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("decisions") / "marks.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        typed = [(f"run_a_e{n}", csv_value(reason), start / 4) for n, (reason, start) in enumerate(rows)]
        csv.writer(file, delimiter=separator).writerows([("Embryo ID", "Reason", "From (h)"), *typed])
    assert [(own.reason, own.from_h * 4) for own in read_decisions(path)] == rows


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("embryo,reason,exclude\na_b,why,no", "is not read"),
        ("embryo,experiment,reason\n,run,why", "names no embryo"),
        ("embryo,reason,from_h,to_h\na_b,why,5,2", "comes before"),
        ("embryo,reason,action\na_b,why,dead", "time of death"),
    ],
)
def test_a_file_that_could_strike_out_more_than_was_meant_is_refused(tmp_path, text, fault):
    (tmp_path / "marks.csv").write_text(text)
    with pytest.raises(InputError, match=fault):
        read_decisions(tmp_path / "marks.csv")


def test_a_delivery_replaces_its_own_files_and_no_others(tmp_path):
    def deliver(**files):
        with delivering(tmp_path) as scratch:
            for name, text in files.items():
                (scratch / name).write_text(text)
        return {name: path.read_text() for name, path in files_in(tmp_path).items()}

    (tmp_path / "mine").write_text("notes")
    deliver(a="1", b="1", c="1")
    (tmp_path / "c").write_text("edited")
    assert deliver(a="2") == {"a": "2", "c": "edited", "mine": "notes"}
    for name in ("mine", "c"):
        with pytest.raises(InputError, match="nothing was written"):
            deliver(a="3", **{name: "3"})
    assert (tmp_path / "a").read_text() == "2"
