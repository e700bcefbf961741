"""Which embryos of a study make one series of doses, and which are its controls."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from devtempo_models.analysis.contrasts import controls_of, named
from devtempo_models.analysis.dose_units import fold_concentrations, format_base_dose, in_one_unit
from devtempo_models.analysis.treatment_labels import fold_label, unify_labels, unify_treatments

_KEY = ["study", "condition", "genotype", "compound", "dose_unit", "model_version"]
_SOLVENT = "(?i)dmso|vehicle|solvent|carrier|ethanol|etoh|methanol|meoh"
_AMOUNT = re.compile(r"(?<![\w.,])(\d+(?:[.,]\d+)?)\s*(?:%|[munp\xb5\u03bc]?(?:m|g/\w+)\b)?", re.IGNORECASE)


def dose_series(embryos: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Each compound with several doses, and its rows with those of its controls, which get a dose of 0.

    A dosed row's `treatment` is its condition without the dose.
    """
    is_control = embryos["control"] | (embryos["dose"] == 0)
    if not (is_dosed := ~is_control & (embryos["dose"] > 0)).any():
        return
    embryos = unify_treatments(embryos)
    embryos = named(embryos.assign(control=is_control)).assign(condition=embryos["condition"])
    dosed = embryos[is_dosed]
    labels = dosed[["condition", "compound", "dose", "dose_unit"]].itertuples(index=False)
    treatments = pd.Series([_without_dose(*label) for label in labels], index=dosed.index)
    dosed = in_one_unit(dosed.assign(treatment=unify_labels(treatments)))
    # A treatment that spans doses has a series of its own. One that does not may only name its dose: "low", "high".
    n_doses = dosed.groupby(["treatment", "compound"], dropna=False)["dose"].transform("nunique")
    dosed["condition"] = dosed["treatment"].where((n_doses > 1) & (dosed["treatment"] != ""))
    for _, series in dosed.groupby([*_KEY, "level"], dropna=False):
        if series.loc[~series["excluded"], "dose"].nunique() > 1:
            key = {name: series[name].iloc[0] for name in _KEY}
            controls = _baseline(series, embryos[is_control].assign(dose=0.0))
            yield key | {"temperature_c": round(series["temperature_c"].median(), 2)}, pd.concat([series, controls])


def _without_dose(condition: Any, compound: Any, dose: float, dose_unit: Any = None) -> str:
    base_dose = format_base_dose(dose, dose_unit if isinstance(dose_unit, str) else "")

    def remove_dose(match: re.Match[str]) -> str:
        is_dose = float(match[1].replace(",", ".")) == dose or fold_concentrations(match[0]) == base_dose
        return "" if is_dose else match[0]

    name = _AMOUNT.sub(remove_dose, condition.replace("_", " ") if isinstance(condition, str) else "")
    name = " ".join(name.split()).strip(" ,;:-()")
    return "" if fold_label(name) == fold_label(str(compound)) else name


def _baseline(series: pd.DataFrame, controls: pd.DataFrame) -> pd.DataFrame:
    """Controls at another temperature or of another genotype are no dose of 0."""
    controls = controls[controls["level"].isin(series["level"])]
    if series["genotype"].notna().any():
        controls = controls[controls["genotype"].isin(series["genotype"])]
    controls = controls_of(series, controls)
    names = controls["condition"].fillna("").astype(str)
    treatments = pd.Series([fold_label(_without_dose(name, None, 0)) for name in names], index=names.index, dtype=str)
    for is_nearer in (treatments.isin(series["condition"].dropna().map(fold_label)), names.str.contains(_SOLVENT)):
        if (is_nearer & ~controls["excluded"]).any():
            return controls[is_nearer]
    return controls
