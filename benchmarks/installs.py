"""Install from a wheel and from a git URL, each into a clean environment, and run `demo` and `up` there."""

import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from benchmarks.harness import free_port

CHECKOUT = Path(__file__).resolve().parents[1]
UV = Path(sys.executable).with_name("uv")


def check(source, folder):
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, folder / ".venv"], check=True)
    install = [UV, "pip", "install", "--quiet", "--python", ".venv", "--constraint", CHECKOUT / "constraints.txt"]
    subprocess.run([*install, "--compile-bytecode", source], cwd=folder, check=True)
    devtempo = folder / ".venv" / "bin" / "devtempo"
    print(source, subprocess.check_output([devtempo, "demo"], cwd=folder, text=True), sep="\n")
    command = [devtempo, "up", f"--port={free_port()}", f"--mlflow-port={free_port()}"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            addresses = (line.split()[-1] for line in server.stdout if "http://" in line)
            print([urllib.request.urlopen(next(addresses)).status for _ in range(2)], flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as built:
        subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", built, CHECKOUT], check=True)
        for source in (*Path(built).glob("*.whl"), f"git+{CHECKOUT.as_uri()}"):
            with tempfile.TemporaryDirectory() as scratch:
                check(source, Path(scratch))
