"""Images with boxes, to learn from or to be judged on."""

from pathlib import Path

import numpy as np

from devtempo_models.arrays import Image
from devtempo_models.errors import InputError
from devtempo_models.formats.boxes import Boxed, match_images, read_boxes
from devtempo_models.formats.files import is_junk
from devtempo_models.formats.pictures import open_pictures, pictures_among
from devtempo_models.formats.recording import Frame

# Images are held in memory, and neighbouring frames of a time-lapse add little.
MAX_IMAGES = 500
HELD_OUT_SHARE = 0.2
Examples = list[tuple[Path, Boxed]]


def find_examples(path: Path, images: Path | None = None) -> Examples:
    """The images lie in `images`, or else in the folder of the boxes, at any depth."""
    boxed = read_boxes(path)
    # A run's frames with no detections are not known to be empty, as a labelled image with no boxes is.
    boxed = [own for own in boxed if len(own.boxes) or own.shape]
    folder = images or (path if path.is_dir() else path.parent)
    matched = match_images(boxed, pictures_among(file for file in folder.rglob("*") if not is_junk(file.name)))
    if not any(len(own.boxes) for own in matched.values()):
        raise InputError(f"{boxed[0].image_name} and its other images are not in {folder}. Give --images.", path)
    found = sorted(matched.items(), key=lambda pair: pair[0])
    return [found[row] for row in np.unique(np.linspace(0, len(found) - 1, MAX_IMAGES).round().astype(int))]


def split(examples: Examples) -> tuple[Examples, Examples]:
    """The last by name are held out, so that a time-lapse does not have them between frames that it learns from."""
    count = len(examples) - int(HELD_OUT_SHARE * len(examples))
    return examples[:count], examples[count:]


def read_image(path: Path) -> Image:
    with open_pictures([frame := Frame(path)]) as read:
        return read(frame)
