import os
import pty
import subprocess
import sys
from contextlib import suppress

from devtempo_assets.cli import output

SCRIPT = """
from devtempo_assets.cli.output import progress_bar
with progress_bar("updating", None):
    for label in ("first step", "second step"):
        with progress_bar(label, 2) as advance:
            advance(2)
print("result")
"""


def run_in_terminal(*, pipe_stdout):
    """Return what `SCRIPT` writes to a pseudo-terminal."""
    controller, terminal = pty.openpty()
    streams = {"stdout": subprocess.DEVNULL if pipe_stdout else terminal, "stderr": terminal}
    with subprocess.Popen([sys.executable, "-c", SCRIPT], env={"TERM": "xterm"}, **streams):
        os.close(terminal)
        chunks = []
        with suppress(OSError), open(controller, "rb", buffering=0) as reader:
            chunks.extend(iter(lambda: reader.read(4096), b""))
    return b"".join(chunks).decode()


def test_a_terminal_gets_one_display_that_is_erased_before_the_result():
    text = run_in_terminal(pipe_stdout=False)
    hide_cursor, erase_line = "\x1b[?25l", "\x1b[2K"
    assert ("first step" in text, "second step" in text, text.count(hide_cursor)) == (True, True, 1)
    assert text.rpartition(erase_line)[2].strip() == "result"


def test_no_bar_is_drawn_when_stdout_is_not_a_terminal():
    assert run_in_terminal(pipe_stdout=True) == ""


def test_long_work_writes_plain_lines_to_a_log(monkeypatch, capsys):
    monkeypatch.setattr(output, "_LOG_INTERVAL_S", 0)
    with output.progress_bar("plate: segments", 2000) as advance:
        advance(1500)
    assert capsys.readouterr().err == "plate: segments: 1,500 of 2,000\n"
