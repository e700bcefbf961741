"""Print, as JSON, what a user can observe of the installed devtempo: `observe.py names|rows|staging HOME`.

A release's interpreter runs this to write the snapshots, and the tests run it again to compare. It therefore uses only
documented interfaces, and no syntax that the oldest released Python lacks.
"""

import dataclasses
import hashlib
import inspect
import io
import json
import os
import re
import sys
from contextlib import redirect_stdout
from importlib import import_module
from importlib.metadata import entry_points, metadata
from pathlib import Path
from tempfile import TemporaryDirectory

UNKNOWN_NAME = "zzzz"


def run_command(*arguments):
    """Run the console script in this process, and return its standard output and error message."""
    (script,) = entry_points(group="console_scripts", name="devtempo")
    sys.argv = ["devtempo", *map(str, arguments)]
    with redirect_stdout(io.StringIO()) as output:
        try:
            script.load()()
        except SystemExit as error:
            print(error.code if isinstance(error.code, str) else "")
    return output.getvalue()


def query_rows(sql):
    return json.loads(run_command("sql", sql, "--format=json"))


def read_table_columns():
    """Return each table's columns as `name TYPE`."""
    tables = [row["name"] for row in query_rows("SHOW TABLES")]
    return {
        table: [f"{row['column_name']} {row['column_type']}" for row in query_rows(f"DESCRIBE {table}")]
        for table in tables
    }


def collect_cli_names(*command):
    """Return the options, their choices and the subcommands of `command` and of each command below it."""
    text, _, command_section = run_command(*command, "--help").partition("\nCommands:\n")
    usage = re.findall(r"^  (-\S.*?)(?:  |$)", text.partition("\nOptions:\n")[2], re.MULTILINE)
    options = re.findall(r"(?<![\w-])--?[a-z][\w-]*|(?<=\|)[a-z]+|[a-z]+(?=\|)", " ".join(usage))
    subcommands = re.findall(r"^  (\S+)", command_section, re.MULTILINE)
    names = {" ".join(["devtempo", *command]): [*options, *subcommands]}
    for subcommand in subcommands:
        names |= collect_cli_names(*command, subcommand)
    return names


def list_accepted_names(*arguments):
    """Return the names that the error message lists when `arguments` contain an unknown one."""
    return max(re.findall(r"(?:[\w-]+, )+[\w-]+", run_command(*arguments)), key=len).split(", ")


def collect_key_names(home):
    plate = home / "raw" / "plate"
    names = {
        "sheet keys": list_accepted_names("inspect", plate, f"--set={UNKNOWN_NAME}=1"),
        "formats": list_accepted_names("inspect", plate, f"--set=format={UNKNOWN_NAME}"),
        "methods": list_accepted_names("train", f"--method={UNKNOWN_NAME}"),
        "detector settings": list_accepted_names("train", "--method=detector", "--boxes=.", f"--set={UNKNOWN_NAME}=1"),
    }
    for method in names["methods"]:
        names[f"{method} settings"] = list_accepted_names("train", f"--method={method}", f"--set={UNKNOWN_NAME}=1")
    for method in ("twin", "etf", "foldingnet"):
        names[f"{method} presets"] = list_accepted_names("train", f"--method={method}", f"--preset={UNKNOWN_NAME}")
    settings_path = home / "settings.yaml"
    original = settings_path.read_bytes()
    for section, prefix in {"settings": "", "watch": "watch:\n  - ", "cluster": "cluster:\n  "}.items():
        settings_path.write_text(f"{prefix}{UNKNOWN_NAME}: 1")
        names[f"{section} keys"] = list_accepted_names("run")
    settings_path.write_bytes(original)
    return names


def collect_python_names(home):
    devtempo = import_module("devtempo")
    names = {"python": devtempo.__all__, "python Staged": [field.name for field in dataclasses.fields(devtempo.Staged)]}
    methods = {f"Home.{name}": value for name, value in vars(devtempo.Home).items() if not name.startswith("_")}
    for name, function in {"open_home": devtempo.open_home, **methods}.items():
        names[f"python {name}"] = [
            parameter.name if parameter.kind is parameter.KEYWORD_ONLY else f"{index}: {parameter.name}"
            for index, parameter in enumerate(inspect.signature(function).parameters.values())
        ]
    return names | {
        "figures": devtempo.open_home(home).figures("trial"),
        "extras": metadata("devtempo").get_all("Provides-Extra"),
    }


