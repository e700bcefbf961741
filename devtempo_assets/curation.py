"""Record and undo people's decisions. Each call is applied whole or not at all."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches
from functools import cache

import numpy as np
import pandas as pd

from devtempo_assets.assets.exclusions import PLACE, sighted
from devtempo_assets.assets.finders import found_by_field
from devtempo_assets.assets.step import Scope
from devtempo_assets.settings import Home
from devtempo_assets.sheets.decisions import Decision
from devtempo_assets.storage.exclusions import (
    Exclusion,
    detection_code,
    last_exclusion_id,
    load_exclusions,
    save_exclusions,
)
from devtempo_assets.storage.experiments import experiment_ids, named_experiment
from devtempo_assets.storage.home import lock
from devtempo_assets.storage.ledger import Ledger
from devtempo_models.analysis.frame_quality import within
from devtempo_models.errors import InputError
from devtempo_models.formats.wells import parse_well
from devtempo_models.segmentation.identity import CORNERS

_N_MARKS = 32
_OPPOSITES = ({"alive", "dead"}, {"normal", "abnormal"})


def record(home: Home, decisions: Sequence[Decision]) -> list[tuple[str, Exclusion]]:
    """Returns the new ones, with their experiments. One that already stands is not made twice."""
    ledger, known, now = Ledger(home), experiment_ids(home), _now()
    seen = cache(lambda experiment: sighted(Scope(ledger, experiment)))
    with lock(home, "run"):
        stored = cache(lambda experiment: load_exclusions(home, experiment))
        made, last_id = list[tuple[str, Exclusion]](), last_exclusion_id(home)
        for decision in decisions:
            try:
                experiment = _experiment(home, known, decision)
                own = _placed(Scope(ledger, experiment), seen(experiment), decision)
            except InputError as error:
                raise InputError(f"{error.reason} Nothing was changed.", decision.source) from None
            if not _stands(own, stored(experiment)):
                made.append((experiment, replace(own, id=last_id + len(made) + 1, decided_at=now)))
                stored(experiment).append(made[-1][1])
        for experiment in dict(made):
            save_exclusions(home, experiment, stored(experiment))
    return made


def undo(home: Home, ids: Sequence[int]) -> list[tuple[str, Exclusion]]:
    with lock(home, "run"):
        stored = {experiment: load_exclusions(home, experiment) for experiment in experiment_ids(home)}
        found = [
            (name, own) for name, all_own in stored.items() for own in all_own if own.id in ids and not own.undone_at
        ]
        if missing := set(ids) - {own.id for _, own in found}:
            raise InputError(f"no exclusion {min(missing)} stands. `devtempo exclude` lists them. Nothing was changed.")
        for experiment in dict(found):
            undone = [replace(own, undone_at=_now()) if own.id in ids else own for own in stored[experiment]]
            save_exclusions(home, experiment, undone)
    return found


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _stands(new: Exclusion, stored: Sequence[Exclusion]) -> bool:
    rivals = next((own for own in _OPPOSITES if new.action in own), None)
    alike = [own for own in stored if not own.undone_at and own.target == new.target and own.marks == new.marks]
    # Only the last of several calls holds.
    alike = [own for own in alike if own.action in rivals][-1:] if rivals else alike
    return any(replace(own, id=0, decided_at="") == new for own in alike)


def _experiment(home: Home, known: Sequence[str], decision: Decision) -> str:
    if decision.experiment:
        return named_experiment(home, decision.experiment)
    # No experiment's id has an underscore.
    if decision.embryo and (name := decision.embryo.partition("_")[0].lower()) in known:
        return name
    if len(known) == 1:
        return known[0]
    raise InputError(
        f"there is no embryo {decision.embryo!r}. The report shows their ids."
        if decision.embryo
        else "name the experiment too; `devtempo status` lists them."
    )


def _placed(scope: Scope, seen: pd.DataFrame, decision: Decision) -> Exclusion:
    """With no id or date yet."""
    if seen.empty:
        raise InputError(f"{scope.partition} has no embryos yet. Run it first.")
    name, code = re.findall(r"(.*?)(?:@([0-9a-f]{6}))?$", decision.embryo or "", re.DOTALL)[0]
    typed = {"well": decision.well and (parse_well(decision.well) or decision.well), "field": decision.field}
    chosen = dict[str, str]()
    for column, value in {**typed, "embryo_id": name}.items():
        if value:
            chosen[column] = _spelt(value, seen[column].dropna().unique().tolist(), column, scope.partition)
            seen = seen[seen[column] == chosen[column]]
    if code and code != detection_code(found_by_field(scope)[seen["field"].iloc[0]]):
        raise InputError(
            f"the field of {name} was detected anew since that report, so this id may be another embryo's now. "
            "Run `devtempo report`, and mark it again."
        )
    times_h = seen["elapsed_h"].to_numpy()
    if not within(times_h, [[decision.from_h, decision.to_h]]).any():
        raise InputError(
            f"no frame lies in that range. Its frames are at {times_h.min():.2f} to {times_h.max():.2f} h since the "
            "first, which is not their age."
        )
    track = seen[seen["embryo_id"] == seen["embryo_id"].iloc[int(times_h.argmax())]]
    rows = np.unique(np.linspace(0, len(track) - 1, _N_MARKS if name else 2).round().astype(int))
    marks = track.iloc[rows][[*PLACE, *(CORNERS if name and "x0" in track else [])]].to_dict("records")
    embryo_id, well, field = (chosen.get(column) for column in ("embryo_id", "well", "field"))
    return Exclusion(
        0, decision.action, decision.reason, "", marks, embryo_id, well, field, decision.from_h, decision.to_h
    )


def _spelt(typed: str, names: list[str], column: str, experiment: str) -> str:
    if len(alike := [name for name in names if name.casefold() == typed.casefold()]) == 1 or typed in names:
        return typed if typed in names else alike[0]
    close = get_close_matches(typed, names, n=3, cutoff=0.3) or names[:3]
    hint = f" It has {', '.join(close)}{' and others' if len(names) > len(close) else ''}." if close else ""
    wanted = f"embryo {typed!r}" if column == "embryo_id" else f"{column} {typed!r} with embryos"
    raise InputError(f"{experiment} has no {wanted}.{hint}")
