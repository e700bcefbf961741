"""The reference embryos of each species and reference set, and a model made from them."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from devtempo_assets.assets.cohorts import Cohort, group_of
from devtempo_assets.assets.duplicates import get_duplicates
from devtempo_assets.assets.embeddings import embeddings
from devtempo_assets.assets.embryos import embryos, may_teach
from devtempo_assets.assets.exclusions import curation_of
from devtempo_assets.assets.finders import FINDERS, found_by_field
from devtempo_assets.assets.frames import each_embryo, parts_of, usable
from devtempo_assets.assets.pictures import pictures_of
from devtempo_assets.assets.sheets import all_values, sheets
from devtempo_assets.assets.signatures import SIGNATURES
from devtempo_assets.assets.step import Scope
from devtempo_assets.settings import Home
from devtempo_assets.storage import registry
from devtempo_assets.storage.experiments import experiment_ids
from devtempo_assets.storage.home import digest
from devtempo_assets.storage.ledger import Entry, Ledger
from devtempo_assets.storage.training_runs import registered_name, training_run
from devtempo_models.errors import TooLittleDataError
from devtempo_models.learning.workshop import Progress
from devtempo_models.staging.interface import Budget, ReferenceEmbryo, StagingMethod
from devtempo_models.staging.training import train

MAX_REFERENCE_SPREAD_C = 1.0
MIN_LIVING_FRAMES = 6
_MIN_THINNED_FRAMES = 100


@dataclass(frozen=True)
class Reference:
    species: str
    reference_set: str
    modality: str
    # Each experiment that has a share in it, and its reference embryos.
    shares: list[tuple[Scope, Cohort]]
    # The embryos of `shares` that are copies of others, and are not learned from.
    duplicate_ids: frozenset[str] = frozenset()

    @property
    def home(self) -> Home:
        return self.shares[0][0].ledger.home

    @cached_property
    def fingerprint(self) -> str:
        data = [
            (
                m.partition,
                Entry(parts_of(m, embeddings, c["fields"])).version,
                c["clock"],
                c["lives"],
                c["temperature_c"],
            )
            for m, c in self.shares
        ]
        return digest(self.species, self.reference_set, data, *sorted(self.duplicate_ids))

    def temperature_c(self) -> float | None:
        known = [(member.partition, value) for member, cohort in self.shares for value in cohort["temperatures_c"]]
        if known and np.ptp([value for _, value in known]) > MAX_REFERENCE_SPREAD_C + 1e-9:
            runs = ", ".join(f"{experiment} at {value:g} °C" for experiment, value in known)
            raise TooLittleDataError(
                f"a reference needs one temperature, but has {runs}. Set `reference=false` on the others."
            )
        return float(np.mean([value for _, value in known])) if known else None

    def embryo_ids(self) -> list[str]:
        """Of those that live long enough to be of use, and that nobody has struck out."""
        ids = []
        for member, cohort in self.shares:
            rows = member.read(embryos, ["embryo_id", "field", "n_frames"])
            rows = rows[rows["field"].isin(cohort["fields"]) & (rows["n_frames"] >= MIN_LIVING_FRAMES)]
            curation = curation_of(member)
            ids += [i for i in rows["embryo_id"] if may_teach(curation.get(i, {})) and i not in self.duplicate_ids]
        return ids

    def embryos(self, budget: Budget, without: Collection[str] = ()) -> list[ReferenceEmbryo]:
        """They are held in memory, so beyond the budget they are sampled evenly, and their frames thinned."""
        ids = [embryo_id for embryo_id in self.embryo_ids() if embryo_id not in without]
        chosen = {ids[row] for row in np.linspace(0, len(ids) - 1, min(len(ids), budget.n_embryos)).round().astype(int)}
        most = max(budget.n_frames // max(len(chosen), 1), _MIN_THINNED_FRAMES)
        found = []
        for member, _ in self.shares:
            boxes, curation = found_by_field(member), curation_of(member)
            owners = member.read(embryos, ["embryo_id", "field"])
            for embryo_id, frames in each_embryo(
                member, embeddings, set(owners.loc[owners["embryo_id"].isin(chosen), "field"])
            ):
                if embryo_id in chosen and len(own := usable(frames)) >= MIN_LIVING_FRAMES:
                    own = own[:: -(-len(own) // most)]
                    pictures = pictures_of(member, boxes[own["field"].iloc[0]], embryo_id, own)
                    is_vouched_for = curation.get(embryo_id, {}).get("abnormal") is False
                    found.append(ReferenceEmbryo(pictures, own["age_hpf"].to_numpy(), member.partition, is_vouched_for))
        return found


def references(ledger: Ledger, *, include_unread: bool = False) -> list[Reference]:
    """Those that are wholly read: a champion stays until replaced by hand, so it is never made from half of one."""
    groups: dict[tuple[str, str, str], list[Scope]] = defaultdict(list)
    for experiment in experiment_ids(ledger.home):
        member = Scope(ledger, experiment)
        for group in {group_of(values) for values in all_values(member.output(sheets).facts) if values["reference"]}:
            groups[group].append(member)
    found = []
    for group, members in sorted(groups.items()):
        shares = [
            (m, c) for m in members for c in m.output(embryos).facts.get("references", ()) if group_of(c) == group
        ]
        copies = [_find_copies(member, cohort) for member, cohort in shares]
        # A run that only holds copies must leave the fingerprint, and so the models, as they were.
        kept = [(share, ids) for share, ids in zip(shares, copies, strict=True) if len(ids) < share[1]["n_embryos"]]
        if kept and (include_unread or all(map(_is_read, members))):
            duplicate_ids = frozenset(embryo_id for _, ids in kept for embryo_id in ids)
            found.append(Reference(*group, [share for share, _ in kept], duplicate_ids))
    return found


def _find_copies(member: Scope, cohort: Cohort) -> list[str]:
    copies = get_duplicates(member, "reference")
    return [embryo_id for embryo_id, row in copies.items() if row["field"] in cohort["fields"]]


def _is_read(member: Scope) -> bool:
    settled = member.ledger.settled(member.partition)
    return all(step.name in settled and member.output(step).complete for step in (*FINDERS, embeddings, embryos))


@dataclass(frozen=True)
class Origin:
    """Where a network's first weights came from."""

    # Values for `models`: parent_version, or imported_from. They are the MLflow run's parameters too.
    columns: Mapping[str, Any] = field(default_factory=dict)
    # The MLflow run that made them, and the embryos that they learned from.
    run_id: str | None = None
    seen: Collection[str] = ()


