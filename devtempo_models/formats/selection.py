"""From all planes of a position to one recording: its time axis, its channel and slice, and its clock."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from devtempo_models.errors import DamagedFileError, InputError
from devtempo_models.formats.channel_names import is_brightfield
from devtempo_models.formats.recording import Frame, PlaneKey, Position, ReadOptions, Recording, check_size
from devtempo_models.formats.views import Samples, View, choose_view

_N_SAMPLED_TIMES = 3
_MAX_GAP_FRAMES = 30
_AXES = {"z": (2, "slices"), "c": (1, "channels")}

# For each view that could be used, its frames by time point.
Views = dict[View, dict[int, Frame]]
Choose = Callable[[Position, Samples], View]


def select(position: Position, options: ReadOptions, choose: Choose = choose_view) -> Recording:
    """`choose` is called only if neither the sheet nor the channels' names settle the view."""
    views = candidate_views(position, options)
    view = next(iter(views))
    if len(views) > 1:
        view = choose(position, {view: _spread(list(frames.values())) for view, frames in views.items()})
    return recording_of(position, view, views[view], options)


def candidate_views(position: Position, options: ReadOptions) -> Views:
    path = next(iter(position.planes.values())).path
    planes = _with_time_first(position, options)
    times = sorted({time for time, _, _ in planes})[: options.max_frames]
    check_size(path, n_frames=len(times))
    views: Views = defaultdict(dict)
    for (time, channel, z), frame in sorted(planes.items()):
        if time <= times[-1]:
            views[channel, z][time] = frame
    channels = _channels(position, sorted({channel for channel, _ in views}), options)
    slices = sorted({z for channel, z in views if channel in channels})
    if options.z_slice and slices != [1]:
        if options.z_slice not in slices:
            raise InputError(f"this field has slices {slices[0]} to {slices[-1]}. Set `z_slice` to one of them.", path)
        slices = [options.z_slice]
    usable = {view: frames for view, frames in sorted(views.items()) if view[0] in channels and view[1] in slices}
    # A slice that was taken only now and then would lose most of the recording.
    most = {channel: max(len(frames) for (c, _), frames in usable.items() if c == channel) for channel, _ in usable}
    return {view: frames for view, frames in usable.items() if 2 * len(frames) > most[view[0]]}


def recording_of(position: Position, view: View, frames: Mapping[int, Frame], options: ReadOptions) -> Recording:
    chosen = list(frames.values())
    position.format.require_whole(chosen)
    clock_s, source = _clock_s(position, frames, options)
    timed = tuple(Frame(f.path, f.plane, time_s, f.temperature_c) for f, time_s in zip(chosen, clock_s, strict=True))
    return Recording(position, *view, timed, source)


def _spread(frames: Sequence[Frame]) -> list[Frame]:
    places = (np.arange(_N_SAMPLED_TIMES) + 0.5) / _N_SAMPLED_TIMES * len(frames)
    return [frames[index] for index in np.unique(places.astype(int)).tolist()]


def _with_time_first(position: Position, options: ReadOptions) -> Mapping[PlaneKey, Frame]:
    planes = position.planes
    counts = [len(set(axis)) for axis in zip(*planes, strict=True)]
    if counts[0] > 1 or position.format.names_its_axes:
        return planes
    if options.time_axis == "z" and counts[2] > 1:
        return {(z - 1, channel, 1): frame for (_, channel, z), frame in planes.items()}
    if options.time_axis == "c" and counts[1] > 1:
        return {(channel - 1, 1, z): frame for (_, channel, z), frame in planes.items()}
    path = next(iter(planes.values())).path
    for key, (axis, name) in _AXES.items():
        if counts[axis] == max(counts) > 1:
            raise InputError(
                f"it calls its {counts[axis]} images {name}, not time points. "
                f"If they are time points, set `time_axis: {key}`. "
                "If each file is one time point, describe their names with `file_pattern`; "
                "if it is a still, set `format: stills`.",
                path,
            )
    raise InputError(
        "it holds one image, not a time-lapse. If it was being copied, copy it again. "
        "If each picture is a still, set `format: stills`.",
        path,
    )


def _channels(position: Position, channels: list[int], options: ReadOptions) -> list[int]:
    names = {channel: position.channel_names.get(channel, "") for channel in channels}
    if options.channel is None or channels == [1]:
        return [channel for channel in channels if is_brightfield(names[channel])] or channels
    wanted = str(options.channel).casefold()
    if named := [channel for channel in channels if wanted in (str(channel), names[channel].casefold())]:
        return named[:1]
    listed = ", ".join(f"{channel} ({name})" if name else str(channel) for channel, name in names.items())
    raise InputError(
        f"this field has channels {listed}, not {options.channel}. Set `channel` to its brightfield one.",
        next(iter(position.planes.values())).path,
    )


