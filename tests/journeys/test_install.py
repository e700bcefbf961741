"""`make install`, on the files that decide the Python version."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[2]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()


def test_the_package_and_the_image_require_the_same_python():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    candidates = [f"3.{minor}" for minor in range(8, 30)]
    assert list(SpecifierSet(project["requires-python"]).filter(candidates)) == [PYTHON_VERSION]
    assert set(re.findall(r"FROM python:([\d.]+)", (ROOT / "docker" / "Dockerfile").read_text())) == {PYTHON_VERSION}


def test_the_constraints_hold_only_versions():
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in (ROOT / "constraints.txt").read_text().splitlines())


def test_a_python_that_cannot_be_had_is_reported_in_one_line(tmp_path):
    if not (uv_path := shutil.which("uv", path=Path(sys.executable).parent)):
        pytest.skip("this environment was not made by `make install`")
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / ".python-version").write_text("3.99\n")
    environment = {**os.environ, "PATH": f"{Path(uv_path).parent}:{os.environ['PATH']}", "UV_PYTHON_DOWNLOADS": "never"}
    result = subprocess.run([tmp_path / "scripts" / "install"], env=environment, capture_output=True, text=True)
    (line,) = (result.stdout + result.stderr).splitlines()
    assert (result.returncode, "Python 3.99 was not found" in line, "make install PYTHON=" in line) == (1, True, True)
