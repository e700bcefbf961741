"""One series may be typed as 300 nM, 1 µM and 3 uM."""

import re
import unicodedata

import numpy as np
import pandas as pd

_PREFIXES = {"": 1.0, "d": 1e-1, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_ABBREVIATIONS = {"micro": "u", "mcg": "ug", "milli": "m", "nano": "n", "pico": "p", "femto": "f", "percent": "%"}
_MOLAR = re.compile(r"([munpf]?)(?:m|molar|mol/l)")
_MASS = re.compile(r"([munpf]?)g/([dmu]?)l")
# A concentration inside a label from `fold_text`. In 1,000 the comma is ambiguous, so that number does not match.
_CONCENTRATION = re.compile(
    r"(?<![\d.,])(\d*\.\d+|0,\d+|\d+,(?!\d{3}\D)\d+|\d+) ?([munpf]?(?:molar|mol/l|m|g/[dmu]?l))(?![a-z/])"
)


def fold_text(text: str) -> str:
    """Return `text` in lower case, with `u` for either micro sign and one space for underscores or white space."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\u03bc", "u").replace("\N{MINUS SIGN}", "-")
    return " ".join(folded.replace("_", " ").split())


def parse_unit(raw_unit: str) -> tuple[str, float]:
    """Return the base unit and the size of `raw_unit` in it. An unknown unit is its own base unit."""
    unit = fold_text(raw_unit).replace(" ", "")
    for word, abbreviation in _ABBREVIATIONS.items():
        unit = unit.replace(word, abbreviation)
    if match := _MOLAR.fullmatch(unit):
        return "mol/l", _PREFIXES[match[1]]
    if match := _MASS.fullmatch(unit):
        return "g/l", _PREFIXES[match[1]] / _PREFIXES[match[2]]
    return unit, 1.0


def format_base_dose(dose: float, raw_unit: str) -> str:
    """Format `dose` in its base unit, so that equal concentrations give equal strings."""
    base_unit, size = parse_unit(raw_unit)
    return f"[{dose * size:.12g} {base_unit}]" if dose else "[0]"


def fold_concentrations(label: str) -> str:
    """Apply `fold_text` to `label`, and `format_base_dose` to each concentration in it."""
    return _CONCENTRATION.sub(
        lambda match: format_base_dose(float(match[1].replace(",", ".")), match[2]), fold_text(label)
    )


def amounts(rows: pd.DataFrame) -> pd.Series[float]:
    """Doses on a scale that can be sorted."""
    return rows["dose"] * np.array([parse_unit(unit)[1] for unit in rows["dose_unit"].fillna("")])


def in_one_unit(rows: pd.DataFrame) -> pd.DataFrame:
    """Each compound's doses, in the unit that most of them have, as far as they can be converted."""
    typed = rows["dose_unit"].fillna("")
    alike = typed.groupby([rows["compound"].fillna(""), typed.map(lambda unit: parse_unit(unit)[0])])
    name = alike.transform(lambda own: own.mode()[0])
    dose = amounts(rows) / np.array([parse_unit(unit)[1] for unit in name])
    # 300 nM and 0.3 µM must be the very same number.
    return rows.assign(dose=dose.map(lambda own: float(f"{own:.12g}")), dose_unit=name.replace("", None))
