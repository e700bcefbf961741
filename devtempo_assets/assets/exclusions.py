"""Find the embryos and frames that each of a person's decisions covers today."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from devtempo_assets.assets.finders import FINDERS, finder
from devtempo_assets.assets.raw_images import raw_images
from devtempo_assets.assets.segments import segments
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task
from devtempo_assets.storage.exclusions import Exclusion, load_exclusions
from devtempo_assets.storage.home import digest
from devtempo_assets.storage.ledger import Problem
from devtempo_assets.tables import EXCLUSION_EMBRYOS, EXCLUSIONS
from devtempo_models.segmentation.identity import CORNERS, same_embryos

PLACE = ["field", "file", "plane", "frame", "elapsed_h"]


def plan(scope: Scope) -> list[Task]:
    if not (decided := load_exclusions(scope.ledger.home, scope.partition)):
        return []
    inputs = [digest([asdict(own) for own in decided]), [scope.output(step).version for step in exclusions.after]]
    return [Task("", inputs, partial(_resolve, scope, decided))]


def sighted(scope: Scope) -> pd.DataFrame:
    """Each embryo's frames: embryo_id, well, PLACE and, in images, its box."""
    step = finder(scope)
    seen = scope.read(step, ["embryo_id", "field", "frame", *(CORNERS if step is segments else [])])
    return seen.merge(scope.read(raw_images, [*PLACE, "well"]))


def _resolve(scope: Scope, decided: list[Exclusion], advance: Advance) -> Result:
    frames, seen = scope.read(raw_images, PLACE), sighted(scope)
    rows, covered, problems, curation = [], [], [], dict[str, dict[str, Any]]()
    for own in decided:
        marks = _found_again(own, frames)
        from_h, to_h = (_on_todays_clock(time_h, marks) for time_h in (own.from_h, own.to_h))
        key = {"experiment": scope.partition, "exclusion_id": own.id}
        typed = {name: getattr(own, name) for name in ("action", "target", "reason", "decided_at", "undone_at")}
        rows.append(key | typed | {"from_elapsed_h": from_h, "to_elapsed_h": to_h})
        if own.undone_at:
            continue
        if not (ids := covered_embryos(own, marks, seen)) and len(seen):
            reason = f"exclusion {own.id} ({own.target}) matches no embryo now. Look at the report, then undo it."
            problems.append(Problem("", reason))
        for embryo_id in ids:
            covered.append(key | {"embryo_id": embryo_id})
            _apply(curation.setdefault(embryo_id, {}), own.action, from_h, to_h)
    return Result({EXCLUSIONS: rows, EXCLUSION_EMBRYOS: covered}, {"embryos": curation}, problems)


def _found_again(exclusion: Exclusion, frames: pd.DataFrame) -> pd.DataFrame:
    """Its marks, with today's field, frame and elapsed_h. Another channel or slice has other files."""
    marks = pd.DataFrame(exclusion.marks).rename(columns={"elapsed_h": "then_h"})
    by_file = marks.drop(columns=["field", "frame"]).merge(frames)
    return by_file if len(by_file) else marks.drop(columns=["file", "plane"]).merge(frames)


def _on_todays_clock(time_h: float | None, marks: pd.DataFrame) -> float | None:
    """A corrected interval, or frames that were added in front, must not move a range onto other frames."""
    if time_h is None or marks.empty:
        return time_h
    then_h, now_h = marks["then_h"].to_numpy(), marks["elapsed_h"].to_numpy()
    scale = np.ptp(now_h) / np.ptp(then_h) if np.ptp(then_h) else 1
    return round(float(now_h[0] + scale * (time_h - then_h[0])), 6)


def covered_embryos(exclusion: Exclusion, marks: pd.DataFrame, seen: pd.DataFrame) -> list[str]:
    if exclusion.embryo_id:
        seen = seen[seen["field"].isin(marks["field"])]
        if "x0" in marks and "x0" in seen:
            return same_embryos(marks[["field", "frame", *CORNERS]], seen)
    elif exclusion.field_name:
        seen = seen[seen["field"].isin(marks["field"])]
    elif exclusion.well:
        seen = seen[seen["well"] == exclusion.well]
    return sorted(seen["embryo_id"].unique())


def _apply(curated: dict[str, Any], action: str, from_h: float | None, to_h: float | None) -> None:
    """Of two calls, the later holds."""
    if action in ("alive", "dead"):
        curated["death_h"] = from_h
    elif action in ("normal", "abnormal"):
        curated["abnormal"] = action == "abnormal"
    elif (from_h, to_h) == (None, None):
        curated["excluded"] = True
    else:
        curated.setdefault("struck_h", []).append([from_h, to_h])


def curation_of(scope: Scope) -> dict[str, dict[str, Any]]:
    """By embryo_id, those of `excluded`, `struck_h` (ranges), `death_h` and `abnormal` that a person has set."""
    return dict(scope.output(exclusions).facts.get("embryos", {}))


exclusions: Step = Step(
    EXCLUSIONS, code_version="1", plans=(plan,), after=(raw_images, *FINDERS), side_tables=(EXCLUSION_EMBRYOS,)
)
