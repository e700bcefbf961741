"""`up`: the Dagster UI, the daemon with its sensor and schedule, and the MLflow UI."""

import signal
import socket
import subprocess
import sysconfig
import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from devtempo_assets.cli.output import say
from devtempo_assets.cli.server_logs import open_log, rotate_log
from devtempo_assets.cli.watched import describe_watching
from devtempo_assets.instance import fail_dead_runs, open_instance
from devtempo_assets.settings import SERVICE_MARK, Home, service_environment
from devtempo_assets.sheets.facility import TEMPLATE, read_settings
from devtempo_assets.storage import registry_store
from devtempo_assets.storage.home import alias_without_glob, lock, lock_is_held, write_whole
from devtempo_assets.storage.migrations import SERVER_LOCKS, migrate_databases
from devtempo_models.errors import DevtempoError, InputError

_CODE = ["--module-name", "devtempo_assets.definitions"]
_GRACE_S = 15
_TITLES = {"webserver": "Dagster", "mlflow": "MLflow"}


def serve(home: Home, names: Collection[str], host: str, ports: Mapping[str, int]) -> None:
    """Takes some of webserver, daemon and mlflow, and the ports of the first and the last."""
    locks = {name: SERVER_LOCKS[name] for name in names}
    if any(lock_is_held(home, own) for own in locks.values()):
        raise InputError("`devtempo up` is already serving this home.", home.root)
    if not home.settings.exists():
        write_whole(home.settings, TEMPLATE.encode())
    settings, marks = read_settings(home), {name: f"{name} {home.root}" for name in names}
    _end([process for process in psutil.process_iter(["environ"]) if _is_left_over(process, marks.values())], grace_s=0)
    starting = {name: port for name, port in ports.items() if name in names}
    for name, port in starting.items():
        _require_free(host, port, "--mlflow-port" if name == "mlflow" else "--port")
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    (logs := home.root / "logs").mkdir(exist_ok=True)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        migrate_databases(home)
        for own in locks.values():
            stack.enter_context(lock(home, own))
        say("Starting the servers.")
        say(describe_watching(settings) if settings.watch else f"To watch folders, name them in {home.settings}.")
        dagster_home = stack.enter_context(alias_without_glob(_prepared_instance(home, starts_runs="daemon" in names)))
        registry_store.connect(home)
        environment = service_environment(home, dagster_home, registry_store.tracking_uri(home))
        servers: dict[str, subprocess.Popen[bytes]] = {}
        stack.callback(_stop, servers)
        for name in names:
            program, *arguments = _command(home, name, host, ports.get(name))
            with open_log(logs / f"{program}.log") as log:
                # The servers import from their working folder, so they get one with no code in it.
                servers[program] = subprocess.Popen(
                    [Path(sysconfig.get_path("scripts")) / program, *arguments],
                    cwd=logs,
                    env=environment | {SERVICE_MARK: marks[name]},
                    stdout=log,
                    stderr=log,
                )
        while not (ended := [name for name, server in servers.items() if server.poll() is not None]):
            for name in [name for name, port in starting.items() if _is_listening(host, port)]:
                address = f"http://{host}:{starting.pop(name)}"
                say(f"{_TITLES[name]}: {address}" + ("" if starting else "\nPress Ctrl-C to stop."))
            for program in servers:
                rotate_log(logs / f"{program}.log")
            time.sleep(0.3)
        raise DevtempoError(f"{ended[0]} stopped. This log says why.", logs / f"{ended[0]}.log")


def _prepared_instance(home: Home, *, starts_runs: bool) -> Path:
    with open_instance(home) as instance:
        if starts_runs:
            fail_dead_runs(instance, from_cli=False)
        if not lock_is_held(home, "run"):
            fail_dead_runs(instance, from_cli=True)
        return Path(instance.root_directory)


def _command(home: Home, name: str, host: str, port: int | None) -> list[str]:
    address = ["--host", host, "--port", str(port)]
    artifacts = ["--no-serve-artifacts", "--default-artifact-root", (home.mlflow / "artifacts").as_uri()]
    return {
        "webserver": ["dagster-webserver", *_CODE, *address],
        "daemon": ["dagster-daemon", "run", *_CODE],
        "mlflow": ["mlflow", "server", *artifacts, *address, "--workers", "1"],
    }[name]


def _require_free(host: str, port: int, option: str) -> None:
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise InputError(f"port {port} is not free. Choose another with {option}.") from error


def _is_listening(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def _stop(servers: dict[str, subprocess.Popen[bytes]]) -> None:
    """Ask each server to stop, then end whatever it started and left behind."""
    family = psutil.Process().children(recursive=True)
    for server in servers.values():
        server.terminate()
    _end(family, _GRACE_S)


def _is_left_over(process: psutil.Process, marks: Collection[str]) -> bool:
    """Servers outlive a `devtempo up` that was killed outright, and would hold its ports and locks."""
    return (process.info["environ"] or {}).get(SERVICE_MARK) in marks


def _end(processes: list[psutil.Process], grace_s: float) -> None:
    stubborn = psutil.wait_procs(processes, timeout=grace_s)[1]
    for process in stubborn:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(stubborn, timeout=3)
