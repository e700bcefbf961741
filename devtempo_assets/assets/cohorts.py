"""The embryos of an experiment that share a model, summed up so that later steps can plan without opening a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from devtempo_assets.storage.home import digest

Cohort = Mapping[str, Any]


def group_of(values: Mapping[str, Any]) -> tuple[str, str, str]:
    """There is one champion for each. What was stored before there were points has no modality."""
    return values["species"], values["reference_set"], values.get("modality") or "images"


def batches_of(designs: Mapping[str, Mapping[str, Any]]) -> dict[str, list[str]]:
    """The fields that share every value but their place, by the first of them."""
    alike: dict[str, list[str]] = {}
    for field, design in sorted(designs.items()):
        alike.setdefault(digest({**design, "place": None, "well": None}), []).append(field)
    return {fields[0]: fields for fields in alike.values()}


def batches_in(facts: Mapping[str, Any], cohort: Cohort) -> dict[str, list[str]]:
    """Takes the facts of `embryos`."""
    return {batch: fields for batch, fields in facts["batches"].items() if batch in cohort["fields"]}


def cohorts_of(
    designs: Mapping[str, Mapping[str, Any]], times: pd.DataFrame, deaths: Mapping[str, Mapping[str, Any]]
) -> list[Cohort]:
    """Takes each field's design, the frames' times, and each field's embryos with their deaths and excluded frames."""
    cohorts: list[Cohort] = []
    for group in sorted({group_of(design) for field, design in designs.items() if field in deaths}):
        own = {field: design for field, design in designs.items() if group_of(design) == group}
        occupied = [design for field, design in own.items() if field in deaths]
        died = {embryo: death_h for field in own for embryo, death_h in deaths.get(field, {}).items()}
        ages_hpf = [design["start_age_hpf"] for design in occupied]
        temperatures_c = sorted({design["temperature_c"] for design in occupied} - {None})
        frames = times[times["field"].isin(own)]
        cohorts.append(
            {
                "species": group[0],
                "reference_set": group[1],
                "modality": group[2],
                "fields": list(own),
                "n_embryos": len(died),
                "has_reference": any(design["reference"] for design in occupied),
                "temperatures_c": temperatures_c,
                "temperature_c": float(np.mean(temperatures_c)) if temperatures_c else None,
                # Models depend on these two, so that renaming a condition retrains nothing.
                "clock": digest(list(zip(frames["field"].tolist(), frames["elapsed_h"].tolist(), strict=True))),
                "lives": digest(died, ages_hpf[0] if len(set(ages_hpf)) == 1 else ages_hpf),
            }
        )
    return cohorts
