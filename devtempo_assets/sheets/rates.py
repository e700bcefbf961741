"""A lab's own table of rates, or of durations, by temperature."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from devtempo_assets.sheets.rate_columns import (
    GROUP_COLUMNS,
    HOURS_IN,
    Columns,
    Roles,
    pooled_columns,
    roles_of,
    suffices,
)
from devtempo_assets.sheets.table import NO_VALUE, Table, read_tables, split_dose
from devtempo_assets.sheets.values import CELSIUS, parse_number
from devtempo_models.errors import InputError
from devtempo_models.species import species_name

_KEY = ["group", *GROUP_COLUMNS, "temperature_c"]
_SPREADS = ("sd", "sem", "stdev", "std", "s.d.", "s.e.m.")


class Rates(NamedTuple):
    # temperature_c, rate, median_duration, n, group and GROUP_COLUMNS (null where absent).
    rows: pd.DataFrame
    # For each table, the columns that were used.
    sources: list[str]
    # Other columns that look like groups.
    pooled: list[str]


def read_rates(path: Path, named: Columns | None = None) -> Rates:
    named = named or Columns()
    tables = _tables(path, named)
    rows, sources, pooled = [], [], []
    for table in tables:
        roles = roles_of(table, named, path)
        _require_filled_down(table, roles, path)
        rows += [{"study": table.name if len(tables) > 1 else None, **row} for row in _rows(table, roles, path)]
        used = ", ".join(cell for index, cell in enumerate(table.header) if cell and index not in roles.unused)
        sources.append(f"sheet {table.name!r}: {used}" if table.name else used)
        pooled += list(pooled_columns(table, roles))
    found = pd.DataFrame(rows).reindex(columns=[*_KEY, "rate", "duration", "unit_h", "n"])
    parts = [part for part in (found.dropna(subset="rate"), _from_durations(found, path)) if len(part)]
    if not parts:
        reason = "no row with a rate passes --where." if named.where else "it has a header but no rates. Add some rows."
        raise InputError(reason, path)
    rates = pd.concat(parts, ignore_index=True).reindex(columns=[*_KEY, "rate", "median_duration", "n"])
    return Rates(rates, sources, list(dict.fromkeys(pooled)))


def _tables(path: Path, named: Columns) -> list[Table]:
    tables = [t for t in read_tables(path, named.heading, suffices) if suffices(list(map(named.heading, t.header)))]
    if named.worksheet:
        tables = [table for table in tables if table.name.casefold() == named.worksheet.casefold()]
    if not tables:
        on = f" of sheet {named.worksheet!r}" if named.worksheet else ""
        wanted = [named.temperature or "temperature_c", *named.rates, *named.durations, "rate"][:2]
        raise InputError(
            f"no line{on} names the columns `{wanted[0]}` and `{wanted[1]}`. Add that header, or say what they are "
            "called with --temperature, and --rate or --duration.",
            path,
        )
    return tables


def _from_durations(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    """One rate for each temperature: 1 over the median duration, which early and late outliers do not move."""
    timed = rows[rows["duration"].notna() & (rows["n"] > 0)]
    if timed["unit_h"].nunique() > 1:
        if timed["unit_h"].isna().any():
            raise InputError("its durations have different units, and some have none. Give each its unit.", path)
        timed = timed.assign(duration=timed["duration"] * timed["unit_h"])
    medians = [
        {**dict(zip(_KEY, key, strict=True)), "median_duration": _median(own), "n": own["n"].sum()}
        for key, own in timed.groupby(_KEY, dropna=False)
    ]
    return pd.DataFrame([{**row, "rate": 1 / row["median_duration"]} for row in medians])


def _median(rows: pd.DataFrame) -> float:
    """Each duration counts `n` times."""
    ordered = rows.sort_values("duration")
    seen = ordered["n"].cumsum().to_numpy()
    middles = [np.searchsorted(seen, seen[-1] / 2, side) for side in ("left", "right")]
    return float(ordered["duration"].to_numpy()[middles].mean())


def _require_filled_down(table: Table, roles: Roles, path: Path) -> None:
    for name in sorted(roles.known.keys() & {"species", "genotype", "condition"}):
        column = [cells[roles.known[name]] for _, cells in table.rows]
        labels = Counter(column)
        if labels.pop("", 0) >= len(labels) > 1 and set(labels.values()) == {1} and column[0]:
            raise InputError(f"`{name}` is filled in only on the first row of each group. Fill it down.", path)


def _rows(table: Table, roles: Roles, path: Path) -> Iterator[dict[str, Any]]:
    """Rows with no value are skipped."""
    known = roles.known
    for where, cells in table.rows:
        is_spread = any(cells[index].lower() in _SPREADS for index in roles.unused)
        if is_spread or any(cells[index].casefold() != value.casefold() for index, value in roles.wanted.items()):
            continue
        typed = {name: cells[index] for name, index in known.items() if name in GROUP_COLUMNS and cells[index]}
        # A column called `unit` is the durations' if it says days or hours.
        unit = typed.pop("dose_unit") if typed.get("dose_unit", "").lower() in HOURS_IN else ""
        for index, kind in roles.values.items():
            if cells[index].lower() in NO_VALUE:
                continue
            group = [*(cells[i] for i in roles.groups), table.header[index] if len(roles.values) > 1 else ""]
            try:
                yield {
                    **_design(typed, table.header[known["dose"]] if "dose" in known else ""),
                    "group": ", ".join(filter(None, group)),
                    "temperature_c": _temperature_c(cells[known["temperature_c"]]),
                    **_value(cells[index], kind, unit),
                    "n": parse_number(cells[known["count"]] or "0") if "count" in known else 1,
                }
            except ValueError as error:
                raise InputError(f"{where}: {error}.", path) from None


def _design(typed: dict[str, str], dose_heading: str) -> dict[str, str | float]:
    row: dict[str, str | float] = dict(typed)
    if "species" in typed:
        row["species"] = species_name(typed["species"])
    if row.pop("dose", "") and typed["dose"].lower() not in NO_VALUE:
        dose = split_dose(typed["dose"], dose_heading)
        row |= {**dose, "dose": parse_number(dose["dose"])}
    return row


def _temperature_c(cell: str) -> float:
    temperature_c = parse_number(cell, CELSIUS, decimal_comma=True)
    if not -10 <= temperature_c <= 60:
        raise ValueError(f"{temperature_c:g} is not a temperature of living embryos. Give it in °C")
    return temperature_c


def _value(cell: str, kind: str, unit: str) -> dict[str, float]:
    # A rate in the thousands, with a separator, is far rarer than 1,117 beside 0,696. A duration is not.
    value = parse_number(cell, HOURS_IN if kind == "duration" else (), decimal_comma=kind == "rate")
    if value <= 0:
        raise ValueError(f"a {kind} of {value:g} has no logarithm. Leave out temperatures with no development")
    return {kind: value, "unit_h": HOURS_IN.get((re.sub(r".*\d\W*", "", cell) or unit).lower(), np.nan)}
