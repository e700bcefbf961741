"""A lab's own way of naming frames, such as "{well}/t{frame}_*.png"."""

import math
import re
from typing import NamedTuple

from devtempo_models.formats.decoding import seconds
from devtempo_models.formats.frame_names import Reading
from devtempo_models.formats.name_times import moment_s
from devtempo_models.formats.wells import parse_well

_TEXT, _WHOLE, _DECIMAL = r"[^/]+?", r"\d{1,18}", r"\d{1,18}(?:\.\d+)?"
_CLOCKS = ("seconds", "minutes", "hours")
_PLACEHOLDERS = {
    "well": r"[A-Za-z][-_]?\d{1,3}",
    "field": _TEXT,
    "frame": _WHOLE,
    "channel": _TEXT,
    "z": _WHOLE,
    "date": "",
    **dict.fromkeys(_CLOCKS, _DECIMAL),
}
_DATE_CODES = {"%Y": r"\d{4}", "%p": "[AP]M", "%b": "[a-z]{3}"}
_SYNONYMS = {"t": "frame", "time": "frame", "position": "field", "c": "channel", "slice": "z"}
# Each one multiplies the ways in which a name can fail to match.
_MAX_STARS = 3


class Pattern(NamedTuple):
    regex: re.Pattern[str]
    # As for strptime.
    date_layout: str


def compile_pattern(pattern: str) -> Pattern:
    """Raises ValueError, with the mend, for a pattern that cannot work."""
    seen: set[str] = set()
    regex = date_layout = ""
    for index, part in enumerate(re.split(r"\{([^{}]*)\}", pattern.replace("\\", "/"))):
        if index % 2 == 0:
            regex += re.escape(part).replace(r"\*", "[^/]*?")
            continue
        name = part.partition(":")[0].strip().lower()
        name = _SYNONYMS.get(name, name)
        if name not in _PLACEHOLDERS:
            raise ValueError(f"{{{part}}} is not a placeholder; use {', '.join(f'{{{n}}}' for n in _PLACEHOLDERS)}")
        own = _PLACEHOLDERS[name]
        if name == "date":
            date_layout = part.partition(":")[2]
            if "%M" not in date_layout:
                raise ValueError("{date} needs its layout down to minutes, such as {date:%d-%m-%Y_%H%M}")
            own = re.sub("%.", lambda code: _DATE_CODES.get(code[0], r"\d\d?"), re.escape(date_layout))
        regex += f"(?P={name})" if name in seen else f"(?P<{name}>{own})"
        seen.add(name)
    if not seen & {"frame", "date", *_CLOCKS}:
        raise ValueError("it must say where the time is, with {frame}, {date:...}, {seconds}, {minutes} or {hours}")
    if pattern.count("*") > _MAX_STARS:
        raise ValueError(f"it may have at most {_MAX_STARS} stars")
    # The suffix may be left off.
    return Pattern(re.compile(rf"{regex}(\.[a-z]+)?", re.IGNORECASE), date_layout)


def read_name(pattern: Pattern, relative_name: str) -> Reading | None:
    match = pattern.regex.fullmatch(relative_name)
    if match is None:
        return None
    said = match.groupdict()
    clock_s = sum(seconds(said[unit], unit) for unit in _CLOCKS if unit in said) if said.keys() & _CLOCKS else math.nan
    if "date" in said and math.isnan(clock_s := moment_s(said["date"], pattern.date_layout)):
        return None
    channel = said.get("channel", "1")
    return Reading(
        field="_".join(filter(None, [re.sub("[-_]", "", said.get("well", "")), said.get("field")])) or "frames",
        time=int(said["frame"]) if "frame" in said else round(1000 * clock_s),
        channel=int(channel) if channel.isdecimal() else channel,
        z_slice=int(said.get("z", 1)),
        clock_s=clock_s,
        well=parse_well(said.get("well", "")),
    )
