"""An experiment's recordings, as its sheet and plate map say to read them. `run`, `inspect` and the sensor share it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from statistics import median

from devtempo_assets.assets.sheets import Values, values_of
from devtempo_assets.sheets.design import is_typed_file
from devtempo_assets.sheets.sheet import SHEET_FILE
from devtempo_assets.storage.home import digest
from devtempo_models.errors import DamagedFileError, InputError
from devtempo_models.formats.files import is_junk
from devtempo_models.formats.folder import IMAGE_SUFFIXES, Listing, scan_folder
from devtempo_models.formats.points import POINT_SUFFIXES, POINTS
from devtempo_models.formats.recording import Found, Position, ReadOptions, Recording
from devtempo_models.formats.selection import Choose, candidate_views, recording_of, select
from devtempo_models.formats.views import middle

_MAX_SPREAD_C = 1.0
_MAX_LAG_SHARE = 0.05
_TABLE_SUFFIXES = (*POINT_SUFFIXES, ".xlsx", ".xls", ".zip", ".gz")
_SEVERAL_RUNS = "Name the subfolders that hold them, one run each."


@dataclass(frozen=True)
class Listed:
    listing: Listing
    recordings: list[Recording]
    problems: list[InputError]

    @property
    def passed_over(self) -> list[Path]:
        """Images beside tables of points are what those were made from."""
        if any(position.format is POINTS for position in self.listing.positions):
            return [
                p for p in self.listing.ignored if p.suffix.lower() in _TABLE_SUFFIXES and not is_typed_file(p.name)
            ]
        return [path for path in self.listing.ignored if path.suffix.lower() in IMAGE_SUFFIXES or path.is_dir()]


def list_experiment(folder: Path, sheet: Values, choose: Choose | None) -> Listed:
    """Without `choose`, no image is decoded, and a channel or slice that only pixels can settle is a stand-in."""
    listing = scan_folder(folder, format=format_of(sheet), file_pattern=sheet.get("file_pattern"))
    _require_one_run(folder, listing)
    found = Found(problems=list(listing.problems))
    recordings = []
    for position in listing.positions:
        options = read_options(values_of(sheet, position.field, position.well))
        with found.setting_aside():
            recordings.append(select(position, options, choose) if choose else _any_view(position, options))
    for late, problem in list(_late_starts(sheet, recordings)):
        found.problems.append(problem)
        # A sample's tempo needs no age, but a reference with a wrong one would bend every other.
        if values_of(sheet, late.position.field, late.position.well)["reference"]:
            recordings = [own for own in recordings if own is not late]
    return Listed(listing, recordings, found.problems)


def _late_starts(sheet: Values, recordings: list[Recording]) -> Iterator[tuple[Recording, InputError]]:
    """A table's first frame has its start age. One that begins much later may be of a movie that began before."""
    earliest: dict[float, Recording] = {}
    tables = (own for own in recordings if own.position.format.has_own_clocks)
    for own in sorted(tables, key=lambda own: own.frames[0].clock_s):
        if (start_age_hpf := values_of(sheet, own.position.field, own.position.well)["start_age_hpf"]) is not None:
            early = earliest.setdefault(start_age_hpf, own)
            lag_s = own.frames[0].clock_s - early.frames[0].clock_s
            if lag_s > _MAX_LAG_SHARE * (early.frames[-1].clock_s - early.frames[0].clock_s):
                reason = (
                    f"its times begin {lag_s / 3600:.2f} h after those of {early.position.field}, yet both have one "
                    "start age. Give it its own `start_age_hpf` in a plate map, or a folder of its own."
                )
                yield own, InputError(reason, own.frames[0].path)


def format_of(sheet: Values) -> str | None:
    return POINTS.name if sheet.get("modality") == "points" else sheet.get("format")


def read_options(values: Values) -> ReadOptions:
    given = {option.name: values[option.name] for option in fields(ReadOptions) if option.name in values}
    return ReadOptions(**{**given, "channel": values.get("channel") or values.get("channel_name")})


def _any_view(position: Position, options: ReadOptions) -> Recording:
    views = candidate_views(position, options)
    *others, last = {(channel, middle([z for c, z in views if c == channel])): None for channel, _ in views}
    for view in others:
        try:
            return recording_of(position, view, views[view], options)
        except DamagedFileError:
            continue  # A fluorescence channel can be all zeros.
    return recording_of(position, last, views[last], options)


def _require_one_run(folder: Path, listing: Listing) -> None:
    """A folder of runs looks like a run with a folder for each field, and one sheet would be put over them all."""
    by_subfolder: dict[str, list[Position]] = {}
    for position in listing.positions:
        top, *rest = next(iter(position.planes.values())).path.relative_to(folder).parts
        if rest:
            by_subfolder.setdefault(top, []).append(position)
    for path in listing.ignored:
        if (
            SHEET_FILE.fullmatch(path.name)
            and path.parent != folder
            and path.relative_to(folder).parts[0] in by_subfolder
        ):
            raise InputError(
                f"{path.parent.name} has a sheet of its own, so this is a folder of runs. {_SEVERAL_RUNS}", folder
            )
    logged = (
        [f.temperature_c for p in found for f in p.planes.values() if f.temperature_c]
        for found in by_subfolder.values()
    )
    medians_c = [median(values_c) for values_c in logged if values_c]
    if medians_c and max(medians_c) - min(medians_c) > _MAX_SPREAD_C:
        raise InputError(f"its subfolders were imaged at different temperatures. {_SEVERAL_RUNS}", folder)


def names_digest(folder: Path, sheet: Values) -> str:
    """Changes when a raw file or subfolder is added to the folder itself, or taken from it."""
    suffixes = POINT_SUFFIXES if format_of(sheet) == POINTS.name else IMAGE_SUFFIXES
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.name.lower().endswith(suffixes) or entry.is_dir()]
    return digest(sorted(name for name in names if not is_junk(name)))
