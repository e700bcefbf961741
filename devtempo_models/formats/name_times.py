"""Dates and durations in file names."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from devtempo_models.formats.decoding import seconds

_DATE = (
    r"(?:19|20)\d\d[-_.y]?[01]\d[-_.m]?[0-3]\d(?:d?(?: at |[-_ T])?)[0-2]\d[-_.:h]?[0-5]\d"
    r"(?:[-_.:m]?[0-5]\d(?:s|\.\d{3})?|m)?(?!\d)(?:[ _]?[AP]M(?![a-z]))?"
)
_DAYS, _HOURS, _MINUTES, _SECONDS = r"(?:\d+d|day\d+)", r"\d+h(?:rs?|pf)?", r"\d+m(?:in)?", r"\d+s(?:ec)?"
_DURATION = (
    rf"(?:(?:{_DAYS}[-_]?{_HOURS}(?:[-_]?{_MINUTES})?|{_HOURS}[-_]?{_MINUTES})(?:[-_]?{_SECONDS})?"
    rf"|{_MINUTES}[-_]?{_SECONDS}|\d+(?:\.\d+)?(?:min|hrs?|hpf|h|sec|s))(?![a-z0-9])"
)
STAMP = f"{_DATE}|{_DURATION}"


def stamp_s(stamp: str) -> float:
    """Of 2026-03-14_09-30-00, 03d06h40m or 90min; NaN for digits that only look like a date."""
    text = stamp.lower()
    if re.fullmatch(_DATE, stamp, re.IGNORECASE):
        digits = re.sub(r"\D", "", text).ljust(14, "0")[:14]
        if text.endswith(("am", "pm")):
            return moment_s(digits + text[-2:], "%Y%m%d%I%M%S%p")
        return moment_s(digits, "%Y%m%d%H%M%S")
    parts = re.findall(r"([\d.]+)([a-z]*)", re.sub(r"day(\d+)", r"\1d", text).replace("hpf", "h"))
    return sum(seconds(*part) for part in parts)


def moment_s(text: str, layout: str) -> float:
    try:
        return datetime.strptime(text, layout).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return math.nan


def are_times_of_day(values: Sequence[str]) -> bool:
    """0950, 1000, 1010 are 10 minutes apart, though as a count they would not be."""
    distinct = sorted(set(values))
    if {len(value) for value in distinct} not in ({4}, {6}) or len({value[:-2] for value in distinct}) < 2:
        return False
    is_even = len(set(np.diff([int(value) for value in distinct]).tolist())) == 1
    return not is_even and all(re.fullmatch(r"([01]\d|2[0-3])([0-5]\d)+", value) for value in distinct)
