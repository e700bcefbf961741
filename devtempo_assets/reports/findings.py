"""A study's answers in plain words, and what a reader must know before trusting them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from devtempo_assets import tables as t
from devtempo_assets.reports.rows import Row, in_dose_order, records
from devtempo_assets.reports.study import Study
from devtempo_assets.reports.wording import (
    counted,
    describe_range_sensitivity,
    group_names,
    listed,
    midpoint,
    series_label,
)
from devtempo_assets.storage.ledger import WHOLE_HOME
from devtempo_assets.tables.declaration import Table
from devtempo_models.analysis.effects import ALPHA

_ENDPOINTS = {
    "tempo": "has half of its effect on tempo",
    "abnormality": "leaves half of the survivors abnormal",
    "death": "kills half of the embryos",
}


@dataclass(frozen=True)
class Finding:
    answer: str
    evidence: str
    # The exported table and the row, from 0, that its numbers are from.
    table: str
    row: int
    is_firm: bool = True


@dataclass(frozen=True)
class Caveat:
    subjects: list[str]
    text: str


def findings(study: Study) -> list[Finding]:
    """Firm ones first."""
    found = [
        Finding(*said, table.name, number, row.get("significant", True) is True)
        for table, say in _SAYINGS.items()
        for number, name, row in _named_rows(study, table)
        if (said := say(name, row))
    ]
    return sorted(found, key=lambda own: not own.is_firm) or list(_mean_tempos(study))


def _mean_tempos(study: Study) -> Iterator[Finding]:
    """For a study with nothing to compare or fit."""
    for number, row in enumerate(records(study.groups)):
        if row["n_counted"]:
            spread = "" if row["sd_tempo"] is None else f", with a standard deviation of {row['sd_tempo']:.3f}"
            evidence = f"That is from {counted(row['n_counted'], 'embryo')}{spread}."
            yield Finding(f"The mean tempo of {row['group']} is {row['mean_tempo']:.3f}.", evidence, "groups", number)


def _named_rows(study: Study, table: Table) -> Iterator[tuple[int, str, Row]]:
    frame = study.rows(table)
    if "control" in frame:
        rows = records(frame := in_dose_order(frame))
        names = group_names(rows)
    else:
        rows = records(frame)
        varied = [name for name in ("species", "model_version") if name in frame and frame[name].nunique() > 1]
        hidden = dict.fromkeys({"study", "species", "model_version"} - set(varied))
        names = [series_label(row | hidden) for row in rows]
        if "endpoint" in frame and frame["temperature_c"].nunique() > 1:
            names = [f"{name} at {row['temperature_c'] or 0:g} °C" for name, row in zip(names, rows, strict=True)]
    return zip(frame.index, names, rows, strict=True)


def _comparison(name: str, row: Row) -> tuple[str, str] | None:
    if row["delta_tempo"] is None:
        return None
    name = name.removesuffix(f" vs {row['control']}")
    way = (
        f"{abs(row['delta_tempo']) / row['control_mean_tempo']:.0%} {'slower' if row['delta_tempo'] < 0 else 'faster'}"
    )
    evidence = f"Tempo differs by {row['delta_tempo']:+.3f}"
    if row["delta_low"] is not None:
        units = counted(row["n_units"], row["unit"])
        evidence += f" (95% interval {row['delta_low']:+.3f} to {row['delta_high']:+.3f}, from {units})"
    evidence += f", with {row['n_compared']:g} embryos against {row['control_n_compared']:g}."
    if row["p_value"] is None:
        return f"{name} ran {way} than {row['control']}, but this design cannot show that it is the cause.", evidence
    evidence += f" Adjusted p = {row['p_adjusted']:.2g}."
    if row["delay_p_adjusted"] is not None and row["delay_p_adjusted"] <= ALPHA:
        side = "behind" if row["delta_delay_h"] > 0 else "ahead"
        evidence += f" It began {abs(row['delta_delay_h']):.1f} h {side} (adjusted p = {row['delay_p_adjusted']:.2g})."
    if row["significant"]:
        return f"{name} developed {way} than {row['control']}.", evidence
    return f"{name} shows no clear difference in tempo from {row['control']}.", evidence


def _arrhenius(name: str, row: Row) -> tuple[str, str] | None:
    if row["ea_kj_mol"] is None:
        return None
    return (
        f"The activation energy (Ea){f' of {name}' if name else ''} is {row['ea_kj_mol']:.1f} kJ/mol.",
        f"Its 95% interval is {row['ea_low']:.1f} to {row['ea_high']:.1f}, from {row['n_temperatures']:g} temperatures "
        f"between {row['min_temperature_c']:g} and {row['max_temperature_c']:g} °C. At that rate, 10 °C more would "
        f"make development {row['q10']:.2f} times as fast (Q10). {describe_range_sensitivity(row)}".strip(),
    )


def _dose(name: str, row: Row) -> tuple[str, str] | None:
    if row["ec50"] is None:
        return None
    dose = f"{row['ec50']:.3g} {row['dose_unit'] or ''}".strip()
    return (
        f"{name or 'The compound'} {_ENDPOINTS[row['endpoint']]} at {dose}.",
        f"{midpoint(row)}, with its 95% interval, from {row['n_doses']} doses.",
    )


def _phenotype(name: str, row: Row) -> tuple[str, str] | None:
    if not row["abnormal"]:
        return None
    return (
        f"{name.removesuffix(' vs ' + row['control'])} looks unlike {row['control']} even at the same stage.",
        f"That is a change of form, beyond any of pace. Adjusted p = {row['p_adjusted']:.2g}.",
    )


_SAYINGS: dict[Table, Callable[[str, Row], tuple[str, str] | None]] = {
    t.ARRHENIUS_FITS: _arrhenius,
    t.COMPARISONS: _comparison,
    t.DOSE_RESPONSE: _dose,
    t.PHENOTYPE_CALLS: _phenotype,
}
_ABOUT = {
    t.ARRHENIUS_FITS: "Arrhenius fit",
    t.COMPARISONS: "Comparison",
    t.DOSE_RESPONSE: "Dose-response",
    t.PHENOTYPE_CALLS: "Phenotype test",
}


def caveats(study: Study) -> list[Caveat]:
    """Those that read the same are given once, with all that they are about."""
    about: dict[str, dict[str, None]] = defaultdict(dict)
    for subject, text in _caveats(study):
        about[text][subject] = None
    return [Caveat(list(subjects), text) for text, subjects in about.items()]


def describe_outdated_model(model: Row) -> str:
    """Takes a row of `models` whose `reference_changed` is true."""
    successor = model["superseded_by"]
    remedy = f"`devtempo promote {successor:.0f}` uses the current one." if successor else "No newer model exists."
    return (
        f"The reference was changed after model {model['version']} was trained, so these stages and tempos are "
        f"relative to the earlier reference. {remedy}"
    )


def _list_failures(study: Study) -> Iterator[tuple[str, str]]:
    """Yield the failed checks, and the problems other than each run's first, which its status gives."""
    shown_reasons = set(study.rows(t.EXPERIMENTS)["detail"])
    for problem in records(study.problems):
        if problem["reason"] not in shown_reasons:
            yield problem["experiment"] or problem["step"], problem["reason"]
    for check in records(study.rows(t.FAILED_CHECKS)):
        # Another study's fit says nothing about this one.
        if check["experiment"] or check["step"] == t.MODELS.name:
            yield check["experiment"] or "Models", f"A check failed. {check['detail']} Expected: {check['expectation']}"


