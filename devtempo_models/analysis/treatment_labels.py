"""Give each treatment of a study one spelling, so that its repeats are analysed together."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from devtempo_models.analysis.dose_units import fold_concentrations, format_base_dose, parse_unit

_LABEL_COLUMNS = ("condition", "compound", "genotype", "clutch")
# A space between two digits separates numbers, so it is significant.
_OPTIONAL_SPACE = re.compile(r"(?<!\d) | (?!\d)")
# One or more loci, each with two alleles of one name: Aa, AaBb, Pax6/pax6.
_ALLELE_PAIRS = r"(?:([^\W\d_])\1[ ;]?)+|(\w+) ?/ ?\2"


def fold_label(label: str) -> str:
    """Return a key that ignores letter case, micro signs, spacing and the units of concentrations in `label`."""
    return _OPTIONAL_SPACE.sub("", fold_concentrations(label))


def unify_treatments(embryos: pd.DataFrame) -> pd.DataFrame:
    """Replace each label and dose of `embryos` by its most frequent spelling. Absent columns are skipped."""
    labels = {
        name: unify_labels(embryos[name], embryos.get("experiment")) for name in _LABEL_COLUMNS if name in embryos
    }
    embryos = embryos.assign(**labels)
    return _unify_doses(embryos) if "dose" in embryos and embryos["dose"].notna().any() else embryos


def unify_labels(labels: pd.Series[Any], experiments: pd.Series[str] | None = None) -> pd.Series[Any]:
    """Replace each of `labels` by the most frequent one with the same `fold_label`, except in allele notation."""
    if labels.name in ("genotype", "condition"):
        return _replace_spellings(labels, partial(_fold_unless_alleles, _find_allele_keys(labels, experiments)))
    return _replace_spellings(labels, fold_label)


def _find_allele_keys(labels: pd.Series[Any], experiments: pd.Series[str] | None) -> set[str]:
    """Return the keys in which letter case marks dominance: there is a heterozygote, or one run has two spellings."""
    pairs = pd.DataFrame({"label": labels, "experiment": "" if experiments is None else experiments})
    allele_pairs = [
        (label, experiment)
        for label, experiment in pairs.drop_duplicates().itertuples(index=False)
        if isinstance(label, str) and re.fullmatch(_ALLELE_PAIRS, label, re.IGNORECASE)
    ]
    spelling_counts = Counter((fold_label(label), experiment) for label, experiment in allele_pairs)
    return {
        fold_label(label)
        for label, experiment in allele_pairs
        if spelling_counts[fold_label(label), experiment] > 1 or not re.fullmatch(_ALLELE_PAIRS, label)
    }


def _fold_unless_alleles(allele_keys: set[str], label: str) -> str:
    return label.replace(" ", "") if (key := fold_label(label)) in allele_keys else key


def _unify_doses(embryos: pd.DataFrame) -> pd.DataFrame:
    """Equal concentrations take one number and unit. Different ones keep their units, each with one spelling."""
    units = _replace_spellings(embryos["dose_unit"], parse_unit).astype(object)
    is_dosed, doses = embryos["dose"].notna(), embryos["dose"].astype(float)
    raw_doses = list(zip(doses[is_dosed], units[is_dosed].fillna(""), strict=True))
    spellings = _choose_spellings(raw_doses, lambda dose: format_base_dose(*dose))
    doses.loc[is_dosed] = np.array([spellings[dose][0] for dose in raw_doses])
    units.loc[is_dosed] = np.array([spellings[dose][1] or None for dose in raw_doses], dtype=object)
    # A sheet's `dose_unit` also reaches wells with no dose, where it must not split a group.
    return embryos.assign(dose=doses, dose_unit=units.where(is_dosed, None))


def _replace_spellings(labels: pd.Series[Any], get_key: Callable[[str], Hashable]) -> pd.Series[Any]:
    spellings = _choose_spellings((label for label in labels if isinstance(label, str)), get_key)
    replacements = {label: spelling for label, spelling in spellings.items() if label != spelling}
    return labels.replace(replacements) if replacements else labels


def _choose_spellings(values: Iterable[Any], get_key: Callable[[Any], Hashable]) -> dict[Any, Any]:
    """Map each value to the most frequent one with its key. Ties go to the first in sort order."""
    counts = Counter(values)
    spelling_by_key: dict[Hashable, Any] = {}
    return {
        value: spelling_by_key.setdefault(get_key(value), value)
        for value in sorted(counts, key=lambda value: (-counts[value], value))
    }
