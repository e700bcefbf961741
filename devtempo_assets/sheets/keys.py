"""YAML files of `key: value` lines, read as the text that was typed."""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import yaml
from pydantic import BaseModel, ValidationError

from devtempo_models.errors import InputError

MAX_YAML_BYTES = 64_000
_BLANK = ("", "~", "null")


def compose(path: Path) -> yaml.Node | None:
    """Nodes keep repeated keys and the text as typed, both of which loading would lose."""
    if path.stat().st_size > MAX_YAML_BYTES:
        raise InputError(f"it may be at most {MAX_YAML_BYTES:,} bytes. Keep only its keys.", path)
    try:
        root: yaml.Node | None = yaml.compose(path.read_bytes(), Loader=yaml.BaseLoader)
    except yaml.reader.ReaderError as error:
        raise InputError("it has characters that cannot be read. Save it as UTF-8 text.", path) from error
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1} is not" if mark else "it is not"
        raise InputError(
            f"{where} `key: value`. Use a colon and a space, no tabs, and quote odd text.", path
        ) from error
    return root


def nodes_of(node: yaml.Node | None, path: Path) -> list[tuple[str, yaml.Node]]:
    if node is None or node.value == "":
        return []
    if not isinstance(node, yaml.MappingNode):
        raise InputError(
            f"line {node.start_mark.line + 1} is not `key: value`. Put a colon and a space after each key.", path
        )
    return [(text_of(key, path), value) for key, value in node.value]


def pairs_of(node: yaml.Node | None, path: Path) -> list[tuple[str, str]]:
    return [(key, text_of(value, path)) for key, value in nodes_of(node, path)]


def text_of(node: yaml.Node, path: Path) -> str:
    if isinstance(node, yaml.ScalarNode):
        return str(node.value)
    if isinstance(node, yaml.SequenceNode) and all(isinstance(item, yaml.ScalarNode) for item in node.value):
        return ", ".join(item.value for item in node.value)
    raise InputError(f"line {node.start_mark.line + 1} is nested. Give each key one value, unindented.", path)


def key_of(typed: str) -> str:
    return re.sub(r"[\s-]+", "_", typed.strip().lower()).replace("fertilized", "fertilised")


def keyed_nodes[Value](
    pairs: Iterable[tuple[str, Value]], model: type[BaseModel], source: Path | str
) -> dict[str, Value]:
    """By the model's own names. An unknown key is an error, and so is one with two values."""
    values: dict[str, Value] = {}
    for typed, value in pairs:
        if (key := key_of(typed)) not in model.model_fields:
            close = difflib.get_close_matches(key, list(model.model_fields), n=1)
            mend = f"Did you mean `{close[0]}`?" if close else f"The keys are {', '.join(model.model_fields)}."
            raise InputError(f"`{typed}` is not a {model.__name__.lower()} key. {mend}", source)
        if values.setdefault(key, value) != value:
            both = f", as {values[key]!r} and {value!r}" if isinstance(value, str) else ""
            raise InputError(f"`{key}` is given twice{both}. Keep one.", source)
    return values


def keyed(pairs: Iterable[tuple[str, str]], model: type[BaseModel], source: Path | str) -> dict[str, str]:
    return keyed_nodes(((key, " ".join(value.split())) for key, value in pairs), model, source)


def given(values: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in values.items() if value.lower() not in _BLANK}


def explain(error: ValidationError, source: Path | str, where: str = "") -> InputError:
    fault = error.errors()[0]
    reason = fault["msg"].replace("Input", repr(fault["input"]), fault["type"] != "value_error")
    reason = f"{fault['input']!r} should be true or false" if fault["type"] == "bool_parsing" else reason
    key = f"`{fault['loc'][0]}`: " if fault["loc"] else ""
    return InputError(f"{where}{key}{reason.removeprefix('Value error, ')}.", source)
