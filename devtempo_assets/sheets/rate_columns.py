"""Which column of a table of rates holds what."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from devtempo_assets.sheets.table import SYNONYMS, Table, columns_of, name_among, refuse_near_misses, words_of
from devtempo_models.errors import InputError

GROUP_COLUMNS = ("study", "species", "genotype", "compound", "dose", "dose_unit", "condition")
HOURS_IN = {
    **dict.fromkeys(["hours", "hour", "hrs", "hr", "h", "hpf"], 1.0),
    **dict.fromkeys(["days", "day", "d", "dpf"], 24.0),
    **dict.fromkeys(["minutes", "min"], 1 / 60),
}
_TIME_UNIT = f"({'|'.join(HOURS_IN)})"
_VALUES = ("rate", "duration")
_MAX_GROUPS = 12
_HEADINGS = {
    "temperature_c": f"t|tc|{SYNONYMS['temperature_c']}",
    "rate": r"(growth_|development(al)?_|relative_)?(rate|tempo)(_(1_[hd]|per_(h|hour|d|day)|[hd]_1))?",
    "duration": rf"(median_|mean_)?(days|hours|dpf|hpf|(duration|(days|hours|time)_(to|until)_\w+|"
    rf"(hatch|hatching|development|developmental|incubation)_(time|period))(_{_TIME_UNIT})?)",
    # Times to different stages are never one series.
    "stage": "stage|event|endpoint",
    "count": "count|frequency|n|(n|number)_(hatched|embryos)",
    # Passing over these spellings would pool groups that the lab kept apart.
    **{name: f"{name}|{SYNONYMS.get(name, name)}" for name in GROUP_COLUMNS},
}


@dataclass(frozen=True)
class Columns:
    """The columns that the user names, by their headings. Others are recognised by theirs."""

    temperature: str | None = None
    rates: Sequence[str] = ()
    durations: Sequence[str] = ()
    groups: Sequence[str] = ()
    # Only rows with these values are used.
    where: Mapping[str, str] = field(default_factory=dict)
    worksheet: str | None = None

    def heading(self, cell: str) -> str | None:
        words = words_of(cell)
        if self.temperature and words == words_of(self.temperature):
            return "temperature_c"
        if words in map(words_of, (*self.rates, *self.durations)):
            return f"named {words}"
        name = name_among(cell, _HEADINGS)
        # A rate in percent is of hatching or survival, not of development.
        if (name == "temperature_c" and self.temperature) or (name in _VALUES and (self.names_values or "%" in cell)):
            return None
        return name

    def use_of(self, cell: str) -> str | None:
        """As `heading`, but a column that is only grouped or filtered by counts as used too."""
        return self.heading(cell) or (cell if words_of(cell) in map(words_of, (*self.groups, *self.where)) else None)

    @property
    def names_values(self) -> bool:
        return bool(self.rates or self.durations)


class Roles(NamedTuple):
    """Columns by their place in the header."""

    known: dict[str, int]
    # Each is a `rate` or a `duration`.
    values: dict[int, str]
    # They split the fit, but have no column of their own in `arrhenius_fits`.
    groups: list[int]
    wanted: dict[int, str]
    unused: list[int]


def suffices(names: Sequence[str | None]) -> bool:
    has_values = any(name in _VALUES or str(name).startswith("named ") for name in names)
    return "temperature_c" in names and has_values


def roles_of(table: Table, named: Columns, path: Path) -> Roles:
    refuse_near_misses(table, named.use_of, GROUP_COLUMNS, path)
    names = [named.heading(cell) for cell in table.header]
    # Where two columns could both be the genotype, say, each of them splits the fit.
    groups = [i for i, name in enumerate(names) if name == "stage" or (name in GROUP_COLUMNS and names.index(name) < i)]
    # `condition` may only name temperatures, and so does not split the fit unless the user asks for that.
    asked = [_index(table, heading, path) for heading in named.groups]
    groups += [i for i in asked if i not in groups and (names[i] == "condition" or names[i] not in GROUP_COLUMNS)]
    ignored = {"duration", "count"} if "rate" in names or named.rates else set()
    header = ["" if i in groups or names[i] in ignored else cell for i, cell in enumerate(table.header)]
    known = columns_of(table._replace(header=header), named.heading, path)
    values = {
        **{known[kind]: kind for kind in _VALUES if kind in known},
        **{_index(table, heading, path): "rate" for heading in named.rates},
        **{_index(table, heading, path): "duration" for heading in named.durations},
    }
    wanted = {_index(table, heading, path): value for heading, value in named.where.items()}
    used = {*known.values(), *values, *groups, *wanted}
    return Roles(known, values, groups, wanted, [i for i, cell in enumerate(table.header) if cell and i not in used])


def _index(table: Table, heading: str, path: Path) -> int:
    words = [words_of(cell) for cell in table.header]
    if words.count(words_of(heading)) != 1:
        raise InputError(
            f"{table.header_at}: no single column is called {heading!r}. "
            f"They are: {', '.join(filter(None, table.header))}.",
            path,
        )
    return words.index(words_of(heading))


def pooled_columns(table: Table, roles: Roles) -> Iterator[str]:
    """Unused columns with a few labels that each occur at several temperatures, as a treatment's would."""
    for index in roles.unused:
        pairs = {(cells[index], cells[roles.known["temperature_c"]]) for _, cells in table.rows}
        n_temperatures = Counter(label for label, _ in pairs if label)
        is_text = not any(label.lstrip("+-")[:1].isdigit() for label in n_temperatures)
        if is_text and 1 < len(n_temperatures) <= _MAX_GROUPS and min(n_temperatures.values()) > 2:
            yield table.header[index]
