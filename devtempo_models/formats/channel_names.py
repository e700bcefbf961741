"""Words that name a channel, in headers and in file names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from devtempo_models.formats.recording import Position
from devtempo_models.formats.wells import well_in

_BRIGHTFIELD_WORDS = (
    r"bright[ _-]?field|bright?|bf|tl|trans(?:mitted|mission)?|dic|dia|(?<!s-)phase(?: contrast)?|t-?pmt"
)
_FLUORESCENCE_WORDS = r"e?[gryc]fp|dapi|hoechst|fitc|tritc|m?cherry|tomato|dsred|cy[357]|texas ?red|fluo(?:rescence)?"
_BRIGHTFIELD, _FLUORESCENCE, _EITHER = (
    re.compile(rf"(?<![a-z])(?:{words})(?![a-z])", re.IGNORECASE)
    for words in (_BRIGHTFIELD_WORDS, _FLUORESCENCE_WORDS, f"{_BRIGHTFIELD_WORDS}|{_FLUORESCENCE_WORDS}")
)
# Fiji's Split Channels.
_SPLIT = re.compile(r"(?<![^_])([A-P])([1-7])-(?=.)")


def is_brightfield(channel_name: str) -> bool:
    return bool(_BRIGHTFIELD.search(channel_name)) and not _FLUORESCENCE.search(channel_name)


def split_channel_words(names: Sequence[str]) -> list[tuple[str, str]]:
    """Each name without its channel word, and that word.

    A word such as GFP names a channel only beside one such as BF. Alone, it may name a line.
    """
    last = [([None, *_EITHER.finditer(name)])[-1] for name in names]
    words = {found[0].lower() for found in last if found}
    if len(words) < 2 or not any(map(is_brightfield, words)):
        return [(name, "") for name in names]
    return [(n[: m.start()] + n[m.end() :], m[0]) if m else (n, "") for n, m in zip(names, last, strict=True)]


def join_channel_files(positions: list[Position]) -> list[Position]:
    """B3_BF and B3_GFP, or C1-embryo and C2-embryo, are one field's channels."""
    split = [_SPLIT.search(position.field) for position in positions]
    is_split = {found[1] for found in split if found} == {"C"}
    alike: dict[str, list[tuple[str, Position]]] = defaultdict(list)
    joined = []
    for position, found, (rest, word) in zip(
        positions, split, split_channel_words([p.field for p in positions]), strict=True
    ):
        if found and is_split:
            rest, word = _SPLIT.sub("", position.field), f"C{found[2]}"
        if word and {channel for _, channel, _ in position.planes} == {1}:
            alike[re.sub(r"[_ -]+(?=_|$)|^[_ -]+", "", rest) or "stack"].append((word, position))
        else:
            joined.append(position)
    for field, parts in alike.items():
        numbered = list(enumerate(sorted(parts, key=lambda part: part[0]), start=1))
        planes = {(t, channel, z): frame for channel, (_, p) in numbered for (t, _, z), frame in p.planes.items()}
        names = {channel: word for channel, (word, _) in numbered}
        whole = replace(
            parts[0][1], field=field, well=well_in(field), planes=planes, channel_names=names, channels_from_names=True
        )
        joined.append(whole if len(parts) > 1 else parts[0][1])
    return joined
