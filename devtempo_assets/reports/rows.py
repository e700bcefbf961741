"""Pick rows out of stored tables, whose keys can be null."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from devtempo_assets.tables.declaration import Table
from devtempo_models.analysis.dose_units import amounts

Row = Mapping[str, Any]


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """With None for null, as SQL gives them."""
    names = list(map(str, frame.columns))
    return [
        dict(zip(names, row, strict=True))
        for row in frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    ]


def rows_of(frame: pd.DataFrame, row: Row, key: Table | Iterable[str]) -> pd.DataFrame:
    """Those that agree with a row in these columns, or in the key of that row's table."""
    is_own = pd.Series(True, index=frame.index)
    for name in [column.name for column in key.key] if isinstance(key, Table) else key:
        is_own &= frame[name].isna() if pd.isna(row[name]) else frame[name] == row[name]
    return frame[is_own]


def in_dose_order(groups: pd.DataFrame) -> pd.DataFrame:
    order = ["model_version", "compound", "amount", "condition", "temperature_c"]
    return groups.assign(amount=amounts(groups)).sort_values(order, kind="stable").drop(columns="amount")