def make_model(
    reference: Reference,
    method: StagingMethod,
    progress: Progress,
    tags: Mapping[str, str],
    without: Collection[str] = (),
    origin: Origin | None = None,
) -> int:
    """Train and register it; return its version."""
    home, temperature_c = reference.home, reference.temperature_c()
    if not (found := reference.embryos(method.budget, without)):
        raise TooLittleDataError(
            f"no reference embryo has {MIN_LIVING_FRAMES} living frames. Add a longer reference recording."
        )
    about = {"species": reference.species, "reference_set": reference.reference_set, "embedder": method.embedder}
    about |= (origin := origin or Origin()).columns
    data = digest(reference.fingerprint, sorted(without))
    with training_run(home, method.name, method.recipe, about, data, progress, origin.run_id) as run:
        model, held_out = train(method, found, run.workshop, origin.seen)
        signatures = {
            i: s for member, _ in reference.shares for i, s in member.output(embryos).facts.get(SIGNATURES, {}).items()
        }
        model = replace(model, signatures={i: signatures[i] for i in model.fit_of if i in signatures})
        row = {
            **about,
            "modality": reference.modality,
            "method": method.name,
            "n_parameters": model.fits[0].n_parameters,
            "holdout_mae_h": held_out.metrics.get("holdout_mae_h"),
            "n_embryos": len(model.fit_of),
            "n_held_out": held_out.metrics["n_held_out"],
            "n_left_out": len(left_out := sorted({*without, *held_out.left_out})),
            "left_out": json.dumps(left_out),
            "first_age_hpf": float(model.anchors.age_hpf[0]),
            "last_age_hpf": float(model.anchors.age_hpf[-1]),
            "reference_temperature_c": temperature_c,
            "reference_fingerprint": reference.fingerprint,
        }
        by_run = {f"runs/{name}/{key}": n for name, own in held_out.by_run.items() for key, n in own.items()}
        tags = {**tags, **{registry.RUN_TAG + name: json.dumps(own) for name, own in held_out.by_run.items()}}
        name = registered_name(reference.modality, reference.species, reference.reference_set)
        return run.register(name, row, held_out.metrics | by_run, model.save, tags)
