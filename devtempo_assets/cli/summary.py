"""What was found, what was set aside, and what to type next."""

import shlex
from collections.abc import Mapping
from typing import Any

from devtempo_assets.cli.output import print_rows, print_section, say
from devtempo_assets.reports.wording import (
    describe_comparison,
    describe_dose_response,
    describe_fit,
    describe_phenotype,
)
from devtempo_assets.settings import Home, find_home
from devtempo_assets.storage.query import query, query_rows, reading

_EXPERIMENTS = """
    SELECT experiment, status, temperature_c AS "°C", fields, frames, embryos, dead, abnormal, withheld, excluded,
        median_tempo
    FROM experiments
    LEFT JOIN (SELECT experiment, count(*) AS fields, sum(n_frames) AS frames FROM fields GROUP BY ALL)
        USING (experiment)
    LEFT JOIN (
        SELECT experiment, count(*) AS embryos, sum(abnormal::INT) AS abnormal, sum(excluded::INT) AS excluded,
            CASE WHEN any_value(modality) = 'points' THEN NULL ELSE count(death_elapsed_h) END AS dead
        FROM embryos GROUP BY ALL
    ) USING (experiment)
    LEFT JOIN (
        SELECT experiment, count(withheld_reason) AS withheld,
            printf('%.3f', median(tempo) FILTER (NOT excluded)) AS median_tempo
        FROM tempo_slopes JOIN embryos USING (experiment, embryo_id) GROUP BY ALL
    ) USING (experiment)
    ORDER BY experiment
"""
# A screen at one temperature has the same reason for every condition.
_FITS = """
    FROM arrhenius_fits
    QUALIFY ea_kj_mol IS NOT NULL OR 1 = row_number() OVER (
        PARTITION BY study, withheld_reason ORDER BY concat(genotype, compound, dose, condition)
    ) ORDER BY ea_kj_mol IS NULL, study, species, genotype, compound, dose, condition
"""
_COMPARISONS = "FROM comparisons WHERE control IS NOT NULL ORDER BY p_value, study, condition, dose"
_CURVES = "FROM dose_response ORDER BY ec50 IS NULL, study, compound, genotype, endpoint DESC"
_CALLS = "FROM phenotype_calls ORDER BY p_value, study, condition"
# Each query gives a subject, how many more share its message, and the message.
_NOTICES = {
    "Problems": "SELECT min(path), count(*) - 1, reason FROM problems GROUP BY reason ORDER BY 1",
    "Failed checks": """
        SELECT coalesce(min(experiment), step), count(*) - 1, min(detail) || ' Expected: ' || expectation
        FROM failed_checks GROUP BY step, expectation, detail ORDER BY 1, 3
    """,
    "Waiting": """
        SELECT min(experiment), count(*) - 1, detail FROM experiments WHERE status = 'waiting' GROUP BY 3 ORDER BY 1
    """,
    "Tempo withheld": """
        SELECT min(embryo_id), count(*) - 1, withheld_reason FROM tempo_slopes WHERE tempo IS NULL GROUP BY 3 ORDER BY 1
    """,
    "Not compared": """
        SELECT min(condition), count(*) - 1, withheld_reason FROM comparisons WHERE control IS NULL GROUP BY 3
    """,
    "Passed over": """
        SELECT experiment, 0, n_passed_over || ' other files or subfolders, which `devtempo inspect` lists'
        FROM experiments WHERE n_passed_over > 0 ORDER BY 1
    """,
    "Empty fields": """
        SELECT min(field), count(*) - 1, 'no embryo found, in ' || experiment
        FROM fields ANTI JOIN embryos USING (experiment, field)
        WHERE experiment IN (SELECT experiment FROM embryos) AND experiment NOT IN (
            SELECT experiment FROM problems WHERE step = 'segments'
        ) GROUP BY experiment ORDER BY 3
    """,
}


def print_summary(home: Home) -> None:
    # While one connection is open, the others share what it has loaded.
    with reading(home, "SELECT 1"):
        _print_tables(home)


def _print_tables(home: Home) -> None:
    print_rows(*query(home, _EXPERIMENTS))
    say()
    print_section("Models", _models(home))
    print_section("Detectors", [_detector(row) for row in query_rows(home, "FROM detectors ORDER BY version DESC")])
    print_section("Comparisons", [describe_comparison(row) for row in query_rows(home, _COMPARISONS)])
    print_section("Dose-response", [describe_dose_response(row) for row in query_rows(home, _CURVES)])
    print_section("Phenotypes", [describe_phenotype(call) for call in query_rows(home, _CALLS)])
    print_section("Arrhenius fits", [describe_fit(fit) for fit in query_rows(home, _FITS)])
    for title, sql in _NOTICES.items():
        notices = query(home, sql)[1]
        print_section(title, [f"{first}{f' and {more} more' if more else ''}: {text}" for first, more, text in notices])


def print_next_steps(home: Home) -> None:
    option = home_option(home)
    say("Next:")
    if query(home, "FROM tempo_slopes LIMIT 1")[1]:
        say(f"  devtempo report{option}    # the results, and every embryo to look at, in a browser")
        say(f"  devtempo export{option}    # tables, figures and a methods paragraph")
    else:
        say(f"  devtempo run{option}    # once the above is mended")
    for (version,) in query(home, "SELECT superseded_by FROM models WHERE is_champion AND superseded_by > 0")[1]:
        say(f"  devtempo promote {version}{option}    # to stage with the model of the changed reference")
    say(f"  devtempo up{option}    # checks and history")


def troubled_experiments(home: Home) -> set[str | None]:
    """None stands for a problem of the whole home."""
    sql = "SELECT experiment FROM experiments WHERE status != 'done' UNION SELECT experiment FROM problems"
    return {experiment for (experiment,) in query(home, sql)[1]}


def _models(home: Home) -> list[str]:
    lines = []
    for model in query_rows(home, "FROM models ORDER BY version DESC"):
        error = "unknown" if model["holdout_mae_h"] is None else f"{model['holdout_mae_h']:.2f} h"
        line = (
            f"version {model['version']}{' (champion)' if model['is_champion'] else ''}: {model['method']}, "
            f"{model['species']}{' nuclei' if model['modality'] == 'points' else ''}, "
            f"reference set {model['reference_set']}, {model['n_embryos']} embryos, "
            f"{model['first_age_hpf']:.1f} to {model['last_age_hpf']:.1f} hpf, held-out error {error}."
        )
        if model["n_left_out"]:
            line += f" {model['n_left_out']} more were left out as abnormal."
        if model["is_champion"] and model["reference_changed"]:
            line += " The reference has changed since it was trained."
        if not model["is_champion"] and model["reference_fingerprint"] and not model["reference_changed"]:
            line += f" To stage with it: devtempo promote {model['version']}{home_option(home)}"
        lines.append(line)
    return lines


def _detector(row: Mapping[str, Any]) -> str:
    score = "none held out" if row["ap50"] is None else f"AP50 {row['ap50']:.2f} on {row['n_held_out']} others"
    champion = " (champion)" if row["is_champion"] else ""
    return f"version {row['version']}{champion}: {row['name']}, learned from {row['n_images']} images, {score}."


def home_option(home: Home) -> str:
    return "" if home == find_home() else f" --home {shlex.quote(str(home.root))}"
