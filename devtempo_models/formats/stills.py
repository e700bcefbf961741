"""Single pictures, each a field of its own with one frame."""

from collections.abc import Sequence
from pathlib import Path

from devtempo_models.errors import InputError
from devtempo_models.formats.decoding import field_name
from devtempo_models.formats.pictures import open_pictures, pictures_among
from devtempo_models.formats.recording import Format, Found, Frame, Position
from devtempo_models.formats.tiff import TIFF_SUFFIXES
from devtempo_models.formats.tiff_stack import planes_inside
from devtempo_models.formats.wells import well_in


def _scan(folder: Path, paths: Sequence[Path]) -> Found:
    found = Found(claimed=set(pictures_among(paths)))
    for path in sorted(found.claimed):
        with found.setting_aside():
            inside = next(iter(planes_inside(path)), None) if path.suffix.lower() in TIFF_SUFFIXES else None
            planes = inside.planes if inside else {(0, 1, 1): Frame(path)}
            if (n_times := len({time for time, _, _ in planes})) > 1:
                raise InputError(
                    f"it holds {n_times} time points. Keep stills and time-lapses in separate folders.", path
                )
            planes = {key: Frame(path, frame.plane, 0.0) for key, frame in planes.items()}
            field = field_name(folder, path)
            names = inside.channel_names if inside else {}
            found.positions.append(Position(field, well_in(field), STILLS, planes, names))
    return found


STILLS = Format("stills", _scan, open_pictures, names_its_axes=True)
