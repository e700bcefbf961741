"""Where a field's boxes come from, if its sheet names box files or a trained detector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from threading import Lock

from devtempo_assets.assets.raw_images import raw_images
from devtempo_assets.assets.sheets import Values
from devtempo_assets.assets.step import Scope
from devtempo_assets.storage import registry
from devtempo_models.errors import InputError
from devtempo_models.formats.boxes import Boxed, match_images, read_boxes
from devtempo_models.formats.recording import Frame
from devtempo_models.segmentation.boxed import Boxes, from_files


@dataclass(frozen=True)
class Source:
    # What the field's segments depend on, besides its pixels.
    inputs: tuple[object, ...] = ()
    detector_version: int | None = None
    boxes_for: Callable[[Sequence[Frame]], Boxes | None] = lambda frames: None


def box_sources(scope: Scope, folder: Path) -> Callable[[Values], Source]:
    """From a field's values. Fields share what is read or loaded for them, and only once one needs it."""
    loading = Lock()

    @cache
    def source(typed_boxes: str | None, stamp: str | None, detector: str | None) -> Source:
        if typed_boxes:
            listed = cache(partial(_matched, scope, folder, folder / typed_boxes))

            def from_listed(frames: Sequence[Frame]) -> Boxes:
                with loading:
                    return from_files({n: own for n, frame in enumerate(frames) if (own := listed().get(frame.path))})

            return Source((stamp,), None, from_listed)
        if detector:
            row = registry.detector_row(scope.ledger.home, detector)
            loaded = cache(partial(registry.load_detector, scope.ledger.home, row))

            def detected(frames: Sequence[Frame]) -> Boxes:
                with loading:
                    return Boxes(loaded().find)

            return Source((row["version"], row["checksum"]), row["version"], detected)
        return Source()

    return lambda values: source(values.get("boxes"), values.get("boxes_stamp"), values.get("detector"))


def _matched(scope: Scope, folder: Path, path: Path) -> dict[Path, Boxed]:
    boxed = read_boxes(path)
    if not (matched := match_images(boxed, (folder / file for file in scope.read(raw_images, ["file"])["file"]))):
        raise InputError(
            f"its boxes are for images such as {boxed[0].image_name}, and this run has none of them.", path
        )
    return matched
