"""One table of points, as delimited text or Parquet."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from devtempo_models.errors import DamagedFileError, InputError
from devtempo_models.formats.point_columns import AXES, Columns, axes_among, find_columns, joined_headings

MAX_TABLE_BYTES = 4_000_000_000
MAX_ROWS = 50_000_000
MAX_COORDINATE = 1e9
_HEAD_BYTES = 200_000
_MAX_TITLE_LINES = 200
_CHUNK_ROWS = 500_000
_SEPARATORS = ",;\t| "
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[\d.,' ]*\d[.,]?(e[-+]?\d+)?", re.IGNORECASE)
_NO_VALUE = r"(?i)|na|nan|n/a|null|none|[-+]?inf(inity)?|[-?\N{EN DASH}\N{EM DASH}]|#[a-z/0]+[!?]?"
_TOO_MANY = "has more cells than the header. With decimal commas, separate columns by semicolons."
_NOT_A_TABLE = "it has no header that names x, y and z. Add one, such as `t,x,y,z`."


@dataclass(frozen=True)
class PointTable:
    # By line: x, y, z and, where the table has them, frame and clock (in seconds). A missing value is NaN.
    rows: pd.DataFrame
    is_nominal: bool = False


@dataclass(frozen=True)
class _Layout:
    encoding: str
    separator: str
    n_skipped: int
    header: list[str]
    columns: Columns


def read_point_table(path: Path) -> PointTable | None:
    """None for a file that is about something else."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"a table of points may be at most {MAX_TABLE_BYTES:,} bytes. Keep every nth frame.", path)
    found = _parquet(path) if path.suffix.lower() == ".parquet" else _text(path)
    if found is None:
        return None
    rows, columns = found
    if "embryo" in rows:
        time = next((rows[name] for name in ("frame", "clock") if name in rows), np.zeros(len(rows)))
        if rows["embryo"].astype(str).str.strip().str.casefold().groupby(time).nunique().max() > 1:
            raise InputError("one of its columns names several embryos in a frame. Save a table for each.", path)
    if "visibility" in rows:
        rows = rows[pd.to_numeric(rows["visibility"], errors="coerce") != 0]
    parts = [_numbers(rows[own], path) for own in (list(AXES), ["frame"], ["clock"]) if own[0] in rows]
    rows = pd.concat(parts, axis=1).dropna(how="all")
    if len(rows) and len(empty := rows.columns[rows.isna().all()]):
        raise InputError(f"its column for {empty[0]} holds no number. Fill it in.", path)
    for axis in AXES:
        _refuse_points_for_thousands(rows[axis].iloc[:: len(rows) // _CHUNK_ROWS + 1].dropna(), path)
    if "clock" in rows:
        rows["clock"] *= columns.unit_s
    return PointTable(rows, columns.is_nominal)


def _parquet(path: Path) -> tuple[pd.DataFrame, Columns] | None:
    try:
        with pq.ParquetFile(path) as file:
            names = file.schema_arrow.names
            if axes_among(names) < 2:
                return None
            _require_size(file.metadata.num_rows, path)
            columns = find_columns(names, path)
            table = file.read([names[place] for place in columns.places.values()])
    except pa.ArrowException as error:
        raise DamagedFileError("it is not a whole Parquet file. Copy it again.", path) from error
    rows = table.rename_columns(list(columns.places)).to_pandas(ignore_metadata=True)
    return rows.set_axis(pd.RangeIndex(1, len(rows) + 1, name="row")), columns


def _text(path: Path) -> tuple[pd.DataFrame, Columns] | None:
    if (layout := _layout(path)) is None:
        return None
    places, n_cells, chunks = layout.columns.places, len(layout.header), []
    with path.open(encoding=layout.encoding, errors="replace") as file:
        for _ in range(layout.n_skipped):
            file.readline()
        # A spare column shows the rows that are too long.
        try:
            for chunk in pd.read_csv(
                file,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                names=range(n_cells + 1),
                index_col=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=_CHUNK_ROWS,
            ):
                chunk.index = (chunk.index + layout.n_skipped + 1).rename("line")
                chunk = _without_remarks(chunk, layout)
                if len(long := chunk.index[chunk[n_cells].notna()]):
                    raise InputError(f"line {long[0]} {_TOO_MANY}", path)
                chunks.append(chunk[list(places.values())].set_axis(list(places), axis=1))
                _require_size(len(chunks) * _CHUNK_ROWS, path)
        except pd.errors.ParserError as error:
            line = re.search(r"fields in line (\d+)", str(error))
            reason = f"line {int(line[1]) + layout.n_skipped} {_TOO_MANY}" if line else "a quote in it never closes."
            raise InputError(reason, path) from error
    return pd.concat(chunks), layout.columns


def _without_remarks(chunk: pd.DataFrame, layout: _Layout) -> pd.DataFrame:
    """Comments, a header that repeats, and totals."""
    x = layout.columns.places["x"]
    if pd.api.types.is_numeric_dtype(chunk[x]) and chunk[x].notna().all() and pd.api.types.is_numeric_dtype(chunk[0]):
        return chunk
    first = chunk[0].astype(str).str.strip()
    is_remark = first.str.match(r"(?i)#(?![A-Z/0]+[!?]|N/A|\d)|(totals?|sum|mean|average):?$")
    is_alone = chunk.iloc[:, 1:].isna().all(axis=1) & ~first.str.match(r"[-+.\d]")
    return chunk[~(is_remark | is_alone | (chunk[x].astype(str).str.strip() == layout.header[x]))]


def _layout(path: Path) -> _Layout | None:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    guess = charset_normalizer.from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    lines = io.StringIO(str(guess or ""), newline=None).readlines()[: _MAX_TITLE_LINES + 4]
    split = [(number, own, _cells(line, own)) for number, line in enumerate(lines) for own in _SEPARATORS]
    numeric = [(number, own, cells) for number, own, cells in split if sum(map(_is_number, cells)) >= len(AXES)]
    first_row = numeric[0] if numeric else (len(lines), "", [])
    # A title or a comment may mention the columns too, so the header is the widest-named line that fits the rows.
    headers = [
        (axes_among(cells), own == first_row[1], own != " ", -number, own, cells)
        for number, own, cells in split
        if number < first_row[0] + (number < 20 and first_row[1] == " ") * 20 and axes_among(cells) > 1
        # Notes may speak of x and y as well.
        if own != " " or first_row[1] == " " or len(cells) <= len(AXES) + 1
    ]
    if not (guess and headers):
        if guess and len(first_row[2]) == len(AXES) and len(numeric) > len(lines) / 2:
            columns = Columns({axis: place for place, axis in enumerate(AXES)})
            return _Layout(_codec(guess.encoding), first_row[1], first_row[0], list(AXES), columns)
        if len({number for number, _, _ in numeric}) > max(0.9 * len(lines), 50):
            raise InputError(_NOT_A_TABLE, path)
        return None
    *_, negated, separator, header = max(headers)
    below = []
    for line in lines[1 - negated : 4 - negated]:
        if any(map(_is_number, cells := _cells(line, separator))):
            break
        below.append(cells)
    n_skipped = 1 - negated + len(below)
    if any(_cells(row := "".join(lines[n_skipped : n_skipped + 1]), separator)[len(header) :]):
        # R gives its column of row names no heading.
        if not row.startswith('"1"') or len(_cells(row, separator)) > len(header) + 1:
            raise InputError(f"line {n_skipped + 1} {_TOO_MANY}", path)
        header = ["", *header]
    columns = find_columns(joined_headings(header, below), path)
    return _Layout(_codec(guess.encoding), separator, n_skipped, header, columns)


def _codec(name: str) -> str:
    return "utf_8_sig" if name in ("ascii", "utf_8") else name


def _cells(line: str, separator: str) -> list[str]:
    # NumPy writes its header as a comment.
    text = line.rstrip("\n").removeprefix("#")[: csv.field_size_limit() - 1]
    cells = next(
        csv.reader([text.strip() if separator == " " else text], delimiter=separator, skipinitialspace=True), []
    )
    return [cell.strip() for cell in cells]


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _refuse_points_for_thousands(values: pd.Series[float], path: Path) -> None:
    """1.250 beside 980 is no fraction, but neither can it be told from one."""
    is_whole = values % 1 == 0
    whole, broken = values[is_whole].abs(), values[~is_whole].abs()
    if len(whole) and len(broken) and whole.max() < 1000 and 1 < broken.min() <= broken.max() < whole.median() / 10:
        raise InputError(
            f"{values.index.name} {broken.index[0]}: {broken.iloc[0]:.3f} could be a decimal or thousands. "
            "Write thousands with no point.",
            path,
        )


def _require_size(n_rows: int, path: Path) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(f"it has more than {MAX_ROWS:,} points. Keep every nth frame.", path)


def _numbers(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """These columns share one way of writing numbers."""
    if all(map(pd.api.types.is_numeric_dtype, cells.dtypes)):
        return cells.where(cells.abs() < np.inf)
    texts = cells.astype(str).fillna("").apply(lambda own: own.str.normalize("NFKC").str.strip())
    plain = texts.stack().str.replace("\N{MINUS SIGN}", "-").str.replace(r"(?<=\d)[' ](?=\d{3})", "", regex=True)
    commas = plain[plain.str.contains(",")]
    is_grouped = commas.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
    if is_grouped.all() and (commas.empty or plain.str.contains(".", regex=False).any()):
        plain = plain.str.replace(",", "")
    elif is_grouped.all() and len(commas) < 0.9 * len(plain):
        raise InputError(
            f"{cells.index.name} {commas.index[0][0]}: {commas.iloc[0]!r} could be a decimal or thousands. "
            "Write numbers with a point, or with no comma.",
            path,
        )
    else:
        plain = plain.str.replace(r"\.(?=\d{3},)", "", regex=True).str.replace(",", ".")
    numbers = pd.to_numeric(plain, errors="coerce")
    unread = texts.stack()[numbers.isna()]
    if len(unread := unread[~unread.str.fullmatch(_NO_VALUE)]):
        line, name = unread.index[0]
        raise InputError(f"{cells.index.name} {line}: {name} is {unread.iloc[0]!r}, not a number. Correct it.", path)
    values = numbers.where(numbers.abs() < np.inf).to_numpy(dtype=float).reshape(cells.shape)
    return pd.DataFrame(values, cells.index, cells.columns)
