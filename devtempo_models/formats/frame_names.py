"""Work out what the numbers in a series of file names mean: time, channel, slice or field."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from devtempo_models.errors import InputError
from devtempo_models.formats.channel_names import split_channel_words
from devtempo_models.formats.name_times import STAMP, are_times_of_day, stamp_s
from devtempo_models.formats.wells import well_name

# Fewer numbered pictures than this, beside anything else, are figures or snapshots.
MIN_SERIES = 5
_NUMBER = re.compile(rf"({STAMP}|\d+)", re.IGNORECASE)
_LABEL = re.compile(r"([A-Za-z]+)[ _=-]?$")
_ROW = re.compile(r"(?:^|[^a-z]|well)([a-p])$", re.IGNORECASE)
_ROLES = {
    **dict.fromkeys(["t", "time", "tp", "timepoint", "frame", "cycle", "loop", "sk"], "time"),
    **dict.fromkeys(["z", "slice", "zstep", "plane"], "z"),
    **dict.fromkeys(["c", "w", "ch", "chan", "channel"], "channel"),
    **dict.fromkeys(["pos", "position", "xy", "s", "site", "well", "embryo", "fish", "field", "fov"], "place"),
}
_FILLER = re.compile(r"img|image|frames?|timelapse", re.IGNORECASE)
_MICRO_MANAGER_1 = re.compile(r"(^|/)img_(\d{9})_(.*)_(\d{3})$")
# Opera and Operetta: row, column, field and slice.
_HARMONY = re.compile(r"(^|/)r(\d\d)c(\d\d)(?:(f\d\d)p(\d\d)-)?")

Template = tuple[str, ...]


class Reading(NamedTuple):
    """What one name says. Channels and slices are numbered as in the name."""

    field: str
    time: int
    channel: int | str = 1
    z_slice: int = 1
    clock_s: float = math.nan
    well: str | None = None


@dataclass(eq=False)
class _Slot:
    """One number's place in names that are otherwise alike."""

    values: Sequence[str]
    n_distinct: int
    in_file_name: bool
    # The text before it, and where in that text its label begins, if it has a known one.
    lead: str
    label_at: int | None = None
    role: str = ""
    # Other names have another row's letter here, or it varies itself: it is the well, and no P1 for "plate 1".
    is_sure_well: bool = False


def read_names(names: Sequence[str]) -> Iterator[dict[str, Reading] | InputError]:
    """For each series among these relative names (without suffix), what they say or why that is unclear.

    Names in which nothing counts time are left out.
    """
    alike: dict[Template, dict[str, tuple[list[str], str]]] = defaultdict(dict)
    for name, (rest, word) in zip(names, split_channel_words([_labelled(name) for name in names]), strict=True):
        parts = _NUMBER.split(rest)
        alike[tuple(parts[::2])][name] = parts[1::2], word
    rows = Counter(blanked for texts in alike for blanked in _without_row(texts).values())
    for texts, members in alike.items():
        has_siblings = {index for index, blanked in _without_row(texts).items() if rows[blanked] > 1}
        slots = _slots(texts, [values for values, _ in members.values()], has_siblings)
        _fold_into_channel(slots, [word for _, word in members.values()])
        try:
            if time := _time_slot(slots, next(iter(members))):
                series = {name: _reading(texts, slots, time, *said) for name, said in members.items()}
                if len({reading.field for reading in series.values()}) < len(series):
                    yield series
        except InputError as unclear:
            if len(members) >= MIN_SERIES:
                yield unclear


def _labelled(name: str) -> str:
    """Spell out two well-known schemes whose numbers have no labels, or misleading ones."""
    name = _MICRO_MANAGER_1.sub(r"\1img_t\2_\3_z\4", name)
    return _HARMONY.sub(lambda m: f"{m[1]}{chr(64 + int(m[2]))}{m[3]}_" + (f"{m[4]}_z{m[5]}_" if m[4] else ""), name)


def _without_row(texts: Template) -> dict[int, tuple[int, Template]]:
    return {
        index: (index, (*texts[:index], text[:-1], *texts[index + 1 :]))
        for index, text in enumerate(texts[:-1])
        if _ROW.search(text)
    }


def _slots(texts: Template, numbers: list[list[str]], has_siblings: set[int]) -> list[_Slot]:
    slots: list[_Slot] = []
    for index, values in enumerate(zip(*numbers, strict=True)):
        slot = _Slot(values, len(set(values)), "/" not in "".join(texts[index + 1 :]), texts[index])
        label = _LABEL.search(slot.lead)
        word = label[1] if label else ""
        # The T of expT01 follows the name with nothing between.
        role = _ROLES.get(word.lower(), "") or (
            _ROLES.get(word[-1].lower(), "") if re.search("[a-z][TZ]$", word) else ""
        )
        if not all(map(str.isdigit, values)):
            slot.role = "place" if math.isnan(stamp_s(values[0]) + stamp_s(values[-1])) else "clock"
        elif _is_well(slot, slots, index in has_siblings):
            slot.role, slot.is_sure_well = "well", index in has_siblings or slot.n_distinct > 1
        else:
            slot.role = role
            if label and role in ("time", "z", "channel"):
                slot.label_at = label.start() if word.lower() in _ROLES else -1
        slots.append(slot)
    return slots


