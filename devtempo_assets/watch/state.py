"""What is known of each run in a watched folder. The sensor and its job each write a file of their own."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from devtempo_assets.settings import Home
from devtempo_assets.storage.experiments import stored_name
from devtempo_assets.storage.home import digest, read_json, write_json
from devtempo_assets.watch.survey import Survey


@dataclass
class Seen:
    """By the sensor."""

    content: str = ""
    # By this computer's clock, never a file's.
    changed_at: float = 0.0
    # The digests of its sheet and plate map, and of files that were set aside, by name.
    typed: dict[str, str] = field(default_factory=dict)
    suspects: dict[str, str] = field(default_factory=dict)
    survey: Survey | None = None


@dataclass
class Handled:
    """By the job: which sighting it dealt with, and why it held the run back, if it did."""

    changed_at: float = -1.0
    typed: dict[str, str] = field(default_factory=dict)
    held_because: str | None = None
    held_by: str | None = None
    # Waiting longer is worth it only for some causes.
    goes_on_after_waiting: bool = False


def load_seen(home: Home, folder: Path) -> Seen:
    stored = read_json(_path(home, folder, Seen)) or {}
    return Seen(**{**stored, "survey": stored.get("survey") and Survey(**stored["survey"])})


def load_handled(home: Home, folder: Path) -> Handled:
    return Handled(**(read_json(_path(home, folder, Handled)) or {}))


def save(home: Home, folder: Path, state: Seen | Handled) -> None:
    write_json(_path(home, folder, type(state)), asdict(state))


def _path(home: Home, folder: Path, kind: type) -> Path:
    return home.root / "watch" / f"{digest(stored_name(home, folder))}.{kind.__name__.lower()}.json"
