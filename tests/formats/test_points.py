import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.harness import REAL_DATA
from devtempo_assets.assets.listing import list_experiment
from devtempo_assets.assets.sheets import design_facts
from devtempo_assets.sheets.design import read_design
from devtempo_assets.sheets.sheet import make_sheet
from devtempo_models.errors import InputError
from devtempo_models.formats import point_table
from devtempo_models.formats.folder import scan_folder
from devtempo_models.formats.recording import ReadOptions
from devtempo_models.formats.selection import elapsed_origins_s, select

ROWS = [(0, 1.5, -2.0, 3.25), (0, 4.0, 5.5, 6.0), (1, 7.0, 8.0, 9.5), (2, 10.5, 11.0, 12.0), (2, 13.0, 14.0, 15.5)]
CLOUDS = [[list(row[1:]) for row in ROWS if row[0] == frame] for frame in range(3)]


def text(header, line="{t},{x},{y},{z}"):
    rows = (line.format(t=t, x=x, y=y, z=z, s=90 * t, n=n) for n, (t, x, y, z) in enumerate(ROWS))
    return "\n".join([header, *rows]) + "\n"


def read(folder, interval_min=1.5):
    """Each field's minutes and clouds, and the problems."""
    listing, fields = scan_folder(folder, format="points"), {}
    for position in listing.positions:
        frames = select(position, ReadOptions(frame_interval_min=interval_min)).frames
        with position.format.open(frames) as cloud_of:
            minutes = [(frame.clock_s - frames[0].clock_s) / 60 for frame in frames]
            fields[position.field] = minutes, [sorted(cloud_of(frame).tolist()) for frame in frames]
    return fields, " ".join(problem.reason for problem in listing.problems)


TRACKMATE = (
    "LABEL,ID,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME,VISIBILITY\nLabel,Spot ID,X,Y,Z,T,Frame,Visibility\n"
    "Label,Spot ID,X,Y,Z,T,Frame,Visibility\n,,(micron),(micron),(micron),(sec),,"
)
TABLES = {
    "plain": text("t,x,y,z"),
    "other order": text("Z (px)\tcell_name\tTime\tY\tX", "{z}\tAB{n}\t{t}\t{y}\t{x}"),
    "decimal commas": text("Frame;Centroid X;Centroid Y;Centroid Z", "{t};{x};{y};{z}").replace(".", ","),
    "aligned by spaces": text("# t x y z", "  {t}   {x}  {y} {z} "),
    "title, comment, total": text("Nuclei in x, y and z\n\n# 12 March\nt,x,y,z") + "\n# end\nTotal,36,36.5,46.25\n",
    "row names from R": text('"t" "x" "y" "z"', '"{n}" {t} {x} {y} {z}').replace('"0"', '"1"'),
    "repeated rows": text("t,x,y,z") + text("t,x,y,z"),
    "mastodon": text(
        "Label,ID,Spot frame,Spot position,Spot position,Spot position\n,,,X,Y,Z\n,,,(µm),(µm),(µm)",
        "c{n},{n},{t},{x},{y},{z}",
    ),
}
CLOCKED = {
    "seconds": text("time (s),x,y,z", "{s},{x},{y},{z}"),
    "trackmate": text(TRACKMATE, "ID{n},{n},{x},{y},{z},{s},{t},1") + "ID9,9,0,0,0,0,0,0\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", [*TABLES, *CLOCKED])
def test_tables_as_tools_and_people_save_them(tmp_path, name, encoding):
    (tmp_path / "e1.csv").write_text((TABLES | CLOCKED)[name], encoding, newline="\r\n")
    (tmp_path / "notes.txt").write_text("Imaged on the x, y stage.\n")
    (tmp_path / "plate_map.csv").write_text("well,x,y\nA1,1,2")
    assert read(tmp_path, None if name in CLOCKED else 1.5) == ({"e1": ([0, 1.5, 3], CLOUDS)}, "")


@given(
    st.lists(st.tuples(*[st.integers(-(10**7), 10**7)] * 3), min_size=6, max_size=30, unique=True),
    st.sampled_from([",", ";", "\t", " ", "|"]),
    st.permutations(["frame", "x", "y", "z"]),
    st.booleans(),
)
def test_any_table_comes_back_as_written(tmp_path_factory, points, separator, order, decimal_comma):
    rows = pd.DataFrame((np.array(points) + 0.5) / 50, columns=list("xyz")).assign(frame=np.arange(len(points)) % 3)
    folder, mark = tmp_path_factory.mktemp("table"), "," if decimal_comma and separator != "," else "."
    rows[order].to_csv(folder / "e.txt", sep=separator, decimal=mark, index=False)
    expected = [sorted(own[list("xyz")].to_numpy().tolist()) for _, own in rows.groupby("frame")]
    assert read(folder) == ({"e": ([0, 1.5, 3], expected)}, "")


@pytest.mark.parametrize("header", ["x,y,z\n", ""])
def test_a_file_for_each_frame_with_an_empty_one(tmp_path, header):
    for embryo in ("left", "right"):
        (tmp_path / embryo).mkdir()
        for frame, cloud in zip((8, 9, 10, 11), [*CLOUDS[:2], [], CLOUDS[2]], strict=True):
            (tmp_path / embryo / f"t{frame}.csv").write_text(header + "".join("{},{},{}\n".format(*p) for p in cloud))
    fields, problems = read(tmp_path)
    assert fields == dict.fromkeys(["left", "right"], ([0, 1.5, 4.5], CLOUDS))
    assert "embryo left has no points in frame 10" in problems