def _is_well(slot: _Slot, earlier: list[_Slot], has_siblings: bool) -> bool:
    row = _ROW.search(slot.lead)
    if row is None or not all(1 <= int(value) <= 24 for value in set(slot.values)):
        return False
    if has_siblings or row[1] not in "cC" or any(o.values == slot.values and o.lead[-1:] == row[1] for o in earlier):
        return True
    # With no other row in sight, C2 is a channel if something before it already says where.
    return not any(other.role in ("well", "place") for other in earlier) and (row[1] == "C" or slot.lead == "c")


def _fold_into_channel(slots: list[_Slot], words: list[str]) -> None:
    """A number that changes exactly when the channel does is the channel under another name."""
    channels = next((slot.values for slot in slots if slot.role == "channel" and slot.n_distinct > 1), words)
    for slot in slots:
        if slot.role in ("", "well") and 1 < slot.n_distinct == len(set(zip(slot.values, channels, strict=True))):
            slot.role = "channel" if slot.n_distinct == len(set(channels)) else slot.role


def _time_slot(slots: list[_Slot], example: str) -> _Slot | None:
    varying = [slot for slot in slots if slot.n_distinct > 1]
    needed = [slot for slot in varying if not _tells_names_apart([other for other in varying if other is not slot])]
    bare = [slot for slot in varying if slot.in_file_name and not slot.role]
    counters = [slot for slot in varying if slot.role == "time"]
    # A stamp that stays put while a counter runs is a start time or a treatment.
    is_counted = any(slot in needed for slot in counters)
    clocks = [
        s for s in varying if s.role == "clock" and not is_counted and (s in needed or not set(bare) & set(needed))
    ]
    last = (
        slots[-1] if slots and slots[-1] in varying and slots[-1].role == "place" and slots[-1].in_file_name else None
    )
    if candidates := clocks or counters or bare[-1:] or ([last] if last else []):
        time = max(reversed(candidates), key=lambda slot: (slot.n_distinct, len(slot.values[0])))
    else:
        # Slices alone may be time points under another name, which `time_axis` settles.
        return next((_Slot((), 1, True, "") for slot in varying if slot.role == "z"), None)
    for slot in varying:
        if slot is not time and (slot in bare or slot.role in ("time", "clock")):
            rises = slot not in needed and time.role in ("time", "clock") and _rises_with(slot, time, slots)
            slot.role = "time" if rises else slot.role and "place"
    # In embryo_0001, embryo_0002, ... the label is only the series' name; in 2hpf/embryo1 it is not.
    is_guess = time is last and len(varying) > 1 and len(time.values[0]) < 3
    rivals = [slot for slot in bare if slot is not time and not slot.role]
    if time in bare:
        # Two short numbers may be hours and minutes, and a last letter with few values, such as d0 and d4, a channel.
        is_guess |= bool(rivals) and {len(value) for value in time.values} == {2}
        is_guess |= time.n_distinct < MIN_SERIES and bool(re.search(r"\d[a-z]$", "0" + time.lead)) and len(varying) > 1
    if is_guess or any(slot.n_distinct >= time.n_distinct for slot in rivals):
        mend = 'Say so with `file_pattern`, such as "img_{field}_{frame}.png".'
        raise InputError(f"it is unclear which number in names like this counts time. {mend}", example)
    if time.role != "clock" and are_times_of_day(time.values):
        mend = 'If so, describe the names with `file_pattern`, such as "{well}_{date:%y%m%d_%H%M}.png".'
        raise InputError(f"names like this seem to hold a time of day, not a count. {mend}", example)
    return time


def _tells_names_apart(slots: list[_Slot]) -> bool:
    return bool(slots) and len(set(zip(*(slot.values for slot in slots), strict=True))) == len(slots[0].values)


def _rises_with(slot: _Slot, time: _Slot, slots: list[_Slot]) -> bool:
    """Whether it never falls as time goes on in any one place, as a second count of the frames does."""
    places = [other.values for other in slots if other.role in ("well", "place")] or [[""] * len(time.values)]
    rows = sorted(zip(zip(*places, strict=True), _amounts(time), _amounts(slot), strict=True))
    return all(a[0] != b[0] or a[2] <= b[2] for a, b in pairwise(rows))


def _amounts(slot: _Slot) -> list[float]:
    return [float(value) if value.isdigit() else stamp_s(value) for value in slot.values]


def _reading(texts: Template, slots: list[_Slot], time: _Slot, values: list[str], word: str) -> Reading:
    found: dict[str, str] = {}
    kept, well = [], None
    for slot, value in zip(slots, values, strict=True):
        role = "time" if slot is time and slot.role != "clock" else slot.role
        is_axis = role in ("z", "channel") or (role in ("time", "clock") and slot.n_distinct > 1)
        if is_axis and (slot is time or role not in found or (role == "channel" and slot.n_distinct > 1)):
            found[role] = value
        if role == "well" and slot.is_sure_well and not well:
            well = well_name(slot.lead[-1], value)
        kept.append(slot.lead[: slot.label_at] + "_" if is_axis else slot.lead + value)
    parts = (part.strip("-.") for part in re.split(r"[/_ ]+", "".join([*kept, texts[-1]])))
    clock_s = stamp_s(found["clock"]) if time.role == "clock" else math.nan
    return Reading(
        field="_".join(dict.fromkeys(part for part in parts if part and not _FILLER.fullmatch(part))) or "frames",
        time=round(clock_s) if math.isfinite(clock_s) else int(found.get("time", 0)),
        channel=word or int(found.get("channel", 1)),
        z_slice=int(found.get("z", 1)),
        clock_s=clock_s,
        well=well,
    )
