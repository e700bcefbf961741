"""What a person wants struck out or overruled, typed as options or as a table."""

import re
from dataclasses import dataclass
from pathlib import Path

from devtempo_assets.sheets.table import NO_VALUE, columns_of, name_among, read_tables, refuse_near_misses, words_of
from devtempo_assets.sheets.values import parse_number
from devtempo_models.errors import InputError

ACTIONS = ("exclude", "alive", "dead", "normal", "abnormal")
MAX_DECISIONS = 10_000
MAX_REASON = 1000
_HOURS = ("h", "hr", "hrs", "hour", "hours")
_HEADINGS = {
    "embryo": "embryo",
    "experiment": "experiment|run|plate",
    "well": "well",
    "field": "field|position",
    "action": "action|as|call|decision",
    "from_h": "(from|start)(_time)?(_elapsed)?(_h|_hrs?|_hours)?",
    "to_h": "(to|until|end)(_time)?(_elapsed)?(_h|_hrs?|_hours)?",
    "reason": "reason|why|note|comment",
}
# Passed over, such a column would strike out whole embryos in place of some frames, or rows that say "no".
_TELLING = re.compile(r"(from|to|start|end|until|time|frames?|hpf|hours?|exclud\w+|include|keep|undone)(_.*)?")


@dataclass(frozen=True)
class Decision:
    reason: str
    action: str = "exclude"
    experiment: str | None = None
    # An id, to which a report adds `@` and a code for the detection that it showed.
    embryo: str | None = None
    well: str | None = None
    field: str | None = None
    from_h: float | None = None
    to_h: float | None = None
    # Its place in a file, for messages.
    source: str | None = None

    def __post_init__(self) -> None:
        if fault := self._fault():
            raise InputError(fault, self.source)

    def _fault(self) -> str | None:
        if not self.reason or len(self.reason) > MAX_REASON:
            return f"give a reason of up to {MAX_REASON:,} characters. A journal will ask for it."
        if self.action not in ACTIONS:
            return f"{self.action!r} is no action. Choose from {', '.join(ACTIONS)}."
        if self.action == "dead" and (self.from_h is None or self.to_h is not None):
            return "give the time of death as `from`, in hours since the first frame, and no `to`."
        if self.action not in ("exclude", "dead") and (self.from_h, self.to_h) != (None, None):
            return f"`{self.action}` holds for the whole recording. Leave out the times."
        if not 0 <= (self.from_h or 0) <= (1e9 if self.to_h is None else self.to_h):
            return "times are hours since the first frame, and `from` comes before `to`."
        return None


def hours(typed: str | None, source: str | None = None) -> float | None:
    try:
        return None if typed is None or typed.strip().lower() in NO_VALUE else parse_number(typed, _HOURS)
    except ValueError as error:
        raise InputError(f"{error}.", source) from None


def read_decisions(path: Path, reason: str = "") -> list[Decision]:
    """`reason` holds for rows that give none."""
    decisions = []
    for table in read_tables(path, _heading, lambda names: bool({"embryo", "well", "field"} & set(names))):
        refuse_near_misses(table, _heading, _HEADINGS, path)
        if odd := [cell for cell in table.header if not _heading(cell) and _TELLING.fullmatch(words_of(cell))]:
            raise InputError(
                f"{table.header_at}: {odd[0]!r} is not read. Every row is applied, and times are `from_h` and `to_h`, "
                "in hours since the first frame. Rename or delete that column.",
                path,
            )
        columns = columns_of(table, _heading, path)
        for where, cells in table.rows:
            # The apostrophe is what keeps a spreadsheet from running such text.
            typed = {name: re.sub(r"^'(?=[=+@-])", "", cells[index]) for name, index in columns.items()}
            decisions.append(_decision(typed, reason, f"{path}, {where}"))
    if not 0 < len(decisions) <= MAX_DECISIONS:
        raise InputError(
            f"it needs the columns `embryo` (or `well`) and `reason`, and 1 to {MAX_DECISIONS:,} rows.",
            path,
        )
    return decisions


def _decision(typed: dict[str, str], reason: str, source: str) -> Decision:
    experiment, embryo, well, field = (typed.get(name) or None for name in ("experiment", "embryo", "well", "field"))
    # A cell that was left empty by mistake must not strike out a whole run.
    if not (embryo or well or field):
        raise InputError("it names no embryo, well or field. Fill it in, or delete the row.", source)
    from_h, to_h = (hours(typed.get(name), source) for name in ("from_h", "to_h"))
    action = typed.get("action", "").lower().replace("excluded", "exclude") or "exclude"
    return Decision(typed.get("reason") or reason, action, experiment, embryo, well, field, from_h, to_h, source)


def _heading(cell: str) -> str | None:
    return name if (name := name_among(cell, _HEADINGS)) in _HEADINGS else None
