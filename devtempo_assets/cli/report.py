"""`report` and `export`."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from devtempo_assets.assets.fits import chosen_studies, open_studies
from devtempo_assets.assets.reports import reports, study_folder
from devtempo_assets.cli.output import print_section, progress_bar, say
from devtempo_assets.cli.run import bring_up_to_date
from devtempo_assets.reports.drawing import safe_name
from devtempo_assets.reports.export.bundle import write_bundle
from devtempo_assets.reports.export.crops import crop_bytes
from devtempo_assets.reports.findings import describe_outdated_model
from devtempo_assets.reports.pages.templates import PAGE, write_page
from devtempo_assets.settings import Home
from devtempo_assets.storage.delivery import delivering
from devtempo_assets.storage.home import lock
from devtempo_assets.storage.ledger import WHOLE_HOME, Ledger
from devtempo_models.errors import DevtempoError, InputError

_MAX_CROP_BYTES = 2e9


def write_reports(home: Home, typed: Sequence[str], out: Path | None) -> int:
    if out and out.resolve().is_relative_to(home.reports):
        raise InputError("the report is kept there already. Leave out --out.", out)
    # An edited sheet can rename a study.
    bring_up_to_date(home)
    names = [study.name for study in chosen_studies(open_studies(Ledger(home)), typed)]
    for name in names:
        study_folder(home, name).mkdir(parents=True, exist_ok=True)
    bring_up_to_date(home)
    if problems := Ledger(home).output(reports.name, WHOLE_HOME).problems:
        raise DevtempoError(problems[0].reason, problems[0].path)
    if out:
        with lock(home, "run"), delivering(out) as scratch:
            for name in names:
                shutil.copytree(study_folder(home, name), scratch / safe_name(name))
            write_page(scratch, "home.html", studies={name: safe_name(name) for name in names})
    root = out.resolve() if out else home.reports
    pages = [f"{name}: {(root / safe_name(name) / PAGE).as_uri()}" for name in names]
    print_section("Open in a browser", pages, f"{root / PAGE} lists")
    say("That copy stays as it is now." if out else "Later runs and exclusions keep it up to date.")
    return 0


def export_studies(home: Home, typed: Sequence[str], out: Path, crops: bool | None) -> int:
    bring_up_to_date(home)
    for study in chosen_studies(open_studies(Ledger(home)), typed):
        if study.embryos.empty:
            say(f"{study.name} has no embryos yet. `devtempo status` says why.", error=True)
            continue
        size = crop_bytes(study)
        with delivering(folder := out / safe_name(study.name)) as scratch:
            write_bundle(study, scratch, progress_bar, crops=size < _MAX_CROP_BYTES if crops is None else crops)
        say(f"Wrote {folder}: {', '.join(sorted(own.name for own in folder.glob('[!.]*')))}")
        for model in (model for model in study.models if model["reference_changed"]):
            say(describe_outdated_model(model))
        if crops is None and size >= _MAX_CROP_BYTES:
            say(f"Its crops would take {size / 1e9:.1f} GB. Add --crops to write them.")
    return 0
