"""A study's tables, as CSV files and as a workbook."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from devtempo_assets import tables as t
from devtempo_assets.reports.study import Study
from devtempo_assets.tables.declaration import Table
from devtempo_assets.text import csv_value

_MAX_SHEET_ROWS = 50_000
_EMBRYO_TABLES = (t.EMBRYOS, t.TEMPO_SLOPES, t.ABNORMALITIES)
_AS_STORED = (
    t.COMPARISONS,
    t.COMPARED_EMBRYOS,
    t.PERIOD_COMPARISONS,
    t.ARRHENIUS_FITS,
    t.ARRHENIUS_POINTS,
    t.ARRHENIUS_EMBRYOS,
    t.DOSE_RESPONSE,
    t.DOSE_POINTS,
    t.SURVIVAL,
    t.PHENOTYPE_CALLS,
    t.PHENOTYPE_CURVES,
    t.PHENOTYPE_DETECTION,
    t.STAGE_TIMES,
    t.PERIOD_TEMPOS,
    t.READOUTS,
    t.GROWTH_RATES,
    t.EPOCHS,
    t.EPOCH_CONSENSUS,
    t.EXCLUSION_EMBRYOS,
    t.EXPERIMENTS,
    t.PROBLEMS,
    t.TRAJECTORIES,
)
# The stored tables behind each exported one.
SOURCES: dict[str, tuple[Table, ...]] = {
    "groups": _EMBRYO_TABLES,
    "embryos": _EMBRYO_TABLES,
    **{table.name: (table,) for table in (t.EXCLUSIONS, *_AS_STORED, t.FIELDS, t.PLATE_MAP, t.MODELS)},
}
_ADDED = {
    "group": "The condition, with whatever else sets it apart from others of that name.",
    "is_control": "Other groups are compared with it.",
    "counted": "It has a tempo, and is not excluded. Take only these for statistics.",
    "n_frames_used": "Frames in its tempo.",
    "n_runs": "Runs that hold its embryos.",
    "n_clutches": "Named clutches among them.",
    "n_counted": "Embryos with a tempo that are not excluded.",
    "mean_tempo": "Of those.",
    "sd_tempo": "Their standard deviation.",
    **{column.name: column.doc for column in t.columns.COUNTS},
}


def tidy_tables(study: Study) -> dict[str, pd.DataFrame]:
    """Empty ones too."""
    places = study.embryos[["experiment", "place"]].drop_duplicates()
    own = {
        "groups": study.groups,
        "embryos": study.embryos,
        "exclusions": study.exclusions,
        "fields": study.fields,
        "problems": study.problems,
        "plate_map": study.rows(t.PLATE_MAP).merge(places),
        "models": t.MODELS.frame(study.models),
    }
    found = {name: own[name] if name in own else study.rows(tables[0]) for name, tables in SOURCES.items()}
    # Nobody should average the frames of a struck embryo unawares.
    about = study.embryos[["embryo_id", "group", "excluded"]]
    for table in (t.TRAJECTORIES, t.STAGE_TIMES, t.PERIOD_TEMPOS, t.READOUTS, t.EPOCHS):
        found[table.name] = found[table.name].merge(about)
    whole = {name: {c.name for own in SOURCES[name] for c in own.columns if c.type is int} for name in found}
    return {name: rows.astype(dict.fromkeys(whole[name] & set(rows), "Int64")) for name, rows in found.items()}


def write_csv(path: Path, rows: pd.DataFrame) -> None:
    texts = {str(name): rows[name].map(csv_value) for name in rows.select_dtypes(["object", "str"])}
    path.parent.mkdir(exist_ok=True)
    # Without the byte-order mark, Excel garbles µ and °.
    rows.assign(**texts).rename(columns=csv_value).to_csv(path, index=False, encoding="utf-8-sig")


def column_meanings(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    rows = []
    for name, own in tables.items():
        docs = {c.name: c.doc for table in (t.EMBRYOS, *SOURCES[name][::-1]) for c in table.columns}
        rows += [(name, column, docs.get(column) or _ADDED[column]) for column in own.columns]
    return pd.DataFrame(rows, columns=["table", "column", "meaning"])


def write_workbook(path: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    def cells(values: Iterable[Any]) -> list[Any]:
        return [text(own) if isinstance(own, str) else own for own in values]

    def text(value: str) -> Any:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("?", value))
        # Otherwise =1+1 would be a formula, and #N/A an error.
        cell.data_type = "s"
        return cell

    book = Workbook(write_only=True)
    for name, rows in tables.items():
        sheet = book.create_sheet(name)
        if len(rows) > _MAX_SHEET_ROWS:
            sheet.append([f"Its {len(rows):,} rows are in tables/{name}.csv."])
            continue
        sheet.freeze_panes = "A2"
        for number, column in enumerate(rows.columns, start=1):
            longest = max([len(column), *(len(own) for own in rows[column][:200] if isinstance(own, str))])
            sheet.column_dimensions[get_column_letter(number)].width = min(max(longest, 9) + 2, 60)
        for values in [list(rows), *rows.astype(object).where(rows.notna(), None).to_numpy().tolist()]:
            sheet.append(cells(values))
    book.save(path)
