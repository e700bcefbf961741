"""Boxes around embryos, in the JSON of COCO, the Twin Network or EmbryoNet."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any
from unicodedata import normalize

import numpy as np

from devtempo_models.arrays import FloatArray, Image
from devtempo_models.errors import InputError
from devtempo_models.formats.files import is_junk
from devtempo_models.formats.pictures import PICTURE_SUFFIXES
from devtempo_models.formats.wells import parse_well

MAX_FILE_BYTES = 200_000_000
MAX_BOXES_PER_IMAGE = 2000
# The Twin Network's authors keep detections above this score.
MIN_SCORE = 0.5
_MIN_SIDE_PX = 4
_EXPECTED = "COCO's `images` and `annotations`, or EmbryoNet's `detection_list`"


@dataclass(frozen=True)
class Boxed:
    """One image's boxes, as rows of x0, y0, x1, y1."""

    source: Path
    image_name: str
    boxes: FloatArray
    # Height and width, where the file gives them.
    shape: tuple[int, int] | None = None

    def within(self, image: Image) -> FloatArray:
        height, width = image.shape
        clipped = np.clip(self.boxes, 0, [width, height, width, height])
        if self.shape not in (None, image.shape) or (clipped[:, 2:] <= clipped[:, :2]).any():
            raise InputError(
                f"its boxes for {self.image_name} do not fit that image, which is {width} by {height} pixels. "
                "Use the images that they were drawn on.",
                self.source,
            )
        return clipped


def box_files(path: Path) -> list[Path]:
    """The file itself, or a folder's JSON files at any depth."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError("there is no such file or folder of boxes.", path)
    return sorted(file for file in path.rglob("*") if file.suffix.lower() == ".json" and not is_junk(file.name))


def read_boxes(path: Path) -> list[Boxed]:
    """In a folder, JSON files of other kinds are passed over."""
    found = _without_clicks([boxed for file in box_files(path) for boxed in _read_file(file)])
    if not any(len(boxed.boxes) for boxed in found):
        raise InputError(f"it holds no boxes. They must be JSON, with {_EXPECTED}.", path)
    return found


def _read_file(path: Path) -> list[Boxed]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"a file of boxes may be at most {MAX_FILE_BYTES // 10**6} MB. Split it.", path)
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not whole JSON ({error}). Export it again, as UTF-8.", path) from error
    try:
        if isinstance(content, dict) and "detection_list" in content:
            return [_embryonet(path, content)]
        return list(_coco(path, content)) if isinstance(content, dict) and "annotations" in content else []
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"its boxes cannot be read: {fault}. Export it again.", path) from error


def _embryonet(path: Path, content: dict[str, Any]) -> Boxed:
    """Its corners are inclusive."""
    corners = [[own[name] for name in ("tlx", "tly", "brx", "bry")] for own in content["detection_list"] or ()]
    return _boxed(path, content.get("source_name") or path.name, _rows(corners) + np.array([0, 0, 1, 1]))


def _coco(path: Path, content: dict[str, Any]) -> Iterator[Boxed]:
    images, boxes = content["images"], defaultdict(list)
    for own in content["annotations"]:
        if (own.get("score") is None or float(own["score"]) > MIN_SCORE) and not int(own.get("iscrowd") or 0):
            # The Twin Network writes one image a file, under an id that its boxes do not share.
            boxes[str(images[0]["id"] if len(images) == 1 else own["image_id"])].append(own["bbox"])
    if strays := boxes.keys() - {str(image["id"]) for image in images}:
        raise ValueError(f"no image has the id {min(strays)}")
    for image in images:
        corner, size = np.hsplit(_rows(boxes[str(image["id"])]), 2)
        shape = (int(image["height"]), int(image["width"])) if image.get("height") and image.get("width") else None
        yield _boxed(path, image["file_name"], np.hstack([corner, corner + size]), shape)


def _rows(values: list[Any]) -> FloatArray:
    rows = np.array(values or np.zeros((0, 4)), dtype=float)
    if rows.shape != (len(values), 4) or not np.isfinite(rows).all():
        raise ValueError("a box is not four numbers")
    return rows


def _boxed(path: Path, name: str, boxes: FloatArray, shape: tuple[int, int] | None = None) -> Boxed:
    if not isinstance(name, str):
        raise ValueError("an image has no file name")
    if len(boxes) > MAX_BOXES_PER_IMAGE:
        raise ValueError(f"{name} has over {MAX_BOXES_PER_IMAGE:,} boxes")
    return Boxed(path, name.replace("\\", "/"), boxes, shape)


def _without_clicks(found: list[Boxed]) -> list[Boxed]:
    """A stray click leaves a box of no size. If all are so small, they are fractions of the image."""
    kept = [
        replace(own, boxes=own.boxes[(own.boxes[:, 2:] - own.boxes[:, :2]).min(axis=1) >= _MIN_SIDE_PX])
        for own in found
    ]
    if any(len(own.boxes) for own in found) and not any(len(own.boxes) for own in kept):
        raise InputError(f"all its boxes are under {_MIN_SIDE_PX} pixels wide. Give them in pixels.", found[0].source)
    return kept


def match_images(boxed: Iterable[Boxed], images: Iterable[Path]) -> dict[Path, Boxed]:
    """By name, whatever the letter case and file type. Folders settle which of several of one name is meant."""
    by_stem, claims = defaultdict(list), defaultdict(list)
    for image in set(images):
        by_stem[_parts(image.as_posix())[0]].append(image)
    for own in boxed:
        ranked = sorted((fit, image) for image in by_stem[_parts(own.image_name)[0]] if (fit := _fit(own, image)))
        if len(ranked) > 1 and ranked[-1][0] == ranked[-2][0]:
            raise InputError(
                f"{own.image_name} could be {ranked[-1][1]} or {ranked[-2][1]}. Name its folder.", own.source
            )
        for fit, image in ranked[-1:]:
            claims[image].append((fit, own))
    matched = {}
    for image, rivals in claims.items():
        best, matched[image] = max(rivals, key=lambda claim: claim[0])
        for fit, own in rivals:
            if fit == best and not np.array_equal(own.boxes, matched[image].boxes):
                raise InputError(f"{matched[image].source} has other boxes for {own.image_name}. Keep one.", own.source)
    return matched


def _fit(boxed: Boxed, image: Path) -> tuple[int, int] | None:
    """How much of its path the name shares, and how much the file of boxes does. None if they are of two wells."""
    named, parts = _parts(boxed.image_name), _parts(image.as_posix())
    if len({parse_well(own[1]) for own in (named, parts) if len(own) > 1} - {None}) > 1:
        return None
    n_shared = sum(takewhile(bool, map(str.__eq__, named, parts, strict=False)))
    return n_shared, len({*boxed.source.parent.as_posix().lower().split("/")} & {*parts})


def _parts(name: str) -> list[str]:
    """From the name, without its type, outwards."""
    path = PurePosixPath(normalize("NFKC", name).strip().lower().removesuffix(".json"))
    return [path.stem if path.suffix in PICTURE_SUFFIXES else path.name, *path.parts[-2::-1]]
