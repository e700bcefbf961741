"""What the `etf` commands do and print. Remarks go to stderr, so that csv and json can be piped."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path

from devtempo_assets import etf_lifecycle, lifecycle
from devtempo_assets.assets.reference import Reference
from devtempo_assets.cli.models import promote_versions
from devtempo_assets.cli.output import print_records, progress_bar, say
from devtempo_assets.cli.run import bring_up_to_date
from devtempo_assets.reports.drawing import file_name, png
from devtempo_assets.reports.saliency import saliency_figure
from devtempo_assets.settings import Home
from devtempo_assets.storage.query import query_rows
from devtempo_models.errors import InputError, TooLittleDataError

_ERRORS = "Each clip's own prediction, on the same held-out embryos. `mean_age_mae_h` is that of guessing the mean age."


def _one_reference(home: Home, species: str | None, reference_set: str | None) -> Reference:
    bring_up_to_date(home)
    reference, *others = chosen = lifecycle.chosen_references(home, species, reference_set, "images")
    if others:
        known = "; ".join(f"{own.species} in reference set {own.reference_set}" for own in chosen)
        raise InputError(f"choose one reference, with --reference-set or --species. This home has: {known}.")
    return reference


def _finish(reference: Reference, versions: Sequence[int], output: str, *, promote: bool) -> int:
    """Show the errors of these versions, of which the last is new."""
    home = reference.home
    try:
        rows = etf_lifecycle.errors_of(reference, [etf_lifecycle.load_version(home, own) for own in versions])
    except TooLittleDataError as error:
        say(f"Its error is unknown: {error}", error=True)
    else:
        say(f"Made version {versions[-1]}. {_ERRORS}", error=True)
        print_records(rows, output)
    with redirect_stdout(sys.stderr):
        return promote_versions(home, versions[-1:] if promote else [])


def import_checkpoint(
    home: Home,
    species: str | None,
    reference_set: str | None,
    path: Path,
    interval_min: float,
    ages_hpf: tuple[float, float],
    *,
    promote: bool,
) -> int:
    method, origin = etf_lifecycle.checkpoint_method(path, interval_min, ages_hpf)
    reference = _one_reference(home, species, reference_set)
    version = lifecycle.train_model(reference, method, progress_bar, origin)
    return _finish(reference, [version], "table", promote=promote)


def fine_tune(
    home: Home,
    species: str | None,
    reference_set: str | None,
    parent: int,
    changes: Mapping[str, str],
    output: str,
    *,
    promote: bool,
) -> int:
    method, origin = etf_lifecycle.fine_tuning_method(home, etf_lifecycle.load_version(home, parent), changes)
    reference = _one_reference(home, species, reference_set)
    version = lifecycle.train_model(reference, method, progress_bar, origin)
    return _finish(reference, [parent, version], output, promote=promote)


def ladder(
    home: Home,
    species: str | None,
    reference_set: str | None,
    parts: Sequence[str],
    preset: str,
    changes: Mapping[str, str],
    output: str,
) -> None:
    methods = etf_lifecycle.rungs(parts, preset, changes)
    reference = _one_reference(home, species, reference_set)
    say(f"Training {len(methods)} models. If it is stopped, the same command goes on.", error=True)
    rows = etf_lifecycle.climb(reference, methods, progress_bar)
    bring_up_to_date(home)
    say(_ERRORS, error=True)
    print_records(rows, output)


def clip_length(home: Home, version: int, lengths: Sequence[int], output: str) -> None:
    rows = etf_lifecycle.by_clip_length(home, etf_lifecycle.load_version(home, version), lengths)
    say(_ERRORS, error=True)
    print_records(rows, output)


def saliency(home: Home, version: int, embryo_id: str, out: Path, output: str) -> None:
    places = {row["embryo_id"]: row for row in query_rows(home, "SELECT experiment, field, embryo_id FROM embryos")}
    if embryo_id not in places:
        raise InputError(f'there is no embryo {embryo_id!r}. List them with: devtempo sql "FROM embryos"')
    clips = list(etf_lifecycle.explain(home, etf_lifecycle.load_version(home, version), **places[embryo_id]))
    out.mkdir(parents=True, exist_ok=True)
    path = out / file_name(f"saliency-{embryo_id}-model-{version}", "png")
    path.write_bytes(png(saliency_figure(f"SmoothGrad of {embryo_id}, model {version}", [own[1:] for own in clips])))
    rows = [
        {"clip": number, "stage_hpf": found.stage_hpf, "frame": frame, "elapsed_h": time_h, "importance": importance}
        for number, (frames, elapsed_h, found) in enumerate(clips, start=1)
        for frame, time_h, importance in zip(frames, elapsed_h.tolist(), found.importance.tolist(), strict=True)
    ]
    print_records(rows, output)
    say(f"Wrote {path}.", error=True)
