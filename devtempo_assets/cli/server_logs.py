"""The log files of the servers that `up` starts."""

import os
import shutil
from contextlib import suppress
from datetime import datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import BinaryIO

MAX_LOG_BYTES = 10_000_000
ROTATED_LOG_COUNT = 5


def open_log(path: Path) -> BinaryIO:
    """Open `path` for appending, after a line that marks the start of a server."""
    log = path.open("ab", buffering=0)
    log.write(f"--- started at {datetime.now().astimezone():%Y-%m-%d %H:%M:%S %z} ---\n".encode())
    return log


def rotate_log(path: Path) -> None:
    """Move the content of a log over `MAX_LOG_BYTES` to NAME.1, and each older NAME.n to NAME.n+1."""
    # A deleted log or a full disk must not stop the servers.
    with suppress(OSError):
        if path.stat().st_size > MAX_LOG_BYTES:
            handler = RotatingFileHandler(path, backupCount=ROTATED_LOG_COUNT, delay=True)
            handler.rotator = _copy_and_truncate
            handler.doRollover()


def _copy_and_truncate(source: str, target: str) -> None:
    """A server keeps its log open, and would follow a renamed file."""
    shutil.copyfile(source, target)
    os.truncate(source, 0)