def _clock_s(position: Position, frames: Mapping[int, Frame], options: ReadOptions) -> tuple[list[float], str]:
    """Measured times come first, then the sheet, then the nominal interval that the file was saved with."""
    chosen, read_clock_s = list(frames.values()), position.format.read_clock_s
    # Writers put one second where they know no interval.
    interval_s, source = position.nominal_interval_s or math.nan, "nominal"
    interval_s = math.nan if interval_s == 1 else interval_s
    if options.frame_interval_min:
        interval_s, source = options.frame_interval_min * 60, "sheet"
    has_interval = 0 < interval_s < math.inf
    stamps_s = np.full(len(chosen), np.nan)
    if not options.ignore_timestamps:
        stamps_s[:] = [read_clock_s(f) if read_clock_s and math.isnan(f.clock_s) else f.clock_s for f in chosen]
    known = np.isfinite(stamps_s)
    # Programs that know no times fill in one value for every plane of a stack.
    is_filler = has_interval and not position.format.names_its_axes and len(set(stamps_s.tolist())) == 1
    if known.all() and not is_filler:
        if (stalled := np.flatnonzero(np.diff(stamps_s) <= 0)).size:
            raise InputError(
                f"the clock of field {position.field} stands still or runs backwards at frame {stalled[0] + 1}. Keep "
                "one run in each folder. If only its clock is wrong, set `ignore_timestamps` and `frame_interval_min`.",
                chosen[stalled[0] + 1].path,
            )
        return stamps_s.tolist(), "timestamps"
    untimed = chosen[int(np.argmin(known))].path
    if read_clock_s and known.any() and not known.all():
        raise DamagedFileError("its clock is missing, so it may be cut short. Copy it again, or delete it.", untimed)
    if not has_interval:
        may_be_stills = chosen[0].path != chosen[-1].path and not position.format.has_own_clocks
        stills = " If each picture shows another embryo, set `format: stills`." * may_be_stills
        raise InputError(
            f"it carries no clock. Set `frame_interval_min` to the minutes between frames.{stills}", untimed
        )
    step = _frame_step(position, list(frames), options)
    return [time / step * interval_s for time in frames], source


def _frame_step(position: Position, times: list[int], options: ReadOptions) -> int:
    """By how much the time points' numbers rise in one interval. A gap in them is a frame that is missing."""
    if options.frame_step or position.format.names_its_axes or len(times) < 2:
        return options.frame_step or 1
    usual = int(np.median(np.diff(times)))
    if usual > 1:
        raise InputError(
            f"its frames are numbered in steps of {usual}. Set `frame_step: {usual}` if the interval is the time "
            "from one file to the next, or `frame_step: 1` if it is the time from one number to the next.",
            position.planes[min(position.planes)].path,
        )
    before, after = max(pairwise(times), key=lambda pair: pair[1] - pair[0])
    if after - before > _MAX_GAP_FRAMES:
        raise InputError(
            f"its frames' numbers jump from {before} to {after}. If the frames between are missing, set "
            "`frame_step: 1`. If a camera's count began again, number the files in order.",
            position.planes[min(position.planes)].path,
        )
    return 1


def elapsed_origins_s(recordings: Sequence[Recording]) -> dict[str, float]:
    """For each field, the reading of its clock at the experiment's first frame.

    Fields of one format and kind of clock share it. But files that are numbered on from one field to the next
    say nothing about when each began.
    """
    sharing: dict[tuple[str, bool], list[Recording]] = defaultdict(list)
    for recording in recordings:
        sharing[recording.position.format.name, recording.clock_source == "timestamps"].append(recording)
    origins_s = {}
    for (_, is_measured), group in sharing.items():
        starts_s = [recording.frames[0].clock_s for recording in group]
        in_turn = sorted((recording.frames[0].clock_s, recording.frames[-1].clock_s) for recording in group)
        numbered_on = not is_measured and not group[0].position.format.names_its_axes
        numbered_on &= all(end < start for (_, end), (start, _) in pairwise(in_turn))
        for recording, start_s in zip(group, starts_s, strict=True):
            origins_s[recording.position.field] = (
                start_s if numbered_on or recording.position.format.has_own_clocks else min(starts_s)
            )
    return origins_s
