import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtempo_assets.sheets.design import read_design
from devtempo_assets.sheets.rates import read_rates
from devtempo_assets.sheets.sheet import Sheet, parse_overrides
from devtempo_assets.sheets.values import parse_number
from devtempo_models.errors import InputError


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sheet")

    def read(text, *assignments, encoding="utf-8"):
        (folder / "Experiment.yml").write_bytes(text.encode(encoding))
        return read_design(folder, {}, parse_overrides(assignments)).sheet

    return read


@pytest.fixture(scope="module")
def rates(tmp_path_factory):
    path = tmp_path_factory.mktemp("rates") / "rates.csv"

    def read(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_rates(path).rows[["temperature_c", "rate"]].to_numpy().tolist()

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sheet_as_people_type_it(sheet, encoding):
    text = "# mine\r\nSpecies: Danio rerio\r\n\r\nTemperature C: 28,5 °C\r\nREFERENCE: Yes\r\nstart-age-hpf: 1.5 h\r\n"
    read = sheet(text + "clutch: 007\r\ncompound: no\r\ngenotype: +/-\r\ndose:\r\n", encoding=encoding)
    assert (read.species, read.temperature_c, read.reference, read.start_age_hpf) == ("zebrafish", 28.5, True, 1.5)
    assert (read.clutch, read.compound, read.genotype, read.dose) == ("007", "no", "+/-", None)


@pytest.mark.parametrize("typed", ["[23.5, 31.5]", "23.5 to 31.5", "23.5-31.5 °C", "23,5 - 31,5", "23.5,31.5"])
def test_ranges(sheet, typed):
    assert sheet(f"arrhenius_range_c: {typed}").arrhenius_range_c == (23.5, 31.5)


@pytest.mark.parametrize(
    ("fertilised", "started"),
    [("09:30", "11:00"), ("2026-03-04 23:30", "2026-03-05T01:00"), ("14.03.2026 9:30", "14 March 2026 11am")],
)
def test_the_start_age_from_two_times(sheet, fertilised, started):
    assert sheet(f"fertilised_at: {fertilised}\nfirst_frame_at: {started}").age_at_first_frame_hpf == 1.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("temprature_c: 28", "Did you mean `temperature_c`"),
        ("temperature_c: 82", "less than or equal to 50"),
        ("frame_interval_min: 120 s", "not a number in minutes"),
        ("frame_interval_min: 0", "greater than 0"),
        ("start_age_hpf: 1:30", "not a number"),
        ("dose: 1,500", "decimal or thousands"),
        ("reference: true", "start_age_hpf"),
        ("reference: maybe", "true or false"),
        ("study: a\nStudy: b", "given twice"),
        ("study:a", "colon and a space"),
        ("study: a\nreference=true\ncontrol: no", "line 2"),
        ("sheet:\n  study: a", "nested"),
        ("fertilised_at: 09:30", "first_frame_at"),
        ("fertilised_at: 03/04/2026 09:30", "day or month"),
        ("fertilised_at: 09:30\nfirst_frame_at: 2026-03-14 11:00", "alike"),
        ("fertilised_at: 23:30\nfirst_frame_at: 01:00", "before"),
        ("study: " + "[" * 5000, "key: value"),
        ("#" * 70_000, "at most"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_is_named(sheet, text, message):
    with pytest.raises(InputError, match=message) as caught:
        sheet(text)
    assert caught.value.path.endswith("Experiment.yml")


def test_set_overrides_the_sheet_and_is_checked_alone(sheet):
    assert sheet("start_age_hpf: 2\nstudy: a", "Reference=true", "study=B=1").study == "b=1"
    for bad in ("refrence=true", "reference", "temperature_c=warm"):
        with pytest.raises(InputError, match="--set"):
            parse_overrides([bad])


@given(st.sampled_from(list(Sheet.model_fields)), st.text(max_size=20))
def test_any_value_gives_a_sheet_or_a_message(sheet, key, value):
    with contextlib.suppress(InputError):
        assert isinstance(sheet(f"{key}: {value}"), Sheet)


@given(st.floats(-1e6, 1e6), st.sampled_from(".,"))
def test_numbers_round_trip(number, mark):
    assert parse_number(repr(number).replace(".", mark), decimal_comma=True) == number


@pytest.mark.parametrize("typed", ["1,250.5", "1.250,5", "1 250,5", "1'250.5"])
def test_thousands_that_can_mean_one_thing_only(typed):
    assert parse_number(typed) == 1250.5


@given(
    st.lists(st.tuples(st.integers(0, 400), st.integers(1, 5000)), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", ".")]),
    st.sampled_from([("temperature_c", "rate"), ("Temperature (°C)", "Growth rate"), ("TEMP", "Tempo")]),
    st.sampled_from(["", "Rate by temperature, 2026\n\n"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_rates_as_spreadsheets_save_them(rates, numbers, marks, header, title, newline, encoding):
    rows, (delimiter, decimal) = [[t / 10, r / 1000] for t, r in numbers], marks
    lines = [header, *([str(value).replace(".", decimal) for value in row] for row in rows)]
    assert rates(title + newline.join(delimiter.join(line) for line in lines), encoding) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("24,0.6\n28,1.0", "no line names the columns"),
        ("temperature_c,rate\n24,5,0,6", "line 2: it has more cells"),
        ("temperature_c,rate\n24,fast", "line 2: 'fast' is not a number"),
        ("temperature_c,rate\n#DIV/0!,1", "line 2"),
        ("temperature_c,rate\n301,1", "°C"),
        ("temperature_c,rate\n,1", "line 2"),
        ("temperature_c,rate\n24,0", "logarithm"),
        ("temperature_c,rate,tempo\n24,1,2", "two columns"),
        ("temperature_c,rate\n", "no rates"),
    ],
)
def test_bad_rates_are_named(rates, text, message):
    with pytest.raises(InputError, match=message):
        rates(text)
