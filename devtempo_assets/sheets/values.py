"""Numbers and times as people type them."""

import re
import unicodedata
from collections.abc import Collection
from datetime import datetime

import dateutil.parser

CELSIUS = ("°C", "c", "°c", "oc", "°", "degc")
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)(\D*)")
# Thousands that cannot be taken for decimals: 1,250.5, 1.250,5, 1 250 and 1'250.
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:(?:,\d{3})+(?=\.\d)|(?:\.\d{3})+(?=,\d)|(?:[ ']\d{3})+(?!\d)))")
# A date typed without its day takes this one, which no real date has.
UNDATED = datetime(1904, 1, 1)


def parse_number(typed: str, units: Collection[str] = (), *, decimal_comma: bool = False) -> float:
    """Read `28.5`, `28,5` or `28.5 °C`. Raises ValueError rather than guess at `1,500` or another unit."""
    text = unicodedata.normalize("NFKC", typed).lower().replace("\N{MINUS SIGN}", "-").strip()
    if grouped := _GROUPED.match(text):
        text = re.sub(r"\D", "", grouped[1]) + text[grouped.end(1) :]
    match = _NUMBER.fullmatch(text)
    if match is None or (match[2].strip() and match[2].replace(" ", "") not in units):
        raise ValueError(f"{typed!r} is not a number" + (f" in {next(iter(units))}" if units else ""))
    if not decimal_comma and re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", match[1]):
        raise ValueError(f"{typed!r} could be a decimal or thousands; write it with a point, or with no comma")
    number = float(match[1].replace(",", "."))
    if abs(number) > 1e15:
        raise ValueError(f"{typed!r} is too large")
    return number


def parse_moment(typed: str) -> datetime:
    """Read a time of day, with or without a date. Raises ValueError where day and month could swap."""
    try:
        if not re.search(r"\d:\d\d|\d\s*[ap]m", typed, re.IGNORECASE):
            raise ValueError
        year_first = re.match(r"\s*\d{4}", typed)
        readings = {dateutil.parser.parse(typed, default=UNDATED, dayfirst=first) for first in (False, not year_first)}
    except ValueError, OverflowError:
        raise ValueError(f"{typed!r} is not a time; write it like 2026-03-14 09:30") from None
    if len(readings) > 1:
        raise ValueError(f"{typed!r} could be day or month first; write it like 2026-03-14 09:30")
    return readings.pop()
