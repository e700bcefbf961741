"""`arrhenius`: the platform's fit on a lab's own rates or durations."""

from pathlib import Path

import numpy as np

from devtempo_assets.cli.output import print_rows, say
from devtempo_assets.reports.wording import describe_fit
from devtempo_assets.sheets.rate_columns import GROUP_COLUMNS, Columns
from devtempo_assets.sheets.rates import read_rates
from devtempo_assets.tables import ARRHENIUS_FITS
from devtempo_models.analysis.temperature_series import fit_rates, split_series
from devtempo_models.analysis.treatment_labels import unify_labels


def fit_table(path: Path, named: Columns, range_c: tuple[float, float] | None, output: str) -> int:
    read = read_rates(path, named)
    notes = [f"Rows that differ in {', '.join(read.pooled)} are pooled; --group splits them."] if read.pooled else []
    if output == "table":
        say(f"Read from {'; '.join(read.sources)}.\n")
    rates = read.rows.assign(control=False)
    rates["study"] = unify_labels(rates["study"].astype(object).fillna(path.stem))
    fits = []
    for group, rows in rates.groupby(unify_labels(rates["group"].rename("condition"))):
        for key, series in split_series(rows, GROUP_COLUMNS):
            fit, points = fit_rates(series, [range_c] if range_c else [], notes)
            if fit.get("ea_kj_mol", 0) < 0 and not range_c:
                reason = "These rates fall with temperature. If they are durations, use --duration; else set --range."
                fit = {"range_rule": fit["range_rule"], "withheld_reason": reason}
                points = points.assign(used=False, residual_ln=np.nan)
            elif fit.get("ea_kj_mol", 0) < 0:
                fit["note"] = f"These rates fall with temperature: are they durations? {fit['note'] or ''}".strip()
            key["condition"] = ", ".join(filter(None, [key["condition"], str(group)])) or None
            fits += ARRHENIUS_FITS.to_arrow([{**key, **fit}]).to_pylist()
            if output == "table":
                say(describe_fit(fits[-1]) + "\n")
                shown = points.sort_values("temperature_c").round({"residual_ln": 4})
                timed = ["median_duration", "n"] if shown["median_duration"].notna().any() else []
                shown = shown[["temperature_c", *timed, "rate", "used", "residual_ln"]]
                print_rows(list(shown.columns), shown.astype(object).where(shown.notna(), None).to_numpy().tolist())
                say()
    if output != "table":
        print_rows(ARRHENIUS_FITS.schema.names, [list(fit.values()) for fit in fits], output)
    return int(any(fit["withheld_reason"] for fit in fits))
