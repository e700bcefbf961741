"""An experiment's page: its raw frames with their boxes, and a card for each embryo."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from devtempo_assets import tables as t
from devtempo_assets.reports.pages.overviews import overview
from devtempo_assets.reports.pages.pictures import TILE_PX, TILES_ACROSS, PictureFolder, sheet, tiles_of
from devtempo_assets.reports.pages.references import reference_sheets
from devtempo_assets.reports.pages.templates import write_page
from devtempo_assets.reports.rows import Row, records
from devtempo_assets.reports.study import Study
from devtempo_assets.reports.wording import describe_decision
from devtempo_assets.storage.exclusions import detection_code
from devtempo_assets.storage.experiments import load_experiment
from devtempo_assets.storage.home import digest
from devtempo_assets.storage.ledger import Part
from devtempo_models.formats.points import POINTS
from devtempo_models.learning.workshop import Advance
from devtempo_models.segmentation.identity import CORNERS

_FRAMES_A_PAGE, _FEWEST_FRAMES, _MOST_FRAMES = 40_000, 32, 240
_STAGED = ["embryo_id", "frame", "stage_hpf", "stage_low_hpf", "stage_high_hpf", "in_range"]
_NUMBERS = {"time": "elapsed_h", "stage": "stage_hpf", "low": "stage_low_hpf", "high": "stage_high_hpf"}


def write_run_page(study: Study, experiment: str, references: list[Study], folder: Path, advance: Advance) -> None:
    pictures, parts = PictureFolder(folder), study.found(experiment)
    embryos = records(study.embryos[study.embryos["experiment"] == experiment].sort_values("embryo_id"))
    listed = study.rows(t.RAW_IMAGES, experiment)
    frames, notes = _frames(study, experiment, listed)
    n_shown = int(np.clip(_FRAMES_A_PAGE // max(len(embryos), 1), _FEWEST_FRAMES, _MOST_FRAMES))
    rows_of, decided = frames.groupby("embryo_id").indices, _decisions(study, experiment)

    def card(embryo: Row) -> dict[str, Any]:
        rows = rows_of[embryo["embryo_id"]]
        shown = frames.take(np.take(rows, np.linspace(0, len(rows) - 1, min(len(rows), n_shown)).round().astype(int)))
        own = decided.get(embryo["embryo_id"], [])
        data = _data(study, embryo, parts[embryo["field"]], shown, pictures) | {"decisions": len(own)}
        advance(1)
        return {**embryo, "flags": list(_flags(embryo, own)), "data": data}

    with ThreadPoolExecutor(min(cpu_count(), 8)) as pool:
        cards = list(pool.map(card, embryos))
    versions = {embryo["model_version"] for embryo in embryos}
    data = {
        "experiment": experiment,
        "tile": TILE_PX,
        "across": TILES_ACROSS,
        "lastHour": float(listed["elapsed_h"].max()) if len(listed) else 0,
        "notes": notes,
        "embryos": [own["data"] for own in cards],
        "references": {
            model["version"]: reference_sheets(references, model, pictures)
            for model in study.models
            if model["version"] in versions
        },
    }
    write_page(
        folder,
        "run.html",
        study=study.name,
        run=records(study.rows(t.EXPERIMENTS, experiment))[0],
        problems=records(study.rows(t.PROBLEMS, experiment)),
        fields=_fields(study, experiment, listed, pictures),
        cards={own["embryo_id"]: own for own in cards},
        is_thinned=any(len(rows) > n_shown for rows in rows_of.values()),
        n_shown=n_shown,
        data=data,
    )
    pictures.drop_unused()


def _frames(study: Study, experiment: str, listed: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Each embryo's frames, staged or not, with `note` as a place in the list of what is said under a picture."""
    seen = pd.concat(
        [study.rows(own, experiment, ["embryo_id", "field", "frame"]) for own in (t.SEGMENTS, t.POINT_CLOUDS)]
    )
    staged = study.rows(t.TRAJECTORIES, experiment, [*_STAGED, "stage_name", "unstaged_reason"])
    frames = seen.merge(listed[["field", "frame", "elapsed_h"]]).merge(staged, how="left")
    frames["note"], notes = frames["unstaged_reason"].fillna(frames["stage_name"]).fillna("").factorize()
    return frames, list(notes)


def _data(study: Study, embryo: Row, part: Part, shown: pd.DataFrame, pictures: PictureFolder) -> dict[str, Any]:
    """What the page's script needs of an embryo."""
    embryo_id, numbers = embryo["embryo_id"], shown["frame"].tolist()
    tiles = partial(tiles_of, study.ledger, part, embryo_id, numbers)
    return {
        "id": embryo_id,
        "code": detection_code(part),
        "well": embryo["well"],
        "field": embryo["field"],
        "model": embryo["model_version"] and int(embryo["model_version"]),
        "start": embryo["start_age_hpf"],
        "death": embryo["death_elapsed_h"],
        "file": pictures.get(f"{digest(part.files, embryo_id, numbers)}.jpg", lambda: sheet(tiles())),
        **{
            name: [None if own != own else round(own, 3) for own in shown[column].tolist()]
            for name, column in _NUMBERS.items()
        },
        "used": shown["in_range"].eq(True).astype(int).tolist(),
        "note": shown["note"].tolist(),
    }


def _decisions(study: Study, experiment: str) -> dict[str, list[Row]]:
    rows = study.rows(t.EXCLUSION_EMBRYOS, experiment).merge(study.exclusions)
    return {str(embryo_id): list(records(own)) for embryo_id, own in rows.groupby("embryo_id")}


def _flags(embryo: Row, decisions: list[Row]) -> Iterator[tuple[str, str]]:
    """Each as a word, and what more there is to say."""
    for own in decisions:
        what = describe_decision(own["action"], own["from_elapsed_h"], own["to_elapsed_h"])
        yield what, f"{own['reason']} (no. {own['exclusion_id']}, {own['decided_at'][:10]})"
    if embryo["death_elapsed_h"] is not None:
        yield "dead", f"from {embryo['death_elapsed_h']:.1f} h"
    if embryo["abnormal"]:
        since_h = embryo["first_deviation_elapsed_h"]
        yield "abnormal", "" if since_h is None else f"unlike its siblings from {since_h:.1f} h"
    if embryo["withheld_reason"]:
        yield "no tempo", embryo["withheld_reason"]
    if embryo["delay_withheld_reason"]:
        yield "no delay", embryo["delay_withheld_reason"]


def _fields(study: Study, experiment: str, listed: pd.DataFrame, pictures: PictureFolder) -> list[dict[str, Any]]:
    """Those of images, each with its `views`."""
    fields = records(study.fields[(study.fields["experiment"] == experiment) & (study.fields["format"] != POINTS.name)])
    boxes = study.rows(t.SEGMENTS, experiment, ["embryo_id", "field", "frame", *CORNERS])
    folder = load_experiment(study.ledger.home, experiment).folder
    frames_in, boxes_in = listed.groupby("field").indices, boxes.groupby("field").indices

    def with_views(field: dict[str, Any]) -> dict[str, Any]:
        rows = listed.iloc[frames_in[field["field"]]], boxes.iloc[boxes_in.get(field["field"], [])]
        return field | {"views": overview(field, folder, *rows, len(fields), pictures), "is_empty": rows[1].empty}

    with ThreadPoolExecutor(min(cpu_count(), 4)) as pool:
        return list(pool.map(with_views, fields))
