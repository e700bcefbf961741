"""`exclude`: record decisions, and show what they changed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from devtempo_assets import curation
from devtempo_assets.cli.output import print_rows, print_section, say
from devtempo_assets.cli.run import update_and_report
from devtempo_assets.cli.summary import home_option
from devtempo_assets.reports.wording import describe_decision
from devtempo_assets.settings import Home
from devtempo_assets.sheets.decisions import Decision, hours, read_decisions
from devtempo_assets.storage.exclusions import Exclusion
from devtempo_assets.storage.query import query
from devtempo_models.errors import InputError

_DEATHS = "SELECT embryo_id, death_elapsed_h FROM embryos"
_LISTED = """
    SELECT exclusion_id AS id, experiment, target, action, from_elapsed_h AS from_h, to_elapsed_h AS to_h,
        count(embryo_id) AS embryos, decided_at[:10] AS decided, undone_at[:10] AS undone, reason
    FROM exclusions LEFT JOIN exclusion_embryos USING (experiment, exclusion_id) GROUP BY ALL ORDER BY 1
"""


def list_exclusions(home: Home, output: str) -> None:
    names, rows = query(home, _LISTED)
    if rows or output != "table":
        print_rows(names, rows, output)
    else:
        say("Nothing has been excluded. Mark embryos in `devtempo report`, or see `devtempo exclude --help`.")


def decisions_of(
    targets: Sequence[str],
    wells: Sequence[str],
    fields: Sequence[str],
    reason: str,
    action: str | None,
    times: tuple[str | None, str | None],
) -> list[Decision]:
    """A target is a file of decisions, an embryo's id, or an experiment."""
    decisions, reason = [], " ".join(reason.split())
    for target in targets or [""]:
        if Path(target).is_file() or target.lower().endswith((".csv", ".tsv", ".xlsx")):
            if wells or fields or action or any(times):
                raise InputError("a file takes only --reason. Put the rest in its columns.", target)
            decisions += read_decisions(Path(target), reason)
            continue
        from_h, to_h = map(hours, times)
        own = Decision(reason, (action or "exclude").strip().lower(), from_h=from_h, to_h=to_h)
        if "_" in target and not (wells or fields or Path(target).is_dir()):
            decisions.append(replace(own, embryo=target))
            continue
        own = replace(own, experiment=target)
        places = [replace(own, well=well) for well in wells] + [replace(own, field=field) for field in fields]
        decisions += places or [own]
    return decisions


def exclude(home: Home, decisions: Sequence[Decision]) -> int:
    made = curation.record(home, decisions)
    if n_known := len(decisions) - len(made):
        say(f"{n_known} of these stood already.")
    code = _follow(home, "Recorded", made)
    if 0 < len(made) <= 5:
        say(f"  devtempo exclude {' '.join(f'--undo {own.id}' for _, own in made)}{home_option(home)}    # to go back")
    return code


def undo(home: Home, ids: Sequence[int]) -> int:
    return _follow(home, "Undone", curation.undo(home, ids))


def _follow(home: Home, title: str, changed: Sequence[tuple[str, Exclusion]]) -> int:
    lines = [
        f"{own.id}: {experiment}, {own.target}: {describe_decision(own.action, own.from_h, own.to_h)} ({own.reason})"
        for experiment, own in changed
    ]
    print_section(title, lines, "`devtempo exclude` lists")
    before = dict(query(home, _DEATHS)[1])

    def show_changed_deaths() -> None:
        after = dict(query(home, _DEATHS)[1])
        moved = [f"{i}: {_life(before[i])}, now {_life(own)}" for i, own in after.items() if before.get(i, own) != own]
        print_section("Deaths that changed (excluded frames show none; `--as dead --from HOURS` sets one)", moved)

    return update_and_report(home, [experiment for experiment, _ in changed], also=show_changed_deaths)


def _life(death_h: float | None) -> str:
    return "alive" if death_h is None else f"dead at {death_h:.2f} h"
