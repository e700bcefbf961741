import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from devtempo_assets.settings import backbone_dir
from devtempo_models.learning.backbones import MOBILENET, weights_of
from tests.forked import ForkedCli
from tests.recordings import REFERENCE, SAMPLE, write_run

settings.register_profile(
    "seeded", derandomize=True, max_examples=50, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest test starts first, or it would end long after the others."""
    items.sort(key=lambda item: item.path.name != "test_cluster.py")


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """With the backbone cached, no process that the test starts may try to reach another host."""
    weights_of(MOBILENET, backbone_dir())
    (log := tmp_path / "outside.log").touch()
    monkeypatch.setenv("OUTSIDE_LOG", str(log))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "offline"))
    subprocess.run([sys.executable, "-c", "import sys; sys.audit('socket.gethostbyname', 'probe')"], check=True)
    yield
    (probe,) = log.read_text().splitlines()
    assert "probe" in probe


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """The folder into which a built wheel was installed."""
    folder = tmp_path_factory.mktemp("wheel")
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", folder]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, Path(__file__).parents[1]], check=True)
    return folder


@pytest.fixture
def installed(offline, wheel, tmp_path, monkeypatch):
    """Commands take devtempo from the wheel, in a folder outside the checkout."""
    monkeypatch.setenv("PYTHONPATH", str(wheel), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    code = "import devtempo_assets; print(devtempo_assets.__file__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).startswith(str(wheel))


@pytest.fixture
def cli(tmp_path):
    return ForkedCli(tmp_path / "home")


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """A home in which a simulated reference and a slow sample have run. Tests only read it."""
    # The folders lie inside the home, so a copy of the home is free to change them.
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent
    cli = ForkedCli(shared / "finished")
    with FileLock(shared / "finished.lock"):
        if not cli.home.exists():
            reference = write_run(cli.home / "raw" / "Reference", REFERENCE, 28.5, "reference: true\nstart_age_hpf: 2")
            sample = write_run(cli.home / "raw" / "cold", SAMPLE, 24.0, "start_age_hpf: 5\ncondition: cold")
            cli("run", reference, sample)
    return cli


@pytest.fixture
def copied(finished, tmp_path):
    """A copy of that home, under a name that globs, SQL, URLs and Hive partitions would each misread."""
    return ForkedCli(shutil.copytree(finished.home, tmp_path / "it's a=1 [copy] 5% ü"))
