"""StarryNite's and AceTree's files of nuclei, one for each time point."""

import io
import re
from pathlib import Path

import pandas as pd

from devtempo_models.errors import DamagedFileError, InputError
from devtempo_models.formats.point_table import PointTable

NUCLEI_FILE = re.compile(r"t(\d+)-nuclei(\.txt|\.csv)?", re.IGNORECASE)
_MAX_BYTES = 50_000_000
_COLUMNS = {1: "is_valid", 5: "x", 6: "y", 7: "z"}


def read_nuclei(path: Path) -> PointTable:
    """Nuclei that an editor struck out stay in the file, marked as not valid."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"a file of nuclei may be at most {_MAX_BYTES:,} bytes. Check that it is one.", path)
    if not (text := path.read_text("latin_1")).strip():
        return PointTable(pd.DataFrame(columns=["x", "y", "z"], dtype=float))
    try:
        rows = pd.read_csv(io.StringIO(text), header=None, usecols=list(_COLUMNS), dtype=float, skipinitialspace=True)
    except ValueError as error:
        raise DamagedFileError("it is not a whole StarryNite file of nuclei. Copy it again.", path) from error
    rows = rows.rename(columns=_COLUMNS).set_axis(pd.RangeIndex(1, len(rows) + 1, name="line"))
    return PointTable(rows[rows.pop("is_valid") > 0])
