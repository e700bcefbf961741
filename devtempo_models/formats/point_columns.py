"""Which columns of a table of points hold x, y, z and time."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from devtempo_models.errors import InputError

AXES = ("x", "y", "z")
_SECONDS = {"ms|msec": 0.001, "s|secs?|seconds?": 1, "mins?|minutes?|mpf": 60, "h|hrs?|hours?|hpf": 3600}
_TIME_UNIT = "|".join(_SECONDS)
_LENGTH_UNIT = r"(_?(in_)?([uμnm]?m|microns?|micromet(er|re)s?|px|pix|pixels?|voxels?|planes?|slices?))?"
_PLACE = r"((spot|cell|nucleus|nuc)_?)?(pos|position|centroid|cent(er|re)|coord|coordinate|location(_center)?)?"
# Where several columns fit one name, the earlier pattern wins.
_PATTERNS = {
    **{axis: (rf"{axis}{_LENGTH_UNIT}", rf"({_PLACE}_?{axis}|{axis}_?{_PLACE}){_LENGTH_UNIT}") for axis in AXES},
    "frame": (
        r"(spot_)?frames?(_?(id|no|nr|number|index|idx))?",
        r"(time_?(point|step|frame|index)|tp|t_?(index|idx))s?",
        r"(t|time|pos_t|position_t)(_frames?)?",
    ),
    "clock": (rf"((position_|pos_)?t|time|elapsed(_time)?|age)_?(in_)?({_TIME_UNIT})|hpf|minutes|seconds|hours",),
    "embryo": tuple(
        rf"({words})(_?(id|name|no|number))?"
        for words in (
            "embryo|emb|specimen|animal|worm|fish",
            "sample|dataset|movie|series|well|position|field|file|(original_)?image",
            "condition|treatment|genotype",
        )
    ),
    "visibility": ("visibility",),
}


class Columns(NamedTuple):
    # Where each of _PATTERNS is, if it is there.
    places: dict[str, int]
    # Of the clock.
    unit_s: float = 1.0
    # TrackMate works its times out from an interval that the image was saved with.
    is_nominal: bool = False


def words_of(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", heading).lower()).strip("_")


def axes_among(headings: Sequence[str]) -> int:
    """How many of x, y and z they name. Mastodon names them in the row below."""
    words = [words_of(heading) for heading in headings]
    named = sum(any(re.fullmatch(_PATTERNS[axis][1], own) for own in words) for axis in AXES)
    return max(named, words.count("spot_position"))


def joined_headings(header: Sequence[str], below: Sequence[Sequence[str]]) -> list[str]:
    """With what TrackMate and Mastodon put in the rows below: the axis, and the unit."""
    headings = list(header)
    for cells in below:
        for place, cell in enumerate(cells[: len(header)]):
            is_axis = words_of(headings[place]) == "spot_position" and words_of(cell) in AXES
            is_time = re.fullmatch(_PATTERNS["frame"][-1], words_of(headings[place]))
            if is_axis or (is_time and re.fullmatch(_TIME_UNIT, words_of(cell))):
                headings[place] += f" {cell}"
    return headings


def find_columns(headings: Sequence[str], path: Path) -> Columns:
    words, places = [words_of(heading) for heading in headings], {}
    for name, patterns in _PATTERNS.items():
        fits = ([place for place, own in enumerate(words) if re.fullmatch(pattern, own)] for pattern in patterns)
        if found := next(filter(None, fits), None):
            if len(found) > 1 and name in (*AXES, "frame"):
                both = " and ".join(repr(headings[place]) for place in found[:2])
                raise InputError(f"two columns, {both}, could be `{name}`. Rename one.", path)
            places[name] = found[0]
    if missing := [axis for axis in AXES if axis not in places]:
        shown = ", ".join(filter(None, headings))[:200]
        raise InputError(f"it has no column for {' or '.join(missing)}, only {shown}. Name or add it.", path)
    if "clock" not in places:
        return Columns(places)
    clock = words[places["clock"]]
    unit_s = next(value for unit, value in _SECONDS.items() if re.search(rf"(^|_|^t|time)({unit})$", clock))
    return Columns(places, unit_s, clock.startswith("position_") and "frame" in places)
