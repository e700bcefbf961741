"""Kill the CLI and the service at random moments, fill the disk, and run twice at once: python -m benchmarks.crashes

After each, the next run must give the tables of a clean one, and a reader must never have seen part of a table.
The tests run a short version.
"""

import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import Event, Thread

import duckdb
import psutil

from benchmarks.harness import Cli, wait_for
from devtempo_assets.tables import ALL_TABLES
from devtempo_models.simulation.well import Planted, Well, write_acquifer

N_KILLS = 20
# MLflow names each model's folder at random.
_COLUMNS = {"models": "* EXCLUDE (path)"}
_BY_EXPERIMENT = ("raw_images", "segments", "crops", "embeddings", "embryos", "trajectories", "tempo_slopes")


def tables(home):
    with duckdb.connect(home / "devtempo.duckdb", read_only=True) as database:
        queries = {t.name: f"SELECT {_COLUMNS.get(t.name, '*')} FROM {t.name} ORDER BY ALL" for t in ALL_TABLES}
        return {name: database.execute(sql).fetchall() for name, sql in queries.items()}


def differing(home, clean):
    return [name for name, rows in tables(home).items() if rows != clean[name]]


def row_counts(home):
    sql = " UNION ALL ".join(f"SELECT '{t}', experiment, count(*) FROM {t} GROUP BY ALL" for t in _BY_EXPERIMENT)
    with duckdb.connect(home / "devtempo.duckdb", read_only=True) as database:
        return set(database.execute(sql).fetchall())


@contextmanager
def polling(home):
    """An outside reader. An experiment's rows must be absent or all there. Gives the list of what it saw."""
    seen, stop = [], Event()

    def poll():
        while not stop.wait(0.2):
            try:
                if (home / "devtempo.duckdb").exists():
                    seen.append(row_counts(home))
            except duckdb.Error as error:
                seen.append({("error", str(error), 0)})

    (reader := Thread(target=poll)).start()
    try:
        yield seen
    finally:
        stop.set()
        reader.join()
    assert not (partial := set().union(*seen) - row_counts(home)), partial


def kill(process):
    """Everything that it started, too."""
    with suppress(psutil.NoSuchProcess):
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def run_killed(cli, folders, after_s):
    """Returns whether it was still running."""
    with cli.start("run", *folders) as process:
        try:
            printed = process.communicate(timeout=after_s)[0]
        except subprocess.TimeoutExpired:
            kill(process)
            return True
    assert process.returncode == 0, printed
    return False


def run_twice_at_once(cli, folders):
    for process in [cli.start("run", *folders) for _ in range(2)]:
        printed = process.communicate()[0]
        assert process.returncode == 0, printed


def all_done(cli, n_experiments):
    """Including the fits, which come last."""
    done = cli.value("SELECT count(*) FROM experiments WHERE status = 'done'") == n_experiments
    return done and "finished_with" in (cli.home / "update.json").read_text()


def write_share(share):
    for seed, (temperature_c, tempo) in enumerate({28: 1.0, 24: 0.7, 31: 1.25}.items()):
        for number, position in enumerate(("A001", "B002")):
            well = Well([Planted(tempo)] * 2, 2 * seed + number, span_h=16, interval_min=30, radius_px=48)
            write_acquifer(share / f"run{temperature_c}", well, temperature_c=temperature_c, position=position)
        sheet = f"study: series\nstart_age_hpf: 2\nreference: {tempo == 1}"
        (share / f"run{temperature_c}" / "experiment.yaml").write_text(sheet)
    return sorted(share.iterdir())


def new_home(path, share):
    path.mkdir()
    (path / "settings.yaml").write_text(f"watch:\n  - folder: {share}\n    settle_min: 0.05")
    return Cli(path)


def main(root):
    rng, numbers = random.Random(0), count()
    folders = write_share(share := root / "share")
    start = time.monotonic()
    (first := new_home(root / "clean", share))("run", *folders)
    clean_s, clean = time.monotonic() - start, tables(first.home)

    def check(label, cli, seen):
        print(f"{label}: {len(seen)} whole reads; tables that differ: {differing(cli.home, clean)}", flush=True)

    # A home is killed until it finishes, and then the next one starts, so that every phase gets its share.
    n_kills = 0
    while n_kills < N_KILLS:
        cli = new_home(root / f"home{next(numbers)}", share)
        with polling(cli.home) as seen:
            while run_killed(cli, folders, rng.uniform(0.5, 0.55 * clean_s)):
                n_kills += 1
        check(f"CLI, {n_kills} kills so far", cli, seen)

    n_kills = 0
    while n_kills < N_KILLS:
        cli = new_home(root / f"home{next(numbers)}", share)
        with polling(cli.home) as seen:
            while n_kills < N_KILLS and not ((cli.home / "update.json").exists() and all_done(cli, len(folders))):
                with cli.serving(wait=False) as (server, _):
                    time.sleep(rng.uniform(0.5, 2 * clean_s))
                    assert server.poll() is None, server.stdout.read()
                    kill(server)
                n_kills += 1
            with cli.serving():
                wait_for(lambda cli=cli: all_done(cli, len(folders)))
        check(f"service, {n_kills} kills so far", cli, seen)

    cli = new_home(root / "twice", share)
    with polling(cli.home) as seen:
        run_twice_at_once(cli, folders)
    check("two runs at once", cli, seen)

    with small_disk(root / "disk") as disk:
        cli = new_home(disk / "home", share)
        with polling(cli.home) as seen:
            n_full = fill_during_runs(cli, folders, disk, [rng.uniform(0.5, 0.4 * clean_s) for _ in range(6)])
            cli("run", *folders)
        check(f"disk filled under {n_full} runs", cli, seen)


@contextmanager
def small_disk(folder):
    """Needs the right to mount."""
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", folder], check=True, capture_output=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill_during_runs(cli, folders, disk, delays_s):
    """Returns how many runs the full disk stopped. Each must have said so, with no traceback."""
    n_stopped = 0
    for delay_s in delays_s:
        with cli.start("run", *folders) as process, (disk / "filler").open("wb", buffering=0) as filler:
            time.sleep(delay_s)
            with suppress(OSError):
                while shutil.disk_usage(disk).free:
                    filler.write(bytes(2**20))
            printed = process.communicate()[0]
        (disk / "filler").unlink()
        assert "Traceback" not in printed, printed
        assert process.returncode == 0 or "disk is full" in printed or "No space left" in printed, printed
        n_stopped += process.returncode != 0
    return n_stopped


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
