"""The sensor's decisions, on real folders, with the time passed in."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from benchmarks.layouts import write_layout
from benchmarks.nuclei import write_run
from devtempo_assets.settings import Home
from devtempo_assets.sheets.facility import TEMPLATE, read_settings
from devtempo_assets.storage.experiments import experiment_ids, follow_settings, load_experiment, unregister
from devtempo_assets.storage.home import open_home
from devtempo_assets.watch.intake import taking_in
from devtempo_assets.watch.state import load_handled, load_seen
from devtempo_assets.watch.tick import look
from devtempo_models.errors import InputError
from devtempo_models.simulation.epiboly import Epiboly
from tests.listing import STACK

WELLS = dict.fromkeys(["A01", "A02"], (STACK // 16).astype("u1"))


@dataclass
class Facility:
    home: Home
    share: Path
    now: float = 1e9

    def after(self, minutes, budget_s=10):
        """The experiments that a tick at that time, and its job, would look at. None if no job starts."""
        self.now += 60 * minutes
        settings = read_settings(self.home)
        due = look(self.home, settings, self.now, budget_s=budget_s).due
        with taking_in(self.home, settings, {f: load_seen(self.home, f).changed_at for f in due}, self.now) as ids:
            return ids if due else None


@pytest.fixture
def facility(tmp_path):
    home = open_home(Home(tmp_path / "home"), create=True)
    (share := tmp_path / "Core").mkdir()
    home.settings.write_text(f"Watch:\n  - folder: {share}\n    sheet:\n      species: medaka")
    return Facility(home, share)


def test_a_run_is_taken_in_once_it_has_settled_whatever_its_dates_say(facility):
    folder = write_layout("imagej", facility.share / "Run 1", WELLS, 5)
    stack = folder / "A01.tif"
    whole = stack.read_bytes()
    for content in (bytes(len(whole)), whole):
        stack.write_bytes(content)
        os.utime(stack, (0, 0))
        assert [facility.after(9), facility.after(9)] == [None, None]
    os.utime(stack)
    (folder / "Thumbs.db").write_text("someone looked")
    assert [facility.after(2), facility.after(60)] == [["run-1"], None]
    experiment = load_experiment(facility.home, "run-1")
    assert experiment.defaults == {"study": "run-1", "reference_set": "Core", "species": "medaka"}

    (folder / "plate_map.csv").write_text("well,condition\nA1,a")
    assert [facility.after(0), facility.after(0)] == [[], None]
    (folder / "A03.tif").write_bytes(whole)
    assert [facility.after(1), facility.after(10)] == [None, ["run-1"]]
    # A day on, only its sheets are read.
    assert facility.after(25 * 60) is None
    (folder / "A04.tif").write_bytes(whole)
    (folder / "experiment.yaml").write_text("study: a")
    assert [facility.after(1), facility.after(60)] == [[], None]


@pytest.mark.parametrize(
    ("layout", "victim", "reason"),
    [
        ("imagej", "A02.tif", "Copy it again"),
        ("acquifer", "*A002*LO006*", "partly blank"),
        ("ome_linked", "run_A02_1*", "Copy it again"),
        ("png_folders", "A02/img000[345].png", "has 3 frames"),
        ("png_folders", "A0[12]/img0002.png", "frames missing"),
    ],
)
@pytest.mark.parametrize("mended", [True, False])
def test_a_stalled_copy_waits_until_it_is_whole_or_patience_ends(facility, layout, victim, reason, mended):
    folder = write_layout(layout, facility.share / "run", WELLS, 5)
    whole = {path: path.read_bytes() for path in folder.glob(victim)}
    for path, content in whole.items():
        path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
        if layout == "png_folders":
            path.unlink()
    assert [facility.after(0), facility.after(11), facility.after(30)] == [None, [], None]
    assert reason in load_handled(facility.home, folder).held_because
    assert experiment_ids(facility.home) == []
    for path, content in whole.items() if mended else ():
        path.write_bytes(content)
    assert [facility.after(1), facility.after(11 if mended else 20), facility.after(90)] == [None, ["run"], None]


def test_a_run_of_points_waits_for_its_table_to_be_whole(facility):
    folder = write_run(
        facility.share / "nuclei", {"e1": Epiboly(0).recording(interval_min=100)}, frame_interval_min=100
    )
    whole = (table := folder / "e1.parquet").read_bytes()
    table.write_bytes(whole[:-100])
    assert (facility.after(0), facility.after(11)) == (None, [])
    table.write_bytes(whole)
    assert (facility.after(1), facility.after(11)) == (None, ["nuclei"])


def test_other_folders_a_removed_run_and_an_offline_share_start_nothing(facility, tmp_path):
    (facility.share / "protocols").mkdir()
    (facility.share / "protocols" / "a.txt").touch()
    write_layout("imagej", facility.share / os.fsdecode("Größe".encode("cp1252")), WELLS, 5)
    write_layout("imagej", facility.share / "run", WELLS, 5)
    assert [facility.after(0), facility.after(11), facility.after(90)] == [None, ["run"], None]
    facility.share.rename(tmp_path / "away")
    assert "mounted" in look(facility.home, read_settings(facility.home), facility.now).offline[0].reason
    (tmp_path / "away").rename(facility.share)
    assert [facility.after(1), facility.after(90)] == [None, None]
    unregister(facility.home, "run")
    (facility.share / "run" / "experiment.yaml").write_text("study: a")
    assert (facility.after(90), experiment_ids(facility.home)) == (None, [])


def test_a_survey_that_outlasts_a_tick_goes_on_in_the_next(facility):
    folder = write_layout("png_folders", facility.share / "run", WELLS, 5)
    ticks = [facility.after(1, budget_s=0) for _ in range(45)]
    assert ticks.count(["run"]) == 1
    assert ticks.index(["run"]) > 25
    slowly = load_seen(facility.home, folder)
    facility.after(1), facility.after(1)
    assert load_seen(facility.home, folder).changed_at == slowly.changed_at


def test_defaults_follow_the_settings_and_outlast_them(facility):
    write_layout("imagej", facility.share / "anna" / "run", WELLS, 5)
    facility.home.settings.write_text(f"watch:\n  folder: {facility.share}\n  depth: 2\n  name: lab")
    assert [facility.after(0), facility.after(11)] == [None, ["run"]]
    for text in (facility.home.settings.read_text() + "\n  sheet: {study: all}", TEMPLATE):
        facility.home.settings.write_text(text)
        follow_settings(facility.home, read_settings(facility.home))
        assert load_experiment(facility.home, "run").defaults == {"study": "all", "reference_set": "lab"}


def test_the_template_is_valid_once_its_comments_are_lifted(facility):
    facility.home.settings.write_text("\n".join(line.removeprefix("# ") for line in TEMPLATE.splitlines()[1:]))
    settings = read_settings(facility.home)
    assert (settings.watch[0].name, settings.nightly_at.hour, "example.org" in repr(settings)) == ("imaging", 2, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wach: /a", "Did you mean `watch`"),
        ("watch: /a\nwatch: /b", "given twice"),
        ("watch: [/a/x, /b/X]", "own `name`"),
        ("watch: [/a, /a/b]", "overlap"),
        ("watch:\n  - name: a", "needs `folder`"),
        ("watch:\n  - folder: /a\n    sheet: {temperature_c: warm}", "not a number"),
        ("watch:\n  - folder: /a\n    settle_min: 0", "greater than 0"),
        ("webhook: chat", "starts with https"),
        ("nightly_at: late", "not a time"),
    ],
)
def test_a_mistake_in_the_settings_is_named(facility, text, message):
    facility.home.settings.write_text(text)
    with pytest.raises(InputError, match=message):
        read_settings(facility.home)