def test_names_give_a_clock_but_numbered_embryos_are_no_frames(tmp_path):
    for number in range(1, 7):
        for name in (f"a_{5 * number}min.csv", f"embryo{number}.csv"):
            (tmp_path / name).write_text(f"x,y,z\n{number},2,3\n")
    fields, problems = read(tmp_path, None)
    assert [minutes for minutes, _ in fields.values()] == [[0, 5, 10, 15, 20, 25]]
    assert problems.count("only one time point") == 6


def test_each_table_begins_at_its_start_age_and_a_late_one_must_have_its_own(tmp_path):
    for name, first in {"a": 0, "b": 100}.items():
        (tmp_path / f"{name}.csv").write_text("t,x,y,z\n" + "".join(f"{first + t},1,2,3\n" for t in range(50)))
    sheet = {"modality": "points", "frame_interval_min": "3", "start_age_hpf": "1", "reference": "true"}
    listed = list_experiment(tmp_path, design_facts(read_design(tmp_path, {}, sheet)), None)
    assert [own.position.field for own in listed.recordings] == ["a"]
    assert "begin 5.00 h after those of a" in listed.problems[0].reason
    (tmp_path / "plate_map.csv").write_text("file,start_age_hpf\na.csv,1\nb.csv,6")
    listed = list_experiment(tmp_path, design_facts(read_design(tmp_path, {}, sheet)), None)
    assert (listed.problems, elapsed_origins_s(listed.recordings)) == ([], {"a": 0, "b": 5 * 3600})


def test_rows_without_a_number_are_named_and_left_out(tmp_path):
    (tmp_path / "e.csv").write_text(text("Title\nt,x,y,z") + "2,NaN,1,1\n2,1,,1\n")
    fields, problems = read(tmp_path)
    assert fields["e"][1] == CLOUDS
    assert "missing or NaN in line 8, line 9" in problems


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text("t,x,y,depth"), "no column for z"),
        (text("id,x,y,z"), "no column for time"),
        (text("t,x,y,z,x", "{t},{x},{y},{z},0"), "could be `x`"),
        (text("t,x,y,z", "{t}.5,{x},{y},{z}"), "put its unit in the heading"),
        (text("t,x,y,z,Well", "{t},{x},{y},{z},{n}"), "several embryos"),
        (text("t,x,y,z").replace(".", ","), "line 2 has more cells"),
        (text("t,x,y,z") + "2,1,2,three\n", "line 7: z is 'three'"),
        (text("t,x,y,z") + '2,"1,2,3\n', "never closes"),
        (text("t,x,y,z", "{t},{x},{y},"), "column for z holds no number"),
        ("t;x;y;z\n0;1,250;980;3\n1;990;985;4\n", "decimal or thousands"),
        ("t;x;y;z\n0;1.250;980;3\n1;990;985;4\n", "decimal or thousands"),
        ("t,x,y,z\n", "no points"),
        ("1,2,3,4\n" * 100, "no header"),
    ],
)
def test_a_table_that_cannot_be_trusted_says_why(tmp_path, content, message):
    (tmp_path / "bad.csv").write_text(content)
    (tmp_path / "good.csv").write_text(TABLES["plain"])
    fields, problems = read(tmp_path)
    assert list(fields) == ["good"]
    assert message in problems


def test_parquet_is_refused_by_its_size_or_damage(tmp_path, monkeypatch):
    pd.DataFrame(ROWS, columns=list("txyz")).to_parquet(path := tmp_path / "e.parquet")
    assert read(tmp_path)[0]["e"][1] == CLOUDS
    monkeypatch.setattr(point_table, "MAX_ROWS", 4)
    (tmp_path / "long.parquet").write_bytes(path.read_bytes())
    path.write_bytes(path.read_bytes()[:-20])
    assert "not a whole Parquet file" in (problems := read(tmp_path)[1])
    assert "more than 4 points" in problems


@pytest.mark.skipif(not REAL_DATA.is_dir(), reason="needs the real data")
def test_starrynite_nuclei_that_are_not_valid_are_left_out():
    ((minutes, clouds),) = read(REAL_DATA / "formats" / "acetree")[0].values()
    assert (len(minutes), clouds[0]) == (40, [[227, 259, 16], [277, 330, 18]])
    assert clouds[9] == [[213, 246, 16], [222, 247, 16], [264, 318, 20]]


@pytest.mark.parametrize(
    "typed", ["0.22, 0.22, 1", "[0.22,0.22,1]", "0,22; 0,22; 1", "0.22 x 0.22 x 1 µm", "0,22 0,22 1"]
)
def test_voxel_sizes_as_typed(typed):
    assert make_sheet({"voxel_size_um": typed}, source="").voxel_size_um == (0.22, 0.22, 1)


@pytest.mark.parametrize("typed", ["0.22, 1", "0,22,1", "0,22,0,22,1", "1 1 -1", "nan"])
def test_voxel_sizes_that_are_not_three(typed):
    with pytest.raises(InputError, match="voxel_size_um"):
        make_sheet({"voxel_size_um": typed}, source="")
