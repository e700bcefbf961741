"""Backups, cleaning, the doctor, and the layout that later versions must still read."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml

from benchmarks import crashes
from devtempo_assets.storage.mounts import mount_fault
from tests.recordings import write_stack

ROOT = Path(__file__).parents[2]


def test_a_cleaned_home_is_restored_with_the_same_tables_and_stages_a_new_run(copied, cli, tmp_path):
    copied("exclude", "cold_A01-PO01_e01", "--reason", "bubble")
    before = crashes.tables(copied.home)
    n_files = re.search(r"would delete ([1-9]\d+) files", copied("clean", "--dry-run"))[1]
    assert f"Deleted {n_files} files" in copied("clean")
    assert "Deleted 0 files" in copied("clean")
    assert "already up to date" in copied("run")
    copied("backup", backup := tmp_path / "backup.zip")
    assert "exists already" in copied("backup", backup, code=1)
    assert "not empty" in copied("restore", backup, code=1)
    shutil.rmtree(copied.home)

    (damaged := tmp_path / "damaged.zip").write_bytes(backup.read_bytes().replace(b"bubble", b"rubble"))
    assert "damaged" in cli("restore", damaged, code=1)
    with zipfile.ZipFile(newer := tmp_path / "newer.zip", "w") as archive:
        archive.writestr("devtempo.json", '{"format_version": 99}')
    assert "Upgrade devtempo" in cli("restore", newer, code=1)
    cli("restore", backup)
    assert crashes.differing(cli.home, before) == []
    cli("run", write_stack(tmp_path / "new" / "a.tif", tempo=1.2).parent, "--set", "frame_interval_min=30")
    assert cli.value("SELECT tempo FROM tempo_slopes WHERE experiment = 'new'") == pytest.approx(1.2, abs=0.06)

    assert "FAILED" not in cli("doctor")
    (cli.home / cli.value("SELECT path FROM models") / "training_embryos.json").write_text("{}")
    (cli.home / "settings.yaml").write_text(f"watch: {tmp_path / 'unmounted'}")
    assert re.findall(r"(\w+) +FAILED", cli("doctor", code=1)) == ["shares", "models"]


def stored_layout(home):
    """Each kind of file that cannot be made again at once, with its keys or columns."""
    layout = {}
    for path in sorted(home.rglob("*")):
        name = path.relative_to(home).as_posix()
        if not path.is_file() or not re.match(r"devtempo.json|exclusions|experiments|ledger|mlflow|tables", name):
            continue
        kind = re.sub(r"[0-9a-f]{24,}", "HASH", re.sub(r"cold|reference|_all", "PARTITION", name))
        kind = re.sub(r"(?<=ledger/PARTITION/)\w+", "STEP", re.sub(r"fit-\d", "fit-N", kind))
        found = layout.setdefault(kind, set())
        if path.suffix == ".parquet":
            found |= {f"{field.name}: {field.type}" for field in pq.read_schema(path)}
        elif path.suffix == ".json":
            found |= set(keys_of(json.loads(path.read_bytes())))
    return {kind: ", ".join(sorted(found)) for kind, found in layout.items()}


def keys_of(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from keys_of(item, path)
    elif isinstance(value, dict) and not path.endswith(("files.", "n_rows.", "upstream.", "fit_of.")):
        for key, item in value.items():
            yield path + key
            # Below a step's facts, keys are names of fields.
            yield from () if path.endswith("facts.") else keys_of(item, f"{path}{key}.")


def test_the_stored_layout_is_the_pinned_one(copied, tmp_path):
    copied("exclude", "cold", "--well", "A1", "--to", 1, "--reason", "lamp")
    (tmp_path / "layout.json").write_text(json.dumps(layout := stored_layout(copied.home), indent=1) + "\n")
    pinned = json.loads((ROOT / "tests" / "layout.json").read_bytes())
    assert layout == pinned, f"If stored homes still open whole (CONTRIBUTING.md), pin {tmp_path / 'layout.json'}."


def test_mounts_on_which_hosts_would_disagree_are_named():
    assert "nolock" in mount_fault("nfs", "rw,nolock,lookupcache=none")
    assert "lookupcache" in mount_fault("nfs4", "rw,local_lock=none")
    assert mount_fault("nfs4", "rw,local_lock=none,lookupcache=pos") is None


def test_compose_publishes_only_the_proxy_and_has_no_default_password():
    text = (ROOT / "docker" / "compose.yaml").read_text()
    services = yaml.safe_load(text)["services"]
    assert [name for name, own in services.items() if "ports" in own] == ["proxy"]
    assert all("healthcheck" in own for own in services.values())
    assert all(own.endswith(":ro") for own in services["worker"]["volumes"] if "raw" in own)
    assert not re.search(r"(PASSWORD|LOGIN_\w+):-", text)


def test_compose_builds_each_image_once_and_passes_the_time_zone():
    services = yaml.safe_load((ROOT / "docker" / "compose.yaml").read_text())["services"].values()
    local_services = [service for service in services if service["image"].startswith("devtempo")]
    assert [service["image"] for service in local_services if "build" in service] == ["devtempo", "devtempo:cuda"]
    assert {service["pull_policy"] for service in local_services} == {"never"}
    assert all("TZ" in service["environment"] for service in services)
