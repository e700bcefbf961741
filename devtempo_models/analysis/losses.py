"""Count the embryos that a fit or comparison lost, since the survivors may not be typical."""

import numpy as np
import pandas as pd
from scipy import stats

from devtempo_models.arrays import IntArray


def flags(embryos: pd.DataFrame) -> pd.DataFrame:
    """Columns whose sums are the counts. Needs death_elapsed_h, tempo, excluded and abnormal."""
    found = {
        "n_embryos": 1,
        "n_dead": embryos["death_elapsed_h"].notna(),
        "n_withheld": embryos["tempo"].isna(),
        "n_excluded": embryos["excluded"],
        "n_abnormal": embryos["abnormal"],
    }
    return pd.DataFrame(found, index=embryos.index).astype(int)


def counts(embryos: pd.DataFrame) -> dict[str, int]:
    return {str(name): int(total) for name, total in flags(embryos).sum().items()}


def is_lost(embryos: pd.DataFrame) -> pd.Series[bool]:
    return flags(embryos)[["n_dead", "n_withheld", "n_excluded"]].any(axis=1)


def unequal_loss(lost: IntArray, found: IntArray) -> bool:
    """Whether any group differs from the rest, by Fisher's exact test with Bonferroni's correction."""
    kept = found - lost
    tables = ([[a, b], [lost.sum() - a, kept.sum() - b]] for a, b in zip(lost, kept, strict=True))
    return any(stats.fisher_exact(np.array(table)).pvalue < 0.05 / len(found) for table in tables)
