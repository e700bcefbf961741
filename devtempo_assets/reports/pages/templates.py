"""Fill a page's template. Whatever goes in is escaped."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from devtempo_assets.reports.wording import counted, describe_decision, listed
from devtempo_assets.storage.home import digest, write_whole

if TYPE_CHECKING:
    from jinja2 import Environment

PAGE = "index.html"
_FOLDER = Path(__file__).parent / "html"


@cache
def look() -> str:
    """Changes when the templates do."""
    return digest([path.read_text(encoding="utf-8") for path in sorted(_FOLDER.iterdir())])


def write_page(folder: Path, template: str, **values: Any) -> None:
    write_whole(folder / PAGE, _environment().get_template(template).render(values).encode())


@cache
def _environment() -> Environment:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"counted": counted, "listed": listed, "number": _number, "decision": _decision}
    environment.globals["release"] = version("devtempo")
    return environment


def _number(value: float | None, form: str = ".3f") -> str:
    return "" if value is None else format(value, form)


def _decision(row: Mapping[str, Any]) -> str:
    return describe_decision(row["action"], row["from_elapsed_h"], row["to_elapsed_h"])
