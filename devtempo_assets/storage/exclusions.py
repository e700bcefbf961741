"""People's decisions. Unlike the tables they cannot be computed again, so none is ever deleted."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from devtempo_assets.settings import Home
from devtempo_assets.storage.home import digest, read_json, write_json
from devtempo_assets.storage.ledger import Part
from devtempo_models.errors import StoredDataError


@dataclass(frozen=True)
class Exclusion:
    id: int
    action: str
    reason: str
    decided_at: str
    # Some frames as they were then: field, file, plane, frame, elapsed_h and, for an embryo, its box. By these it finds
    # its embryo and its frames again, whatever their numbers and times have become.
    marks: list[dict[Any, Any]]
    embryo_id: str | None = None
    well: str | None = None
    field_name: str | None = None
    from_h: float | None = None
    to_h: float | None = None
    undone_at: str | None = None

    @property
    def target(self) -> str:
        place = f"field {self.field_name}" if self.field_name else f"well {self.well}" if self.well else "whole run"
        return self.embryo_id or place


def detection_code(part: Part) -> str:
    """Of a field's part of `segments` or `point_clouds`. With another code, an id may be another embryo's."""
    return digest(part.files)[:6]


def load_exclusions(home: Home, experiment: str) -> list[Exclusion]:
    return _load(_path(home, experiment))


def save_exclusions(home: Home, experiment: str, exclusions: Sequence[Exclusion]) -> None:
    write_json(_path(home, experiment), [asdict(own) for own in exclusions])


def last_exclusion_id(home: Home) -> int:
    return max((own.id for path in (home.root / "exclusions").rglob("*.json") for own in _load(path)), default=0)


def shelve(home: Home, experiment: str, folder: str) -> None:
    """Those of a removed run wait for its folder, since another folder may take its id."""
    _move(_path(home, experiment), _shelf(home, folder))


def unshelve(home: Home, experiment: str, folder: str) -> None:
    _move(_shelf(home, folder), _path(home, experiment))


def _move(source: Path, target: Path) -> None:
    if source.exists() and not target.exists():
        target.parent.mkdir(exist_ok=True)
        source.replace(target)


def _load(path: Path) -> list[Exclusion]:
    try:
        return [Exclusion(**stored) for stored in read_json(path) or ()]
    except (ValueError, TypeError) as error:
        raise StoredDataError("this file is damaged. Restore it from a backup.", path) from error


def _path(home: Home, experiment: str) -> Path:
    return home.root / "exclusions" / f"{experiment}.json"


def _shelf(home: Home, folder: str) -> Path:
    return home.root / "exclusions" / "removed" / f"{digest(folder)}.json"
