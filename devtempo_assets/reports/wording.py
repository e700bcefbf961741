"""Results as sentences."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

_SHORT = {
    "genotype": " {}",
    "compound": " {}",
    "dose": " {:g}",
    "dose_unit": " {}",
    "temperature_c": " {:g} °C",
    "model_version": " model {}",
}


def _is_given(value: object) -> bool:
    """NaN, which pandas uses for null, is the one value that differs from itself."""
    return value is not None and value == value


def series_label(row: Mapping[Any, Any]) -> str:
    """Name a temperature series by whatever sets it apart."""
    given = {name: value for name, value in row.items() if _is_given(value)}
    dose = f"{given['dose']:g} {given.get('dose_unit', '')}".strip() if "dose" in given else None
    model = f"model {given['model_version']:g}" if "model_version" in given else None
    # A condition often spells these out already.
    genotype, compound, dose = (
        None if f" {part} " in f" {given.get('condition', '')} " else part
        for part in (given.get("genotype"), given.get("compound"), dose)
    )
    parts = given.get("study"), given.get("species"), genotype, given.get("condition"), compound, dose, model
    return ", ".join(filter(None, parts))


def describe_fit(fit: Mapping[str, Any]) -> str:
    """A row of `arrhenius_fits`."""
    if fit["ea_kj_mol"] is None:
        answer = f"no fit. {fit['withheld_reason']}"
    else:
        answer = (
            f"Ea {fit['ea_kj_mol']:.2f} kJ/mol (95% interval {fit['ea_low']:.1f} to {fit['ea_high']:.1f}), "
            f"Q10 {fit['q10']:.2f}, over {fit['min_temperature_c']:g} to {fit['max_temperature_c']:g} °C. "
            f"{describe_range_sensitivity(fit)}"
        ).strip()
    return f"{series_label(fit)}: {answer} {fit['note'] or ''}".strip()


def describe_range_sensitivity(fit: Mapping[str, Any]) -> str:
    """Say how Ea depends on the range, for a row of `arrhenius_fits`. Empty if no other range can be fitted."""
    low, high = fit["ea_range_low"], fit["ea_range_high"]
    if low is None or np.isclose(low, high):
        return ""
    text = f"Moving each end of the range by up to one temperature gives {low:.1f} to {high:.1f} kJ/mol"
    if not np.isclose(fit["ea_all_kj_mol"], fit["ea_kj_mol"]):
        text += f", and all temperatures give {fit['ea_all_kj_mol']:.1f}"
    return f"{text}."


def group_label(row: Mapping[Any, Any]) -> str:
    """Name a treated group."""
    temperature_c = row["temperature_c"]
    return series_label(row) + (f", {temperature_c:g} °C" if _is_given(temperature_c) else "")


def contrast_label(row: Mapping[Any, Any]) -> str:
    return group_label(row) + (f", against {row['control']}" if row["control"] else "")


def describe_phenotype(call: Mapping[str, Any]) -> str:
    """A row of `phenotype_calls`."""
    if call["p_value"] is None:
        answer = f"no call. {call['withheld_reason']}"
    else:
        malformation = f"malformation: adjusted p {call['p_adjusted']:.2g}"
        lag = "lag not tested" if call["lag_h"] is None else f"lag {call['lag_h']:+.1f} h"
        if call["p_lag_adjusted"] is not None:
            lag += f": adjusted p {call['p_lag_adjusted']:.2g}"
        # Each finding is followed by the test that gave it, and by no other.
        tests = {"malformed": malformation, "slower": lag, "faster": lag}.get(call["finding"], f"{malformation}; {lag}")
        sizes = f"{call['n_compared']} against {call['control_n_compared']} controls"
        answer = f"{call['finding']} ({tests}; {sizes})."
        if call["finding"] in ("slower", "faster"):
            answer += " No malformation found at matched stage."
    return f"{contrast_label(call)}: {answer} {call['note'] or ''}".strip()


def describe_comparison(row: Mapping[str, Any]) -> str:
    """A row of `comparisons`."""
    answer = "no comparison" if row["delta_tempo"] is None else f"tempo {row['delta_tempo']:+.3f}"
    if row["delta_low"] is not None:
        units = counted(row["n_units"], row["unit"])
        p_value = "no p-value" if row["p_value"] is None else f"adjusted p {row['p_adjusted']:.2g}"
        answer += f" (95% interval {row['delta_low']:+.3f} to {row['delta_high']:+.3f}, from {units}; {p_value})"
    if row["delay_low_h"] is not None:
        answer += f", delay {row['delta_delay_h']:+.1f} h ({row['delay_low_h']:+.1f} to {row['delay_high_h']:+.1f})"
    return " ".join(filter(None, [f"{contrast_label(row)}: {answer}.", row["withheld_reason"], row["note"]]))


def dose_label(row: Mapping[Any, Any]) -> str:
    """Name a series of doses."""
    return group_label(row) + (f", in {row['dose_unit']}" if isinstance(row["dose_unit"], str) else "")


def midpoint(row: Mapping[str, Any]) -> str:
    """Of a row of `dose_response`, without its unit."""
    name = "LC50" if row["endpoint"] == "death" else "EC50"
    if row.get("ec50") is None:
        return f"{name} {row['finding']}"
    low, high = ("no limit" if row[end] is None else f"{row[end]:.3g}" for end in ("ec50_low", "ec50_high"))
    return f"{name} {row['ec50']:.3g} ({low} to {high})"


def describe_dose_response(row: Mapping[str, Any]) -> str:
    answer = row["withheld_reason"] or f"{midpoint(row)}."
    return f"{dose_label(row)}, {row['endpoint']}: {answer} {row['note'] or ''}".strip()


def group_names(keys: Sequence[Mapping[Any, Any]]) -> list[str]:
    """Each group's condition, and whatever else sets it apart from others of that name. No two are the same."""
    by_condition = defaultdict(list)
    for key in keys:
        by_condition[str(key["condition"])].append(key)
    names: list[str] = []
    for key in keys:
        alike = by_condition[str(key["condition"])]
        differing = [name for name in _SHORT if len({str(own[name]) for own in alike}) > 1 and _is_given(key[name])]
        name = key["condition"] if isinstance(key["condition"], str) else "control" if key["control"] else ""
        name = (name + "".join(_SHORT[own].format(key[own]) for own in differing)).strip()
        name = name or ("unnamed" if len(keys) > 1 else "all embryos")
        if isinstance(key["control"], str) and len({own["control"] for own in alike}) > 1:
            name += f" vs {key['control']}"
        names.append(next(own for n in count(1) if (own := name + f" ({n})" * (n > 1)) not in names))
    return names


def describe_decision(action: str, from_h: float | None, to_h: float | None) -> str:
    if action != "exclude":
        return f"called {action}" + ("" if from_h is None else f" from {from_h:g} h")
    if from_h is None and to_h is None:
        return "excluded"
    return f"frames excluded from {from_h or 0:g} h " + ("on" if to_h is None else f"to {to_h:g} h")


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 'es' if noun.endswith('ch') else 's'}"


def format_span(low: float, high: float, format_spec: str) -> str:
    """Return `low to high`, or one number if both format alike."""
    return " to ".join(dict.fromkeys(format(value, format_spec) for value in (low, high)))


def listed(names: Sequence[str], most: int = 6) -> str:
    *first, last = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f"{', '.join(first)} and {last}" if first else last
