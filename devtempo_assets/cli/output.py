"""Print rows and messages. Users' text is never taken for markup, terminal codes or a formula."""

import csv
import json
import math
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from devtempo_assets.text import csv_value

if TYPE_CHECKING:
    from rich.console import Console

_LOG_INTERVAL_S = 60
_MAX_CELL = 200
_MAX_LISTED = 12


def say(text: str = "", *, error: bool = False) -> None:
    print(_printable(text), file=sys.stderr if error else sys.stdout, flush=True)


def print_section(title: str, lines: Sequence[str], shown_by: str = "`devtempo sql` shows") -> None:
    if lines:
        rest = [f"and {len(lines) - _MAX_LISTED} more, which {shown_by}"] if len(lines) > _MAX_LISTED else []
        say("\n  ".join([f"{title}:", *lines[:_MAX_LISTED], *rest]) + "\n")


def print_rows(names: Sequence[str], rows: Sequence[Sequence[Any]], output: str = "table") -> None:
    if output == "json":
        # A join often repeats a name, and an object would keep only one of its columns.
        keys = [name if name not in names[:i] else f"{name}_{names[:i].count(name)}" for i, name in enumerate(names)]
        print(json.dumps([dict(zip(keys, map(_json_value, row), strict=True)) for row in rows], default=str))
    elif output == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([_spreadsheet_value(value) for value in row] for row in (names, *rows))
    else:
        cells = [list(names), *([_cell(value) for value in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for line in (cells[0], ["-" * width for width in widths], *cells[1:]):
            print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def print_records(rows: Sequence[Mapping[Any, Any]], output: str, names: Sequence[str] = ()) -> None:
    """A table is rounded for the eye; csv and json are exact."""
    names = names or list(dict.fromkeys(name for row in rows for name in row))
    cells = [[_json_value(row.get(name)) for name in names] for row in rows]
    if output == "table":
        cells = [[round(value, 3) if isinstance(value, float) else value for value in row] for row in cells]
    print_rows(names, cells, output)


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show progress toward `total`, or only the elapsed time if it is None, and yield the function that advances it.

    In a terminal, nested bars share one display, which is erased at the end. Otherwise work that lasts over
    `_LOG_INTERVAL_S` writes a plain line at that interval.
    """
    if total == 0 or not (sys.stdout.isatty() and sys.stderr.isatty()):
        yield _create_progress_logger(label, total)
        return
    from rich import progress

    description = progress.TextColumn("{task.description:<34}", markup=False)
    counters = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    columns = (progress.SpinnerColumn(), description, *(counters if total else [progress.TimeElapsedColumn()]))
    with progress.Progress(*columns, console=_get_console(), transient=True, refresh_per_second=4) as display:
        yield partial(display.advance, display.add_task(_printable(label), total=total))


@cache
def _get_console() -> Console:
    from rich.console import Console

    return Console(stderr=True)


def _create_progress_logger(label: str, total: int | None) -> Callable[[int], None]:
    completed, logged_at = 0, time.monotonic()
    lock = threading.Lock()

    def advance(amount: int) -> None:
        nonlocal completed, logged_at
        with lock:
            completed += amount
            if completed != total and time.monotonic() >= logged_at + _LOG_INTERVAL_S:
                logged_at = time.monotonic()
                say(f"{label}: {completed:,} of {total:,}", error=True)

    return advance


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.6g}"
    text = _printable(" ".join(str(value).split()))
    return text if isinstance(value, str) or len(text) <= _MAX_CELL else text[:_MAX_CELL] + "..."


def _json_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _json_value(item) for key, item in value.items()}
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value.hex() if isinstance(value, bytes) else value


def _spreadsheet_value(value: Any) -> Any:
    return value.hex() if isinstance(value, bytes) else csv_value(value)
