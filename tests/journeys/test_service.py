"""A facility's share, under the real daemon."""

import json
import shutil
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import dagster as dg
import pytest

from benchmarks.crashes import kill
from benchmarks.harness import wait_for
from tests.recordings import write_stack


@pytest.fixture
def webhook():
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            messages.extend([message] if self.path == "/hook" else [])
            self.send_response(200 if self.path == "/hook" else 404)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", messages
        server.shutdown()


def test_a_fault_is_posted_once_and_again_if_it_was_not_delivered(copied, webhook):
    address, messages = webhook
    (copied.home / "raw" / "cold" / "experiment.yaml").write_text("temperature_c: warm")
    (copied.home / "settings.yaml").write_text(f"webhook: {address}/secret-and-gone")
    printed = copied("run", code=1)
    assert ("did not take a message (404)" in printed, "secret" in printed) == (True, False)
    (copied.home / "settings.yaml").write_text(f"webhook: {address}")
    copied("run", code=1)
    copied("run", code=1)
    assert [[row["experiment"] for row in message["experiments"]] for message in messages] == [["cold"]]


def runs(cli, job, **tags):
    with dg.DagsterInstance.from_config(str(cli.home / "dagster")) as instance:
        return instance.get_runs(dg.RunsFilter(job_name=job, tags=tags))


def test_a_slow_copy_is_processed_once_and_whole_even_if_the_service_is_killed(installed, copied, tmp_path, webhook):
    address, messages = webhook
    (share := tmp_path / "share").mkdir()
    (copied.home / "settings.yaml").write_text(
        f"webhook: {address}\nwatch:\n  - folder: {share}\n    name: default\n    settle_min: 0.2\n"
        "    sheet:\n      frame_interval_min: 30"
    )
    copied("run")
    stack = write_stack(tmp_path / "staging" / "A1.tif", tempo=1.2).read_bytes()
    (share / "typo").mkdir()
    shutil.copy(tmp_path / "staging" / "A1.tif", share / "typo")
    (share / "typo" / "experiment.yaml").write_text("<!channel>: 28")
    (folder := share / "New run").mkdir()
    (folder / "experiment.yaml").write_text("temperature_c: 31")

    def ingesting():
        return [
            run for run in runs(copied, "ingest") if run.status.name == "STARTED" and folder.name in str(run.run_config)
        ]

    with copied.serving() as (server, _):
        # As Windows copies: the whole size first, and then the content, for longer than the settling time.
        with (folder / "A1.tif").open("wb", buffering=0) as file:
            file.truncate(len(stack))
            for start in range(0, len(stack), len(stack) // 8):
                file.write(stack[start : start + len(stack) // 8])
                time.sleep(3)
        assert "new-run" not in {row["experiment"] for row in copied.rows("FROM experiments")}
        wait_for(ingesting)
        kill(server)
    with copied.serving():
        wait_for(lambda: copied.rows("FROM experiments WHERE experiment = 'new-run' AND status = 'done'"))
        wait_for(lambda: {message["event"] for message in messages} == {"experiments_failed", "run_failed"})
    (row,) = copied.rows("FROM tempo_slopes JOIN embryos USING (embryo_id) WHERE study = 'new-run'")
    assert (row["tempo"], row["n_frames_1"]) == (pytest.approx(1.2, abs=0.06), 33)
    assert len(list((copied.home / "tables" / "segments" / "new-run").iterdir())) == 1
    assert (
        len([run for run in runs(copied, "stage_experiment", **{"dagster/partition": "new-run"}) if run.is_success])
        == 1
    )
    (told,) = (message for message in messages if message["event"] == "experiments_failed")
    assert "typo (failed): `&lt;!channel&gt;` is not a sheet key" in told["text"]
