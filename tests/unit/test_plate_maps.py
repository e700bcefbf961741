import contextlib
import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.harness import REAL_DATA
from devtempo_assets.assets.sheets import design_facts, mismatches, values_of
from devtempo_assets.sheets.design import read_design
from devtempo_assets.sheets.plate_map import read_plate_map
from devtempo_assets.sheets.rate_columns import Columns
from devtempo_assets.sheets.rates import read_rates
from devtempo_models.errors import InputError
from devtempo_models.formats.wells import well_in


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def text_map(folder, text):
    (folder / "plate_map.csv").write_text(text)
    return read_plate_map(folder / "plate_map.csv")


@given(
    st.dictionaries(
        st.tuples(st.sampled_from("ABCH"), st.integers(1, 12)),
        st.sampled_from(["007", "1E5", "NA", "no", "1", "2", "A", "+/-", "#3", "a, b; c", '5" dish', "größer"]),
        min_size=1,
    ),
    st.sampled_from(["{0}{1}", "{0}{1:02d}", "{2}{1:03d}", " {0}-{1} "]),
    st.sampled_from(["long", "rows and columns", "grid", "turned grid"]),
    st.sampled_from([",", ";", "\t", "xlsx"]),
    st.sampled_from([[], [["Plate 3, 14 March"], []]]),
)
def test_every_way_of_keeping_a_map_reads_alike(tmp_path_factory, cells, spelling, shape, saved_as, title):
    grid = [["Clutch", *range(1, 13)], *([r, *(cells.get((r, c), "") for c in range(1, 13))] for r in "ABCDEFGH")]
    rows = (
        title
        + {
            "long": [["Well", "Clutch"], *([spelling.format(r, c, r.lower()), v] for (r, c), v in cells.items())],
            "rows and columns": [["clutch", "Row", "Col"], *([v, r, c] for (r, c), v in cells.items())],
            "grid": grid,
            "turned grid": [list(column) for column in zip(*grid, strict=True)],
        }[shape]
    )
    path = tmp_path_factory.mktemp("map") / ("map.xlsx" if saved_as == "xlsx" else "map.csv")
    if saved_as == "xlsx":
        workbook(path, Sheet1=rows, Notes=[["Ask about the well lids"]])
    else:
        csv.writer(text := io.StringIO(), delimiter=saved_as).writerows(rows)
        path.write_bytes(text.getvalue().encode("utf-8-sig"))
    assert read_plate_map(path) == {f"{r}{c:02d}": {"clutch": value} for (r, c), value in cells.items()}


def test_a_workbook_with_a_grid_for_each_variable(tmp_path):
    path = workbook(
        tmp_path / "Plate Map.xlsx",
        **{"Dose (µM)": [[], [None, None, 1, 2, 3], [None, "A", 1, 2, 3], [None, "B", 0.1, None, "5 mM"]]},
        Treatment=[["Tuesday's plate"], [None, 1, 2, 3], ["A", "drug"], ["B", "DMSO"]],
        more=[["clutch", 1, 2], ["A", 7], [], ["Dish lid"], [None, 1, 2], ["B", "on"]],
    )
    book = openpyxl.load_workbook(path)
    book["Treatment"].merge_cells("B3:D3")
    book["more"]["B2"].number_format = "000"
    book.save(path)
    design = read_design(tmp_path, {}, {"condition": "unlisted"})
    assert {well: (s.condition, s.dose, s.dose_unit, s.clutch) for well, s in design.by_place.items()} == {
        "A01": ("drug", 1, "µM", "007"),
        "A02": ("drug", 2, "µM", None),
        "A03": ("drug", 3, "µM", None),
        "B01": ("DMSO", 0.1, "µM", None),
        "B03": ("unlisted", 5, "mM", None),
    }
    assert design.typed["B01"]["dish_lid"] == "on"


def test_one_label_in_several_spellings_is_one_group_but_alleles_are_not(tmp_path):
    places = text_map(tmp_path, "well,condition,genotype\nA1,dmso.,AA\nA2,DMSO,Aa\nA3,DMSO,aa\nTotal,3,3")
    assert [tuple(values.values()) for values in places.values()] == [("DMSO", "AA"), ("DMSO", "Aa"), ("DMSO", "aa")]


def test_labels_beside_a_grid_and_two_columns_for_one_key(tmp_path):
    assert text_map(tmp_path, "drug,1,2,Line\nA,x,,wt")["A02"] == {"genotype": "wt"}
    assert text_map(tmp_path, "# well, dose\nWell,Group,Treatment\nA1,dark,x")["A01"]["condition"] == "dark, x"


