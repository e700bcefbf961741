"""Point clouds: a table for each embryo, or a file for each frame. A field is one embryo."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from devtempo_models.arrays import Cloud
from devtempo_models.errors import DamagedFileError, InputError
from devtempo_models.formats.decoding import field_name
from devtempo_models.formats.frame_names import read_names
from devtempo_models.formats.point_columns import AXES
from devtempo_models.formats.point_table import MAX_COORDINATE, MAX_ROWS, PointTable, read_point_table
from devtempo_models.formats.recording import Format, Found, Frame, Position, ReadFrame
from devtempo_models.formats.starrynite import NUCLEI_FILE, read_nuclei
from devtempo_models.formats.wells import well_in

POINT_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xyz", "-nuclei")
# It may give each well's x and y.
_PLATE_MAP = re.compile("plate[ _-]?(map|layout)", re.IGNORECASE)
# Such a name counts embryos, not frames.
_AN_EMBRYO = re.compile(r"^\D*(emb|embryo|fish|worm|animal|sample|well|pos|position)[ _-]?\d\d?$", re.IGNORECASE)
MAX_FRAMES = 5000
MAX_POINTS_A_FRAME = 500_000
_NO_TIME = (
    "it has no column for time, or only one time point. Name that column `frame` or `t`; "
    "or, with a file for each frame, name them like embryo1_t001.csv."
)


@dataclass(frozen=True)
class _Contents:
    # For each time point that has points, in order: its number, and its clock or NaN.
    times: list[tuple[int, float]]
    nominal_interval_s: float | None
    n_points: int
    # Where a row lacks a number.
    gaps: list[str]


def _read(path: Path) -> PointTable | None:
    return read_nuclei(path) if NUCLEI_FILE.fullmatch(path.name) else read_point_table(path)


def _by_time(rows: pd.DataFrame) -> Any:
    rows = rows.dropna()
    return rows.groupby(next((rows[name] for name in ("frame", "clock") if name in rows), np.zeros(len(rows))))


@lru_cache(maxsize=4096)
def _contents(path: Path, size: int, changed_ns: int) -> _Contents | None:
    """A run lists its folder several times, and here that means reading every row."""
    if (table := _read(path) if size else PointTable(pd.DataFrame(columns=AXES, dtype=float))) is None:
        return None
    rows = table.rows
    if len(far := rows.index[(rows[list(AXES)].abs() > MAX_COORDINATE).any(axis=1)]):
        raise InputError(f"{rows.index.name} {far[0]} has a coordinate over {MAX_COORDINATE:g}. Correct it.", path)
    if "frame" in rows and len(odd := rows["frame"][(rows["frame"] % 1 > 0) | (rows["frame"].abs() > 1e12)]):
        raise InputError(
            f"{rows.index.name} {odd.index[0]}: time {odd.iloc[0]:g} is no frame's number. If it is a clock, put its "
            "unit in the heading: `time_s`, `time_min` or `time_h`.",
            path,
        )
    groups = _by_time(rows)
    sizes = groups.size()
    if len(sizes) > MAX_FRAMES or sizes.max() > MAX_POINTS_A_FRAME:
        raise InputError(f"it may have {MAX_FRAMES:,} frames of {MAX_POINTS_A_FRAME:,} points. Keep fewer.", path)
    clock_s = groups["clock"].median().to_numpy() if "clock" in rows else np.full(len(sizes), math.nan)
    numbers = sizes.index.to_numpy(dtype=int) if "frame" in rows else np.arange(len(sizes))
    interval_s = None
    if table.is_nominal and len(sizes) > 1:
        interval_s, clock_s = float(np.ptp(clock_s) / np.ptp(numbers)), clock_s * math.nan
    gaps = [f"{rows.index.name} {line}" for line in rows.index[rows.isna().any(axis=1)]]
    return _Contents(list(zip(numbers.tolist(), clock_s.tolist(), strict=True)), interval_s, int(sizes.sum()), gaps)


def _scan(folder: Path, paths: Sequence[Path]) -> Found:
    found, single = Found(), {}
    for path in paths:
        if path.name.lower().endswith(POINT_SUFFIXES) and not _PLATE_MAP.search(path.name):
            found.claimed.add(path)
            with found.setting_aside():
                if (own := _contents(path, (stat := path.stat()).st_size, stat.st_mtime_ns)) is None:
                    found.claimed.remove(path)
                elif len(own.times) > 1:
                    frames = {n: Frame(path, plane, clock_s) for plane, (n, clock_s) in enumerate(own.times)}
                    _add(found, field_name(folder, path), frames, {path: own}, own.nominal_interval_s)
                else:
                    single[path] = own
    series = _series(folder, list(single))
    for field, files in series.items():
        with found.setting_aside():
            frames = {
                time: frame._replace(clock_s=frame.clock_s if math.isnan(clock_s) else clock_s)
                for time, frame in files.items()
                for _, clock_s in single[frame.path].times
            }
            _add(found, field, frames, {own.path: single[own.path] for own in files.values()}, None, list(files))
    for path in sorted(single.keys() - {frame.path for files in series.values() for frame in files.values()}):
        found.problems.append(
            InputError(_NO_TIME if single[path].times else "it has no points. Export it again.", path)
        )
    return found


def _series(folder: Path, paths: list[Path]) -> dict[str, dict[int, Frame]]:
    """The files of each field, by the time points in their names."""
    named: list[tuple[str, int, Frame]] = []
    others = {}
    for path in paths:
        parts = path.parts[len(folder.parts) : -1]
        if nuclei := NUCLEI_FILE.fullmatch(path.name):
            named.append(
                ("_".join(own for own in parts if own.lower() != "nuclei") or "nuclei", int(nuclei[1]), Frame(path))
            )
        elif not _AN_EMBRYO.search(path.stem):
            others["/".join([*parts, path.stem])] = path
    for readings in read_names(list(others)):
        if isinstance(readings, InputError):
            reason = "it is unclear which number in names like this counts time. Name them like embryo1_t001.csv."
            raise InputError(reason, others[str(readings.path)])
        named += [(own.field, own.time, Frame(others[name], 0, own.clock_s)) for name, own in readings.items()]
    series: dict[str, dict[int, Frame]] = defaultdict(dict)
    for field, time, frame in named:
        if (other := series[field].setdefault(time, frame)).path != frame.path:
            raise InputError(f"it is the same time point as {other.path.name}. Keep one.", frame.path)
    return series


def _add(
    found: Found,
    field: str,
    frames: dict[int, Frame],
    files: dict[Path, _Contents],
    interval_s: float | None,
    numbered: Sequence[int] = (),
) -> None:
    path = next(iter(files))
    if len(frames) < 2:
        raise InputError("fewer than two of its frames have points. Export it again.", path)
    if len(frames) > MAX_FRAMES or sum(own.n_points for own in files.values()) > MAX_ROWS:
        raise InputError(f"an embryo may have {MAX_FRAMES:,} frames and {MAX_ROWS:,} points. Keep fewer.", path)
    planes = {(time, 1, 1): frame for time, frame in frames.items()}
    found.positions.append(Position(field, well_in(field), POINTS, planes, nominal_interval_s=interval_s, cropped=True))
    for file, own in files.items():
        if own.gaps:
            reason = f"x, y, z or time is missing or NaN in {_some(own.gaps)}. Those points are left out."
            found.problems.append(InputError(f"{reason} Correct or delete them.", file))
    times = np.array(sorted({*frames, *numbered}))
    step = int(np.median(np.diff(times)))
    # Numbers that are a clock's readings, or lie far apart, say nothing of frames between them.
    expected = range(times[0], times[-1] + 1, step) if step == 1 and np.ptp(times) < 2 * MAX_FRAMES else numbered
    if empty := [f"frame {time}" for time in expected if time not in frames]:
        reason = (
            f"embryo {field} has no points in {_some(empty)}. Empty frames are skipped; the others keep their times."
        )
        found.problems.append(InputError(reason, path))


def _some(places: list[str]) -> str:
    return ", ".join(places[:3]) + (f" and {len(places) - 3} more" if len(places) > 3 else "")


@contextmanager
def _open(frames: Sequence[Frame]) -> Iterator[ReadFrame]:
    @lru_cache(maxsize=1)
    def clouds(path: Path) -> list[Cloud]:
        table = _read(path)
        return [own[list(AXES)].to_numpy(np.float64) for _, own in _by_time(table.rows)] if table else []

    def read(frame: Frame) -> Cloud:
        if frame.plane >= len(clouds(frame.path)):
            raise DamagedFileError("it has changed since it was listed. Name its folder, and run again.", frame.path)
        # A table of tracks repeats each spot that several of them share. Sorting also forgets the rows' order.
        cloud = clouds(frame.path)[frame.plane]
        cloud = cloud[np.lexsort(cloud.T)]
        return np.asarray(cloud[np.r_[True, np.diff(cloud, axis=0).any(axis=1)]])

    yield read


POINTS = Format("points", _scan, _open, has_own_clocks=True)