def _caveats(study: Study) -> Iterator[tuple[str, str]]:
    for step in study.behind.get(WHOLE_HOME, ()):
        yield step, "These results are out of date, and are not shown. `devtempo run` brings them up to date."
    for model in study.models:
        if model["reference_changed"]:
            yield f"Model {model['version']}", describe_outdated_model(model)
    yield from _list_failures(study)
    for run in records(study.rows(t.EXPERIMENTS).query("status != 'done'")):
        yield run["experiment"], f"This run is {run['status']}. {run['detail'] or ''}".strip()
    embryos = study.embryos
    # A screen at one temperature was never meant to give an activation energy.
    has_temperatures = embryos["temperature_c"].max() - embryos["temperature_c"].min() > 1
    for table, title in _ABOUT.items():
        if table is not t.ARRHENIUS_FITS or has_temperatures:
            for _, name, row in _named_rows(study, table):
                subject = ", ".join(filter(None, [name, row.get("endpoint")]))
                for text in filter(None, (row["withheld_reason"], row["note"])):
                    yield f"{title} of {subject}" if subject else title, text
    for embryo in records(embryos[embryos["withheld_reason"].notna() & ~embryos["excluded"]]):
        yield embryo["embryo_id"], f"No tempo. {embryo['withheld_reason']}"
    if n_excluded := embryos["excluded"].sum():
        reasons = study.exclusions.query("n_embryos > 0 and action == 'exclude'")
        whole = reasons[reasons["from_elapsed_h"].isna() & reasons["to_elapsed_h"].isna()]
        yield (
            f"{counted(n_excluded, 'embryo')} of {len(embryos)}",
            f"Excluded by a person: {listed(whole['reason'].unique().tolist())}.",
        )
    if n_seen := (embryos["in_sample"].eq(True) & embryos["counted"]).sum():
        yield counted(n_seen, "embryo"), "The model learned from these, which draws their tempos toward 1."
    if len(study.models) > 1:
        yield (
            f"Models {listed([str(own['version']) for own in study.models])}",
            "Each has its own reference, so tempos cannot be compared between them.",
        )
