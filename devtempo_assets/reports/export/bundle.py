"""A study's export, with a manifest that says what each file and number was made from."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from devtempo_assets import tables as t
from devtempo_assets.reports.drawing import vector
from devtempo_assets.reports.export import prism, tidy
from devtempo_assets.reports.export.crops import write_crops
from devtempo_assets.reports.export.methods import Methods
from devtempo_assets.reports.findings import caveats, findings
from devtempo_assets.reports.gallery import KINDS, gallery
from devtempo_assets.reports.rows import records
from devtempo_assets.reports.study import Study
from devtempo_assets.storage.delivery import files_in
from devtempo_assets.storage.home import sha256
from devtempo_assets.tables.declaration import Table
from devtempo_models.learning.workshop import Progress

_LIBRARIES = ("devtempo", "torch", "numpy", "scipy", "statsmodels", "opencv-python-headless")


def write_bundle(study: Study, folder: Path, progress: Progress, *, crops: bool) -> None:
    tables, figures = tidy.tidy_tables(study), gallery(study)
    filled = {name: rows for name, rows in tables.items() if len(rows)}
    meanings = tidy.column_meanings(filled)
    sources: dict[str, list[str]] = {}
    for name, rows in filled.items():
        tidy.write_csv(folder / (file := f"tables/{name}.csv"), rows)
        sources[file] = study.version(tidy.SOURCES[name])
    sources["tables.xlsx"] = list(sources)
    tidy.write_csv(folder / "tables" / "columns.csv", meanings)
    tidy.write_workbook(folder / "tables.xlsx", filled | {"columns": meanings})
    for name, rows in prism.prism_tables(study):
        if len(rows):
            tidy.write_csv(folder / (file := f"prism/{name}.csv"), rows)
            sources[file] = study.version(prism.SOURCES)
    n_steps = sum(map(len, figures.values())) + crops * len(study.embryos.query("modality != 'points'"))
    with progress(f"{study.name}: figures and crops", n_steps) as advance:
        for kind, name, draw in ((kind, *pair) for kind, own in figures.items() for pair in own.items()):
            (folder / "figures").mkdir(exist_ok=True)
            figure = draw()
            for suffix in ("svg", "pdf"):
                (folder / (file := f"figures/{name}.{suffix}")).write_bytes(vector(figure, suffix))
                sources[file] = study.version(KINDS[kind].tables)
            advance(1)
        for path, part in write_crops(study, folder / "crops") if crops else ():
            sources[f"crops/{path.name}"] = list(part.files.values())
            advance(1)
    methods = Methods(tables)
    (folder / "methods.txt").write_text(methods.text, encoding="utf-8")
    (folder / "results.txt").write_text(_results(study), encoding="utf-8")
    manifest = _manifest(study, folder, sources, methods)
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1, ensure_ascii=False), encoding="utf-8")


def _results(study: Study) -> str:
    lines = [f"{own.answer} {own.evidence}" for own in findings(study)]
    return "\n\n".join([*lines, *(f"{', '.join(own.subjects)}: {own.text}" for own in caveats(study))]) + "\n"


def _manifest(study: Study, folder: Path, sources: dict[str, list[str]], methods: Methods) -> dict[str, Any]:
    runs = study.fields.merge(study.rows(t.EXPERIMENTS)[["experiment", "folder"]])
    return {
        "study": study.name,
        "exported_at": datetime.now().astimezone().isoformat(timespec="seconds"),
        "software": {name: version(name) for name in _LIBRARIES},
        "results": [
            {"text": f"{own.answer} {own.evidence}", "file": f"tables/{own.table}.csv", "row": own.row + 1}
            for own in findings(study)
        ],
        "methods": [{"sql": sql, "rows": rows} for sql, rows in methods.queries.items()],
        "files": {
            name: {"sha256": sha256(path), "made_from": sources.get(name, [])}
            for name, path in files_in(folder).items()
        },
        "steps": list(_steps(study, t.ALL_TABLES)),
        "models": [
            {name: own[name] for name in ("version", "method", "checksum", "settings", "reference_fingerprint")}
            for own in study.models
        ],
        "raw": records(runs[["experiment", "folder", "field", "n_frames", "pixel_fingerprint"]]),
    }


def _steps(study: Study, tables: Sequence[Table]) -> Iterable[dict[str, Any]]:
    """What wrote each stored file, and the versions of the steps that it read."""
    used = set(study.version(tables))
    for partition, entries in study.entries.items():
        for step, entry in entries.items():
            if files := [file for part in entry.parts for file in part.files.values() if file in used]:
                run = partition if partition in study.experiments else None
                yield {
                    "experiment": run,
                    "step": step,
                    "version": entry.version,
                    "read": entry.upstream,
                    "wrote": files,
                }
