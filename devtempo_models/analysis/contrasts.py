"""Which embryos of a study are compared with which."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from devtempo_models.analysis.arrhenius import temperature_levels
from devtempo_models.analysis.dose_units import amounts
from devtempo_models.analysis.losses import counts, is_lost, unequal_loss
from devtempo_models.analysis.treatment_labels import unify_labels, unify_treatments

_KEY = ["study", "condition", "genotype", "compound", "dose", "dose_unit", "model_version"]
MIN_GROUP = 3
_DRIFT_C = 1.0
TEMPERATURE_CONFOUNDED = (
    "It differs from its controls in temperature as well as in compound or genotype, so the temperature itself could "
    "make the difference. Add controls at its temperature."
)


def named(embryos: pd.DataFrame) -> pd.DataFrame:
    """With a `level` of temperature, and a `condition` for all that differ from the controls in anything typed."""
    embryos = unify_treatments(embryos)
    if not embryos["control"].any():
        embryos = embryos.assign(control=embryos["dose"] == 0)
    level = _levels(embryos)
    names, level_c = _names(embryos), embryos["temperature_c"].groupby(level).transform("median")
    is_apart = names.isna() & level_c.notna() & bool(embryos["control"].any()) & ~level.isin(level[embryos["control"]])
    return embryos.assign(condition=names.mask(is_apart, level_c.map("{:.1f} °C".format)), level=level)


def _levels(embryos: pd.DataFrame) -> pd.Series[int]:
    """Runs that have their own controls are repeats, even if the incubator drifted a little between them."""
    temperature_c = embryos["temperature_c"].fillna(-273.0)
    paired_c = temperature_c[embryos.groupby(["experiment", temperature_c])["control"].transform("nunique") > 1]
    temperature_c.update(paired_c.groupby(temperature_levels(paired_c.to_numpy(), _DRIFT_C)).transform("min"))
    return pd.Series(temperature_levels(temperature_c.to_numpy()), index=embryos.index)


def groups(embryos: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Takes rows from `named`. A compound's groups come by rising dose."""
    for _, group in embryos.groupby(["compound", amounts(embryos).rename("amount"), *_KEY, "level"], dropna=False):
        key = {name: group[name].iloc[0] for name in _KEY}
        yield key | {"temperature_c": round(group["temperature_c"].median(), 2)}, group


def controls_of(group: pd.DataFrame, controls: pd.DataFrame) -> pd.DataFrame:
    """The nearest come first: those of its runs, its temperature, its genotype and its compound."""
    controls = controls[controls["model_version"].isin(group["model_version"])]
    for name in ("experiment", "level", "genotype", "compound"):
        if not (alike := controls[controls[name].isin(group[name])])["excluded"].all():
            controls = alike
    return controls


def _kinds(controls: pd.DataFrame) -> list[pd.DataFrame]:
    """Vehicle and untreated wells of one run are two kinds; `ctrl 1` and `ctrl 2` are not. Pooled, the solvent's
    effect would pass for the drug's.
    """
    kind = controls["condition"].fillna("").astype(str).str.lower().str.replace(r"[\W_\d]+$", "", regex=True)
    is_mixed = (kind.groupby(controls["experiment"]).nunique() > 1).any()
    return [own for _, own in controls.groupby(kind)] if is_mixed else [controls]


def contrasts(embryos: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Each named group that is no control, and its rows with those of its controls, once for each kind of them."""
    embryos = named(embryos)
    for key, group in groups(embryos[~embryos["control"] & embryos["condition"].notna()]):
        for controls in _kinds(controls_of(group, embryos[embryos["control"]])):
            names = ", ".join(sorted(controls["condition"].fillna("unnamed controls").unique()))
            yield key | {"control": names or None}, pd.concat([group, controls])


def tally(rows: pd.DataFrame) -> dict[str, Any]:
    """Of a contrast: each side's losses."""
    treated, controls = sides = rows[~rows["control"]], rows[rows["control"]]
    lost, found = np.array([(is_lost(side).sum(), len(side)) for side in sides]).T
    return {
        **counts(treated),
        **{f"control_{name}": n for name, n in counts(controls).items()},
        "unequal_loss": unequal_loss(lost, found),
    }


def _differs_in_temperature(rows: pd.DataFrame) -> bool:
    return bool(np.ptp(rows.groupby("control")["level"].median().to_numpy()) > 0)


def is_confounded_by_temperature(rows: pd.DataFrame) -> bool:
    """Whether a contrast's sides differ in a known temperature, and also in a known compound, dose or genotype."""
    treated, controls = rows[~rows["control"]], rows[rows["control"]]
    has_compound = treated["compound"].notna().any() and not treated["compound"].isin(controls["compound"]).any()
    has_genotype = treated["genotype"].notna().any() and not treated["genotype"].isin(controls["genotype"]).any()
    is_treated = has_compound or has_genotype or (treated["dose"] > 0).any()
    return bool(is_treated and rows["temperature_c"].notna().all() and _differs_in_temperature(rows))


def caveats(rows: pd.DataFrame, is_unequal: bool) -> list[str]:
    notes = []
    if _differs_in_temperature(rows):
        notes.append("Its controls were at another temperature.")
    genotypes = rows["genotype"].fillna("").groupby(rows["control"]).agg(frozenset)
    if genotypes.nunique() > 1 and rows.loc[~rows["control"], "compound"].notna().any():
        notes.append("Its controls are of another genotype, so the effect may be the genotype's or the compound's.")
    if is_unequal:
        notes.append("One side lost more embryos; its survivors may not be typical.")
    return notes


def _names(embryos: pd.DataFrame) -> pd.Series[Any]:
    parts = embryos[["genotype", "compound", "dose", "dose_unit"]].itertuples(index=False)
    made = [
        " ".join(f"{part:g}" if isinstance(part, float) else part for part in own if pd.notna(part)) for own in parts
    ]
    names = embryos["condition"].astype(object).fillna(pd.Series(made, index=embryos.index)).replace("", None)
    return unify_labels(names, embryos["experiment"])
