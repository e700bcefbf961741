"""The short version of benchmarks/crashes.py."""

import random
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from benchmarks import crashes
from benchmarks.harness import Cli


def test_kills_and_two_runs_at_once_end_in_the_tables_of_a_clean_run(finished, cli):
    shutil.copytree(finished.home / "raw", cli.home / "raw")
    folders = sorted((cli.home / "raw").iterdir())
    rng = random.Random(1)
    with crashes.polling(cli.home) as seen:
        assert all(crashes.run_killed(cli, folders, rng.uniform(1, limit_s)) for limit_s in (4, 8, 12))
        crashes.run_twice_at_once(cli, folders)
    assert len({len(counts) for counts in seen}) > 1
    assert crashes.differing(cli.home, crashes.tables(finished.home)) == []


def test_a_full_disk_is_named_and_loses_nothing(finished, tmp_path):
    with ExitStack() as stack:
        try:
            disk = stack.enter_context(crashes.small_disk(tmp_path / "disk"))
        except subprocess.CalledProcessError, FileNotFoundError:
            pytest.skip("this needs the right to mount a small disk")
        cli = Cli(shutil.copytree(finished.home, disk / "home"))
        for table in ("segments", "embeddings", "trajectories"):
            shutil.rmtree(cli.home / "tables" / table / "cold")
        assert crashes.fill_during_runs(cli, [], disk, [4]) == 1
        cli("run")
        assert crashes.differing(cli.home, crashes.tables(finished.home)) == []
