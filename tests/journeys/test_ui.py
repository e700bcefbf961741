"""`devtempo up` in a real browser."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import dagster as dg
import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.harness import free_port, wait_for
from tests.browser import backfill_all, finished_backfill, open_page


@pytest.fixture
def served(copied):
    with copied.serving() as (server, addresses):
        family = psutil.Process(server.pid).children(recursive=True)
        listening = {c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"}
        assert listening == {"127.0.0.1"}
        yield addresses
    assert not [p for p in psutil.wait_procs(family, timeout=10)[1] if p.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture
def page():
    with open_page() as page:
        yield page


def test_the_graph_the_history_a_backfill_and_the_registry(copied, served, page):
    dagster, mlflow = served
    page.goto(f"{dagster}/runs")
    expect(page.get_by_text("read_experiment").first).to_be_visible()
    expect(page.get_by_text("devtempo/cli").first).to_be_visible()

    page.goto(f"{dagster}/assets/segments?view=partitions&partition=cold")
    page.get_by_text("Show Markdown").click()
    expect(page.get_by_alt_text("preview")).to_have_js_property("naturalHeight", 160)

    page.goto(f"{dagster}/automation")
    for name in ("watched_folders", "failed_runs", "nightly"):
        expect(page.get_by_text(name, exact=True).first).to_be_visible()

    # So that the backfill has something to change.
    (copied.home / "raw" / "cold" / "experiment.yaml").write_text("temperature_c: 23")
    backfill_all(page, dagster)

    page.goto(f"{mlflow}/#/models/zebrafish-images-default")
    expect(page.get_by_text("champion").first).to_be_visible()
    page.close()

    with dg.DagsterInstance.from_config(str(copied.home / "dagster")) as instance:
        assert finished_backfill(instance) == "COMPLETED_SUCCESS"
    assert copied.value("SELECT min(temperature_c) FROM arrhenius_points") == 23
    assert "Nothing is stale" in copied("status")
    assert copied.value("SELECT count(*) FROM reports") == 3


def test_dagsters_own_command_serves_the_checkout(tmp_path):
    command = [Path(sys.executable).with_name("dagster"), "dev", "--port", str(port := free_port())]
    environment = {**os.environ, "DEVTEMPO_HOME": str(tmp_path / "home")}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment) as server, open_page() as page:
        try:
            wait_for(lambda: any(own.laddr.port == port and own.status == "LISTEN" for own in psutil.net_connections()))
            page.goto(f"http://127.0.0.1:{port}/asset-groups")
            expect(page.get_by_text("arrhenius_fits", exact=True).first).to_be_visible()
        finally:
            server.send_signal(signal.SIGINT)
