"""settings.yaml in the home: watched folders, the nightly run, the webhook and the cluster."""

import os
import re
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from devtempo_assets.settings import Home, with_variables
from devtempo_assets.sheets.keys import compose, explain, given, key_of, keyed_nodes, nodes_of, pairs_of, text_of
from devtempo_assets.sheets.sheet import check_partial, number
from devtempo_assets.sheets.values import parse_moment
from devtempo_models.errors import InputError

TEMPLATE = """\
# devtempo's settings. Changes to `watch` and `webhook` apply at once, and `nightly_at` at the next `devtempo up`.

# watch:
#   - folder: /mnt/imaging       # each folder in it is one run
#     name: imaging              # its reference set; default: the folder's name
#     depth: 1                   # 2 if the runs lie in a folder for each user
#     settle_min: 10             # how long its files must stay unchanged; more than the frame interval
#     wait_for: sheet            # or plate_map, or nothing
#     sheet:                     # defaults for each run's experiment.yaml
#       species: zebrafish

# nightly_at: "02:00"
# webhook: https://chat.example.org/hooks/...
"""


def _check_url(typed: str) -> str:
    if not re.fullmatch(r"https?://[!-~]+", typed, re.IGNORECASE):
        raise ValueError("it must be an address that starts with https:// or http://")
    return typed


class Watch(BaseModel, frozen=True):
    folder: Path
    name: str
    depth: Annotated[int, Field(ge=1, le=4)] = 1
    settle_min: Annotated[float, Field(gt=0, le=10_000), number("minutes", "min", "mins")] = 10
    wait_for: Annotated[Literal["sheet", "plate_map", "nothing"], BeforeValidator(key_of)] = "sheet"
    sheet: dict[str, str] = {}

    def holds(self, folder: Path) -> bool:
        return folder.parents[self.depth - 1 : self.depth] == (self.folder,)

    @property
    def is_online(self) -> bool:
        """A share that is not mounted often shows as an empty folder."""
        try:
            return bool(os.listdir(self.folder))
        except OSError:
            return False

    @property
    def defaults(self) -> dict[str, str]:
        return {"reference_set": self.name, **given(self.sheet)}


def _address(*schemes: str) -> AfterValidator:
    """The first scheme is the one that is stored, if it names a driver."""

    def check(typed: str) -> str:
        scheme, _, rest = with_variables(typed).partition("://")
        if unset := re.search(r"\$\{\w+\}", rest):
            raise ValueError(f"the environment has no {unset[0]}")
        if scheme not in schemes or not rest:
            raise ValueError(f"it must be an address that starts with {schemes[1]}://")
        return f"{schemes[0] if '+' in schemes[0] else scheme}://{rest}"

    return AfterValidator(check)


_Database = Annotated[str, _address("postgresql+psycopg2", "postgresql", "postgres"), Field(repr=False)]


class Cluster(BaseModel, frozen=True):
    broker: Annotated[str, _address("rediss", "redis"), Field(repr=False)]
    dagster_database: _Database
    mlflow_database: _Database
    gpu_queue: bool = False
    runs: Annotated[int, Field(ge=1, le=200)] = 8
    lost_after_s: Annotated[float, Field(ge=5, le=86_400)] = 120


class Settings(BaseModel, frozen=True):
    watch: tuple[Watch, ...] = ()
    nightly_at: Annotated[time, BeforeValidator(lambda typed: parse_moment(typed).time())] = time(2)
    # Such an address is often a password as well.
    webhook: Annotated[str, AfterValidator(_check_url)] | None = Field(default=None, repr=False)
    cluster: Cluster | None = None

    def watch_of(self, folder: Path) -> Watch | None:
        return next((watch for watch in self.watch if watch.holds(folder)), None)


def read_settings(home: Home) -> Settings:
    path = home.settings
    nodes = keyed_nodes(nodes_of(compose(path), path), Settings, path) if path.exists() else {}
    listed = nodes.pop("watch", None)
    entries = listed.value if isinstance(listed, yaml.SequenceNode) else [listed] if listed and listed.value else []
    watches = [_watch(entry, home) for entry in entries]
    for index, watch in enumerate(watches):
        for other in watches[:index]:
            # Two microscopes with one reference set would be staged by each other's model.
            if watch.name.lower() == other.name.lower():
                raise InputError(f"two watched folders are called {watch.name!r}. Give each its own `name`.", path)
            if watch.folder.is_relative_to(other.folder) or other.folder.is_relative_to(watch.folder):
                raise InputError(f"{watch.folder} and {other.folder} overlap. Watch only one of them.", path)
    cluster = _cluster(node, path) if (node := nodes.pop("cluster", None)) and node.value else None
    return _validate(Settings, nodes, path, watch=watches, cluster=cluster)


def _cluster(node: yaml.Node, path: Path) -> Cluster:
    nodes = keyed_nodes(nodes_of(node, path), Cluster, path)
    if missing := [name for name, own in Cluster.model_fields.items() if own.is_required() and name not in nodes]:
        raise InputError(f"`cluster` needs `{missing[0]}`.", path)
    cluster = _validate(Cluster, nodes, path)
    if cluster.dagster_database == cluster.mlflow_database:
        raise InputError("Dagster and MLflow have tables of the same name. Give each a database of its own.", path)
    return cluster


def _watch(entry: yaml.Node, home: Home) -> Watch:
    path = home.settings
    is_bare = isinstance(entry, yaml.ScalarNode) and ": " not in entry.value
    nodes = {"folder": entry} if is_bare else keyed_nodes(nodes_of(entry, path), Watch, path)
    typed = text_of(nodes.pop("folder"), path).strip() if "folder" in nodes else ""
    if not typed:
        raise InputError(f"line {entry.start_mark.line + 1}: a watched folder needs `folder`.", path)
    folder = home.root / os.path.expanduser(typed)
    sheet = check_partial(pairs_of(nodes.pop("sheet", None), path), path)
    return _validate(Watch, nodes, path, folder=folder.resolve(), name=folder.name, sheet=sheet)


def _validate[Model: BaseModel](model: type[Model], nodes: dict[str, yaml.Node], path: Path, **others: Any) -> Model:
    try:
        return model.model_validate({**others, **given({k: text_of(n, path).strip() for k, n in nodes.items()})})
    except ValidationError as error:
        raise explain(error, path) from None