def collect_dagster_names():
    definitions = import_module("devtempo_assets.definitions").defs
    graph = definitions.resolve_asset_graph()
    jobs = [job for job in definitions.resolve_all_job_defs() if not job.name.startswith("__")]
    names = {
        "dagster assets": [key.to_user_string() for key in graph.get_all_asset_keys()],
        "dagster checks": [key.to_user_string() for key in graph.asset_check_keys],
        "dagster partitions": {node.partitions_def.name for node in graph.asset_nodes if node.partitions_def},
        "dagster sensors": [sensor.name for sensor in definitions.sensors],
        "dagster schedules": [schedule.name for schedule in definitions.schedules],
    }
    for job in jobs:
        names[f"dagster job {job.name}"] = [node.name for node in job.nodes] + [
            f"{node.name}.{key}"
            for node in job.nodes
            for key in getattr(node.definition.config_field.config_type, "fields", ())
        ]
    return names


def list_key_paths(value, prefix=""):
    if isinstance(value, list):
        return [path for item in value for path in list_key_paths(item, prefix)]
    items = value.items() if isinstance(value, dict) else ()
    return [path for key, item in items for path in (prefix + key, *list_key_paths(item, f"{prefix}{key}."))]


def collect_output_names(home):
    with TemporaryDirectory() as output_directory:
        run_command("export", "--study=trial", "--out", output_directory)
        export = Path(output_directory, "trial")
        return {
            "export files": [path.relative_to(export).as_posix() for path in export.rglob("*")],
            "export manifest": list(json.loads((export / "manifest.json").read_bytes())),
            "inspect json": list_key_paths(json.loads(run_command("inspect", home / "raw" / "plate", "--format=json"))),
        }


def collect_names(home):
    # The documented upgrade step. Figures of fits that a newer version would recompute are hidden until then.
    run_command("run")
    names = {f"table {table}": columns for table, columns in read_table_columns().items()}
    names |= collect_cli_names() | collect_key_names(home) | collect_python_names(home)
    names |= collect_dagster_names() | collect_output_names(home)
    return {group: sorted(set(members)) for group, members in names.items()}


def digest_rows(home):
    """Return each table's row count and a digest of its rows.

    Standard input has the snapshot of names, so that columns which were added after the release are left out.
    """
    digests = {}
    for group, columns in json.load(sys.stdin).items():
        if group.startswith("table "):
            table, selection = group.split()[1], ", ".join(f'"{column.split()[0]}"' for column in columns)
            rows = sorted(json.dumps(row) for row in query_rows(f"SELECT {selection} FROM {table}"))
            digests[table] = [len(rows), hashlib.sha256("".join(rows).encode()).hexdigest()[:16]]
    return digests


def collect_staging(home):
    """Promote each model version in turn, and return what it computes for its first three embryos."""
    results = {}
    for model in query_rows("SELECT version, method FROM models ORDER BY version"):
        run_command("promote", model["version"])
        rows = query_rows(
            "SELECT embedding[:4] AS embedding, stage_unsmoothed_hpf FROM model_embeddings "
            "JOIN trajectories USING (embryo_id, frame, model_version) "
            f"WHERE model_version = {model['version']} AND frame = 5 ORDER BY embryo_id LIMIT 3"
        )
        results[f"{model['method']} {model['version']}"] = {
            "embeddings": [value for row in rows for value in row["embedding"]],
            "stages_hpf": [row["stage_unsmoothed_hpf"] for row in rows],
        }
    return results


if __name__ == "__main__":
    subject, home_path = sys.argv[1:]
    os.environ["DEVTEMPO_HOME"] = home_path
    observers = {"names": collect_names, "rows": digest_rows, "staging": collect_staging}
    print(json.dumps(observers[subject](Path(home_path)), indent=1, sort_keys=True))
