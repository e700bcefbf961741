"""From each embryo's stored measures to its time of death and its frozen frames."""

from typing import Any

import numpy as np
import pandas as pd

from devtempo_assets.assets.finders import finder, found_by_field
from devtempo_assets.assets.segments import segments
from devtempo_assets.assets.sheets import Values
from devtempo_assets.assets.step import Scope
from devtempo_assets.storage.pixels import jpegs_of
from devtempo_models.analysis.frame_quality import (
    BADLY_EXPOSED,
    BLANK,
    MEASURES,
    find_frozen_frames,
    frame_faults,
    within,
)
from devtempo_models.analysis.viability import dead_on_arrival, death_elapsed_h
from devtempo_models.arrays import BoolArray, FloatArray
from devtempo_models.segmentation.crops import CROP_BRIGHTNESS, decode_crop
from devtempo_models.segmentation.light import estimate_black_level, remove_opacity_offset

_FIRST_FRAME_COUNT = 3
# Living zebrafish measure 0.28 or more, and under 0.2 with any offset that `estimate_black_level` reports.
_MAX_OFFSET_OPACITY = 0.25


def assess_embryos(scope: Scope, times: pd.DataFrame, curation: Values) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return field, n_frames and death_elapsed_h by embryo_id, and the frozen frames that would have been used."""
    frames = scope.read(finder(scope), ["embryo_id", "field", "frame"])
    rows = frames.groupby("embryo_id").agg(field=("field", "first"), n_frames=("frame", "size"))
    deaths: dict[Any, float | None] = {}
    frozen = frames[:0].assign(elapsed_h=0.0)
    # Nuclei do not show a death.
    if finder(scope) is segments:
        frames = _read_measures(scope, times, curation)
        frozen = frames[frames["is_frozen"]]
        deaths = _detect_deaths(scope, frames[~frames["is_frozen"]], rows["field"])
    for embryo_id, curated in curation.items():
        if curated.get("death_h") is not None:
            field_h = times.loc[times["field"] == rows.at[embryo_id, "field"], "elapsed_h"].to_numpy()
            deaths[embryo_id] = next(iter(field_h[within(field_h, [[curated["death_h"], None]])]), None)
        elif "death_h" in curated:
            deaths[embryo_id] = None
    rows["death_elapsed_h"] = pd.Series(deaths, dtype=float)
    is_dead = frozen["elapsed_h"].to_numpy() >= rows["death_elapsed_h"][frozen["embryo_id"]].to_numpy()
    return rows, frozen[~is_dead]


def _read_measures(scope: Scope, times: pd.DataFrame, curation: Values) -> pd.DataFrame:
    """Return the rows of `segments` that are not excluded, with elapsed_h and is_frozen."""
    frames = scope.read(segments, ["embryo_id", "field", "frame", "opacity", *MEASURES])
    frames = frames.merge(times, on=["field", "frame"], validate="many_to_one")
    elapsed_h, measures = frames["elapsed_h"].to_numpy(), {name: frames[name].to_numpy() for name in MEASURES}
    is_excluded, is_frozen = np.zeros((2, len(frames)), dtype=bool)
    for embryo_id, indices in frames.groupby("embryo_id").indices.items():
        is_excluded[indices] = within(elapsed_h[indices], curation.get(str(embryo_id), {}).get("struck_h", ()))
        is_frozen[indices] = find_frozen_frames(**{name: values[indices] for name, values in measures.items()})
    return frames.assign(is_frozen=is_frozen)[~is_excluded]


def _detect_deaths(scope: Scope, frames: pd.DataFrame, field: pd.Series[str]) -> dict[Any, float | None]:
    frames = frames[_find_lit_frames(frames)]
    frames = frames.assign(opacity=_correct_opacities(scope, frames))
    by_embryo = frames.groupby("embryo_id")
    first_opacity = by_embryo.head(_FIRST_FRAME_COUNT).groupby("embryo_id")["opacity"].median()
    already_dead = dead_on_arrival(first_opacity=first_opacity, field=field[first_opacity.index])
    elapsed_h, opacity = frames["elapsed_h"].to_numpy(), frames["opacity"].to_numpy()
    return {
        embryo_id: float(elapsed_h[indices][0])
        if already_dead[str(embryo_id)]
        else death_elapsed_h(elapsed_h=elapsed_h[indices], opacity=opacity[indices])
        for embryo_id, indices in by_embryo.indices.items()
    }


def _correct_opacities(scope: Scope, frames: pd.DataFrame) -> FloatArray:
    """Return `frames["opacity"]` without the intensity offset that stored crops can contain.

    Only a field with a faint embryo has crops decoded, and only that embryo's first ones.
    """
    opacities, parts = frames["opacity"].to_numpy(dtype=float, copy=True), found_by_field(scope)
    first_frames = frames.groupby("embryo_id").head(_FIRST_FRAME_COUNT)
    first_opacity = first_frames.groupby("embryo_id")["opacity"].transform("median")
    field_indices = frames.groupby("field").indices
    for field, faint in first_frames[first_opacity < _MAX_OFFSET_OPACITY].groupby("field"):
        embryo_id = faint["embryo_id"].iloc[0]
        numbers = faint.loc[faint["embryo_id"] == embryo_id, "frame"].tolist()
        jpegs = jpegs_of(scope.ledger, parts[str(field)], embryo_id, numbers)
        if black := estimate_black_level(map(decode_crop, jpegs)):
            indices = field_indices[field]
            opacities[indices] = remove_opacity_offset(
                opacities[indices], min(black, CROP_BRIGHTNESS - 1) / CROP_BRIGHTNESS
            )
    return opacities


def _find_lit_frames(frames: pd.DataFrame) -> BoolArray:
    """A dark or burnt-out frame looks clear, and the next good one would then look like a death."""
    columns = {name: frames[name].to_numpy() for name in ("elapsed_h", *MEASURES)}
    shows_opacity = np.ones(len(frames), dtype=bool)
    for indices in frames.groupby("embryo_id").indices.values():
        faults = frame_faults(**{name: values[indices] for name, values in columns.items()})
        is_lit = (faults != BLANK) & (faults != BADLY_EXPOSED)
        shows_opacity[indices] = is_lit | ~is_lit.any()
    return shows_opacity
