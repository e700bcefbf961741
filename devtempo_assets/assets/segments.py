"""Find, track and crop the embryos of each field. The only step that decodes every raw image."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from devtempo_assets.assets.boxes import Source, box_sources
from devtempo_assets.assets.raw_images import frames_of, listed_fields, raw_images
from devtempo_assets.assets.step import Advance, Result, Scope, Step, Task, Verdict
from devtempo_assets.reports.drawing import markdown
from devtempo_assets.reports.previews import contact_sheet
from devtempo_assets.storage.experiments import load_experiment
from devtempo_assets.storage.ledger import Part, Problem
from devtempo_assets.storage.pixels import jpegs_of
from devtempo_assets.tables import CROPS, FIELDS, SEGMENTS
from devtempo_assets.tables.declaration import Chunks, Rows
from devtempo_models.errors import InputError, UnreadableFrameError
from devtempo_models.formats.folder import FORMATS
from devtempo_models.segmentation.field import segment_field, usable
from devtempo_models.segmentation.following import Segment
from devtempo_models.segmentation.identity import CORNERS

_SHEET_EMBRYOS, _SHEET_FRAMES = 12, 10
_MEASURES = ("detected", "opacity", "focus", "brightness", "clipped_share")


def plan(scope: Scope) -> list[Task]:
    folder = load_experiment(scope.ledger.home, scope.partition).folder
    source_of = box_sources(scope, folder)
    return [
        Task(
            field["field"],
            [field["pixel_fingerprint"], field["cropped"], *source.inputs],
            partial(_segment, scope, folder, field, source),
            field["n_frames"],
            partial(_still_damaged, scope, folder, field),
        )
        for field, values in listed_fields(scope, points=False)
        for source in [source_of(values)]
    ]


def _still_damaged(scope: Scope, folder: Path, field: dict[Any, Any], part: Part) -> bool:
    """Copying a file again can fill a hole that no sampled block saw."""
    if not (scope.look and part.facts.get("bad_frames")):
        return True
    frames = frames_of(scope, folder, field)
    with suppress(InputError, OSError), FORMATS[field["format"]].open(frames) as read:
        for index in part.facts["bad_frames"]:
            with suppress(UnreadableFrameError):
                usable(read(frames[index]), frames[index], part.facts["black_limit"])
                return False
    return True


def _segment(scope: Scope, folder: Path, field: dict[Any, Any], source: Source, advance: Advance) -> Result:
    frames = frames_of(scope, folder, field)
    with FORMATS[field["format"]].open(frames) as read:
        found = segment_field(frames, read, cropped=field["cropped"], boxes=source.boxes_for(frames), advance=advance)
    named = {f"{scope.partition}_{field['field']}_e{number:02d}": own for number, own in enumerate(found.embryos, 1)}
    n_rows = sum(map(len, found.embryos))
    about = {"field": field["field"], "detector_version": source.detector_version}
    tables = {
        SEGMENTS: Chunks(n_rows, _chunks(scope, named, lambda own: about | _box(own), 50_000)),
        CROPS: Chunks(n_rows, _chunks(scope, named, lambda own: {"jpeg": own.jpeg()}, 2048)),
    }
    facts: dict[str, Any] = {"n_frames_read": found.n_frames_read, "n_embryos": len(found.embryos)}
    if found.bad_frames:
        facts |= {"bad_frames": found.bad_frames, "black_limit": found.black_limit}
    problems = [Problem.of(error, folder) for error in found.problems]
    return Result(tables, facts, problems)


def _box(segment: Segment) -> dict[str, Any]:
    return dict(zip(CORNERS, segment.box, strict=True)) | {name: getattr(segment, name) for name in _MEASURES}


def _chunks(
    scope: Scope, embryos: dict[str, list[Segment]], values: Callable[[Segment], dict[str, Any]], size: int
) -> Iterator[Rows]:
    rows = (
        {"experiment": scope.partition, "embryo_id": embryo_id, "frame": segment.frame, **values(segment)}
        for embryo_id in sorted(embryos)
        for segment in embryos[embryo_id]
    )
    return iter(lambda: list(islice(rows, size)), [])


def frames_read_equal_frames_listed(scope: Scope) -> Verdict:
    """Every frame in raw_images was decoded."""
    listed = sum(field["n_frames"] for field, _ in listed_fields(scope, points=False))
    read = sum(part.facts.get("n_frames_read", 0) for part in scope.output(segments).parts)
    return Verdict(read == listed, f"{read} of {listed} frames were read.")


def tracks_are_whole(scope: Scope) -> Verdict:
    """Each embryo is followed through at least 80% of its field's frames. Broken tracks count an embryo twice."""
    tracked = scope.read(segments, ["field", "embryo_id"]).groupby(["field", "embryo_id"]).size()
    listed = scope.read(raw_images, table=FIELDS).set_index("field")["n_frames"]
    n_short = int((tracked.to_numpy() < 0.8 * listed[tracked.index.get_level_values("field")].to_numpy()).sum())
    return Verdict(n_short == 0, f"{n_short} of {len(tracked)} tracks are short.")


def metadata(scope: Scope) -> dict[str, str | float]:
    parts = scope.output(segments).parts
    jpegs = {}
    found = (
        (part, *own) for part in parts for own in scope.ledger.read(SEGMENTS, [part]).groupby("embryo_id")["frame"]
    )
    for part, embryo_id, frames in islice(found, _SHEET_EMBRYOS):
        shown = frames.iloc[np.linspace(0, len(frames) - 1, _SHEET_FRAMES).astype(int)].unique().tolist()
        jpegs[str(embryo_id).removeprefix(f"{scope.partition}_")] = jpegs_of(scope.ledger, part, str(embryo_id), shown)
    return {
        "embryos": sum(part.facts.get("n_embryos", 0) for part in parts),
        "empty_fields": sum(part.facts.get("n_embryos") == 0 for part in parts),
        "contact_sheet": markdown("jpeg", contact_sheet(list(jpegs.items()))),
    }


segments = Step(
    SEGMENTS,
    # Raising it decodes every stored run again, which takes the results of those whose images are archived.
    code_version="1",
    plans=(plan,),
    after=(raw_images,),
    side_tables=(CROPS,),
    checks=(frames_read_equal_frames_listed, tracks_are_whole),
    metadata=metadata,
    parallel=True,
)