@pytest.mark.parametrize(
    ("text", "rates"),
    [
        ("temp,dpf,count\n4,10,1\n4,20,5\n4,30,1\n8,5,0", [1 / 20]),
        ("temp,duration,unit\n4,2,days\n8,24,hours", [1 / 48, 1 / 24]),
        ("temp,Rate (%),days to hatch\n4,95,10 d", [0.1]),
        ("temp,replicate,rate\n4,1,0.5\n4,SD,0.01", [0.5]),
    ],
)
def test_counts_units_percentages_and_spreads_in_a_table_of_rates(tmp_path, text, rates):
    (tmp_path / "a.csv").write_text(text)
    assert read_rates(tmp_path / "a.csv").rows["rate"].tolist() == rates


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("temp,genotpye,rate\n4,a,1", "meant to be `genotype`"),
        ("Fish\ntemp,rate\n4,1\nFrog\ntemp,rate\n4,2", "second table"),
        ("temp,days\n4,3\n\ntemp,hours\n8,40", "second table"),
        ("strain,temp,rate\na,4,1\n,8,2\nb,4,1\n,8,3", "Fill it down"),
    ],
)
def test_tables_of_rates_that_would_pool_groups_are_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_rates(tmp_path / "a.csv")


def test_a_lone_grid_holds_conditions_and_may_skip_columns(tmp_path):
    places = text_map(tmp_path, "Tuesday\n;2;3;7\nB;a;b\0;c")
    assert places == {"B02": {"condition": "a"}, "B03": {"condition": "b"}, "B07": {"condition": "c"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("well,condition\nA1,a\na01,b", "line 3: A01 has both 'a' and 'b'"),
        ("well,condition\n,a", "line 2 has values but no well"),
        ("well,genotpye\nA1,a", "meant to be `genotype`"),
        ("well,Temperature (°F)\nA1,82", "meant to be `temperature_c`"),
        ("well,dose,Dose\nA1,1,2", "two columns"),
        ("well,dose\nA1,0,5", "more cells"),
        ("well,dose\nA1,lots", "A01: `dose`"),
        ("well,condition\nA1,#REF!", "spreadsheet error"),
        ('well,condition\nA1,"a\nA2,b\n', "line 2 opens a quote"),
        ("well,file_pattern\nA1,{t}", "cannot differ by well"),
        ("well,reference\nA1,yes", "A01: a reference needs"),
        ("A1,a\nA2,b", "no column called `well`"),
        ("well,condition\n", "no values"),
        (",1,2\nA,0,5,1,5", "more cells"),
        ("x" * 20_000_001, "at most"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "plate_map.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_design(tmp_path, {}, {})


@given(st.text(alphabet='AB12,;\t\n"# well', max_size=40))
def test_any_text_gives_a_map_or_a_message(tmp_path_factory, text):
    with contextlib.suppress(InputError):
        assert text_map(tmp_path_factory.mktemp("map"), f"well,condition\n{text}")


def test_the_well_wins_then_set_then_the_sheet_then_the_shares_defaults(tmp_path):
    (tmp_path / "experiment.yaml").write_text("reference: true\ngenotype: sheet\nclutch: sheet\ncompound: sheet")
    text_map(tmp_path, "well,start age (h),compound,control,lid\nA1,2,well,x,on\nA2,3,,,\nA3,3,,,off\nH12,3,,,")
    facts = design_facts(
        read_design(tmp_path, {"study": "share", "genotype": "share"}, {"clutch": "set", "compound": "set"})
    )
    keys = ("study", "genotype", "clutch", "compound", "control", "reference", "start_age_hpf")
    assert [values_of(facts, "x", "A01")[key] for key in keys] == ["share", "sheet", "set", "well", True, True, 2]
    assert [values_of(facts, "x", "B01")[key] for key in keys[3:]] == ["set", False, False, None]
    assert facts["labels"] == ["lid"]
    imaged = {"a": "A01", "b": "A02", "c": "A03", "d": None, "empty": None}
    unmatched, unmapped = mismatches(facts, imaged, {"a": "A01", "d": "B01"})
    assert "no images match H12." in unmatched
    assert "nothing of B01," in unmapped


def test_the_end_of_a_fields_name_is_not_taken_for_its_well(tmp_path):
    text_map(tmp_path, "well,condition\nB3,right\nF2,wrong")
    assert values_of(design_facts(read_design(tmp_path, {}, {})), "B03_f2", well_in("B03_f2"))["condition"] == "right"


def test_fields_without_wells_are_matched_by_name(tmp_path):
    text_map(tmp_path, "position,well,condition\nPos0,C3,a\nEmbryo 2.tif,C4,b")
    facts = design_facts(read_design(tmp_path, {}, {}))
    found = [values_of(facts, field, None) for field in ("run_1_Pos0", "embryo 2", "run_1_Pos1")]
    assert [(values["well"], values["condition"]) for values in found] == [("C03", "a"), ("C04", "b"), (None, None)]


@pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the real data is not here; see docs/accuracy.md")
def test_a_real_384_well_map():
    places = read_plate_map(REAL_DATA / "formats" / "plate-map-384.tsv")
    assert (len(places), places["A02"]) == (384, {"solvent": "DMSO"})
    assert places["A01"]["broad_sample"] == "BRD-A86665761-001-01-1"


def test_durations_by_named_columns_groups_and_rows(tmp_path):
    rows = [["Bath", "Tank", "Keep", "Hatched", "Eyed"]]
    rows += [[t, line, "y", days / t, None] for t in (4, 8) for line in ("007", "1E5") for days in (80, 400, 4000)]
    path = workbook(tmp_path / "lab.xlsx", info=[["# about"]], data=[["# hatching"], *rows, [4, "007", "n", 1, 9]])
    with pytest.raises(InputError, match="--temperature"):
        read_rates(path)
    rates = read_rates(path, Columns("bath", durations=["Hatched"], groups=["Tank"], where={"Keep": "Y"})).rows
    expected = [[line, t, t / 400, 3] for line in ("007", "1E5") for t in (4, 8)]
    assert rates[["group", "temperature_c", "rate", "n"]].to_numpy().tolist() == expected
    assert set(read_rates(path, Columns("bath", durations=["Hatched", "Eyed"])).rows["group"]) == {"Hatched", "Eyed"}
    with pytest.raises(InputError, match="They are: Bath, Tank"):
        read_rates(path, Columns("bath", durations=["Hatched"], groups=["room"]))


def test_rates_as_grids_or_on_a_sheet_each(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Temperature=[[None, 1, 2], ["A", 24, 28]], Tempo=[[None, 1, 2], ["A", 0.7, 1]])
    assert read_rates(path).rows[["temperature_c", "rate"]].to_numpy().tolist() == [[24, 0.7], [28, 1]]
    path = workbook(tmp_path / "b.xlsx", fish=[["temp", "rate"], [24, 0.7]], frog=[["temp", "rate"], [18, 0.2]])
    assert read_rates(path).rows["study"].tolist() == ["fish", "frog"]
    assert read_rates(path, Columns(worksheet="Frog")).rows["rate"].tolist() == [0.2]


def test_a_point_among_decimal_commas_is_not_taken_for_a_decimal(tmp_path):
    (tmp_path / "plate_map.csv").write_text("well;dose\nA1;1,5\nA2;1.000")
    with pytest.raises(InputError, match=r"A02: `dose` '1\.000' could be"):
        read_plate_map(tmp_path / "plate_map.csv")


@pytest.mark.parametrize(
    ("plate_map", "overrides", "expected"),
    [
        pytest.param("well,condition,control\nA1,solvent,yes\nA2,drug,", {}, ["A01"], id="controls"),
        pytest.param("well,compound,dose\nA1,X,0\nA2,X,1", {}, ["A01"], id="dose 0"),
        pytest.param("well,clutch,compound\nA1,c,\nA2,c,X", {}, ["A01", "A03"], id="no compound"),
        pytest.param("well,control\nA2,no", {"control": "true"}, ["A01", "A03"], id="controls in the sheet"),
        pytest.param("well,control,reference\nA1,yes,\nA2,,yes", {}, ["A01", "A02"], id="a cell takes precedence"),
        pytest.param("well,clutch\nA1,c1\nA2,c2", {}, ["A01", "A02", "A03"], id="no treatment"),
    ],
)
def test_a_run_level_reference_means_the_untreated_wells(tmp_path, plate_map, overrides, expected):
    (tmp_path / "plate_map.csv").write_text(plate_map)
    facts = design_facts(read_design(tmp_path, {}, {"reference": "true", "start_age_hpf": "2", **overrides}))
    assert [well for well in ("A01", "A02", "A03") if values_of(facts, well, well)["reference"]] == expected
