"""The steps that fit whole studies, and each study as reports and exports read it."""

from collections.abc import Mapping, Sequence

from devtempo_assets.assets.arrhenius_fits import arrhenius_fits
from devtempo_assets.assets.comparisons import comparisons
from devtempo_assets.assets.dose_response import dose_response
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.phenotype_calls import phenotype_calls
from devtempo_assets.assets.step import Scope
from devtempo_assets.assets.studies import RESULTS, has_tempos, members_by_study
from devtempo_assets.reports.study import Study
from devtempo_assets.reports.wording import listed
from devtempo_assets.storage.ledger import WHOLE_HOME, Ledger
from devtempo_models.errors import InputError

FITS = (arrhenius_fits, comparisons, dose_response, phenotype_calls)


def open_studies(ledger: Ledger) -> dict[str, Study]:
    scope = Scope(ledger, WHOLE_HOME)
    due = {step.name: {task.key: step.fingerprint(task) for task in step.plans[0](scope)} for step in FITS}
    made = {step.name: {part.key: part.inputs for part in scope.output(step).parts} for step in FITS}
    staging = [step.name for step in RESULTS if step is not embryos]
    studies = {}
    for name, members in members_by_study(scope).items():
        behind = {member.partition: staging for member in members if not has_tempos(member)}
        behind[WHOLE_HOME] = [step for step in due if due[step].get(name) != made[step].get(name)]
        studies[name] = Study(ledger, name, [member.partition for member in members], behind)
    return studies


def chosen_studies(studies: Mapping[str, Study], typed: Sequence[str]) -> list[Study]:
    """With none typed, all."""
    if not studies:
        raise InputError("this home has no study yet. Start with `devtempo run FOLDER`.")
    by_name = {**{name.casefold(): own for name, own in studies.items()}, **studies}
    chosen = [by_name.get(name) or by_name.get(name.strip().casefold()) for name in typed]
    if None in chosen:
        raise InputError(f"there is no study {typed[chosen.index(None)]!r}. This home has {listed(list(studies), 12)}.")
    return [own for own in chosen if own] or list(studies.values())
