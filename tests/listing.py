"""A folder as the readers see it."""

import numpy as np

from devtempo_assets.assets.listing import list_experiment
from devtempo_assets.assets.sheets import design_facts
from devtempo_assets.sheets.design import read_design
from devtempo_models.formats.views import choose_view

STACK = np.random.default_rng(0).integers(0, 4096, (6, 40, 50), dtype=np.uint16)


def listed(folder, **sheet):
    design = read_design(folder, {}, {key: str(value) for key, value in sheet.items()})
    return list_experiment(folder, design_facts(design), choose_view)


def recordings(folder, **sheet):
    found = listed(folder, **sheet)
    assert [str(problem) for problem in found.problems] == []
    return found.recordings


def only(folder, **sheet):
    (recording,) = recordings(folder, **{"frame_interval_min": 10, **sheet})
    return recording


def refusal(folder, **sheet):
    found = listed(folder, **{"frame_interval_min": 10, **sheet})
    assert found.recordings == []
    return found.problems[0].reason


def pixels(recording):
    with recording.position.format.open(recording.frames) as read:
        return np.stack([read(frame) for frame in recording.frames])


def clock_s(recording):
    return [frame.clock_s for frame in recording.frames]
