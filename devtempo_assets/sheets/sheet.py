"""The experiment sheet: experiment.yaml, overridden by `--set`."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, model_validator

from devtempo_assets.sheets.keys import compose, explain, given, keyed, pairs_of
from devtempo_assets.sheets.values import CELSIUS, UNDATED, parse_moment, parse_number
from devtempo_models.errors import InputError
from devtempo_models.species import species_name

SHEET_NAME = "experiment.yaml"
# Keys that cannot differ by well.
WHOLE_RUN_KEYS = ("format", "file_pattern", "epoch_embeddings", "modality")
SHEET_FILE = re.compile(r"experiment\.ya?ml(\.txt)?", re.IGNORECASE)


def number(*units: str) -> BeforeValidator:
    return BeforeValidator(partial(parse_number, units=units))


def _parse_range(typed: str) -> tuple[float, float]:
    ends = re.split(r"\s*(?:\.\.|to|;|,\s|\s|(?<=\d)\s*[-\N{EN DASH}])\s*", re.sub(r"°?[cC]$", "", typed).strip("[] "))
    ends = [end for end in ends if end not in ("", "-", "to")]
    if len(ends) == 1 and ends[0].count(",") == 1 and not re.search(r",\d$", ends[0]):
        ends = ends[0].split(",")
    if len(ends) != 2 or not parse_number(ends[0]) < parse_number(ends[1]):
        raise ValueError(f"{typed!r} is not a range; write it like 23.5 to 31.5")
    return parse_number(ends[0]), parse_number(ends[1])


def _parse_voxel(typed: str) -> list[float]:
    text = re.sub(r"\s*([uµμ]m|microns?)\b", "", typed.lower()).strip("[]() ")
    sizes = re.split(r"\s*[x\N{MULTIPLICATION SIGN};/*]\s*|,?\s+", text)
    if len(sizes) == 1 and (text.count(",") == 2 or "." in text):
        sizes = text.split(",")
    if len(sizes) not in (1, 3) or not all(1e-6 <= parse_number(size) <= 1e6 for size in sizes):
        raise ValueError(f"{typed!r} is not three sizes above 0; write x, y and z like 0.22, 0.22, 1")
    return [parse_number(size) for size in sizes] * (3 // len(sizes))


def _parse_channel(typed: str) -> int | str:
    number = re.fullmatch(r"(?:c[ho]?)? ?(\d{1,4})(?:\.0)?", typed, re.IGNORECASE)
    if number and int(number[1]) < 1:
        raise ValueError("channels count from 1")
    return int(number[1]) if number else typed


def _check_format(typed: str) -> str:
    # The readers take longer to import than `status` takes to run.
    from devtempo_models.formats.folder import FORMATS

    if (name := re.sub(r"[\s-]+", "_", typed.lower())) not in FORMATS:
        raise ValueError(f"{typed!r} is not one of {', '.join(FORMATS)}")
    return name


def _check_pattern(typed: str) -> str:
    from devtempo_models.formats.pattern import compile_pattern

    compile_pattern(typed)
    return typed


# Names that group experiments ignore letter case, so that `Cold` and `cold` are one study.
GroupName = Annotated[str, BeforeValidator(str.lower)]
Moment = Annotated[datetime, BeforeValidator(parse_moment)]


class Sheet(BaseModel, frozen=True):
    """Every key. Values arrive as text, so that `007` or `no` is never taken for something else."""

    species: Annotated[str, BeforeValidator(species_name)] = "zebrafish"
    reference: bool = False
    reference_set: GroupName = "default"
    study: GroupName = "default"
    start_age_hpf: Annotated[float, Field(ge=0, le=10_000), number("hours", "h", "hpf")] | None = None
    fertilised_at: Moment | None = None
    first_frame_at: Moment | None = None
    frame_interval_min: Annotated[float, Field(gt=0, le=10_000), number("minutes", "min", "mins")] | None = None
    temperature_c: Annotated[float, Field(ge=-5, le=50), number(*CELSIUS)] | None = None
    cropped: bool = False
    channel: Annotated[int | str, BeforeValidator(_parse_channel)] | None = None
    z_slice: Annotated[int, Field(ge=1, le=10_000)] | None = None
    time_axis: Annotated[Literal["z", "c"], BeforeValidator(str.lower)] | None = None
    frame_step: Annotated[int, Field(ge=1, le=10**9)] | None = None
    max_frames: Annotated[int, Field(ge=2, le=10**9)] | None = None
    ignore_timestamps: bool = False
    format: Annotated[str, AfterValidator(_check_format)] | None = None
    file_pattern: Annotated[str, Field(max_length=300), AfterValidator(_check_pattern)] | None = None
    detector: GroupName | None = None
    boxes: str | None = None
    epoch_embeddings: Annotated[Literal["frozen", "model"], BeforeValidator(str.lower)] = "frozen"
    modality: Annotated[Literal["images", "points"], BeforeValidator(str.lower)] = "images"
    voxel_size_um: Annotated[tuple[float, float, float], BeforeValidator(_parse_voxel)] | None = None
    condition: str | None = None
    control: bool = False
    clutch: str | None = None
    genotype: str | None = None
    compound: str | None = None
    dose: Annotated[float, Field(ge=0), number()] | None = None
    dose_unit: str | None = None
    arrhenius_range_c: Annotated[tuple[float, float], BeforeValidator(_parse_range)] | None = None
    notes: str | None = None

    @property
    def age_at_first_frame_hpf(self) -> float | None:
        if self.start_age_hpf is not None or self.fertilised_at is None or self.first_frame_at is None:
            return self.start_age_hpf
        return (self.first_frame_at - self.fertilised_at).total_seconds() / 3600

    @model_validator(mode="after")
    def _age_is_settled(self) -> Self:
        fertilised, started = self.fertilised_at, self.first_frame_at
        if fertilised and not started and self.start_age_hpf is None:
            raise ValueError("`fertilised_at` needs `first_frame_at` too. Add it, or give `start_age_hpf`")
        if fertilised and started:
            if len({(moment.year == UNDATED.year, moment.tzinfo is None) for moment in (fertilised, started)}) > 1:
                raise ValueError("write `fertilised_at` and `first_frame_at` alike, such as 2026-03-14 09:30")
            age_h = (started - fertilised).total_seconds() / 3600
            if age_h < 0:
                raise ValueError("`first_frame_at` is before `fertilised_at`. Give both with their dates")
            if self.start_age_hpf is not None and abs(age_h - self.start_age_hpf) > 0.1:
                raise ValueError(
                    f"`fertilised_at` gives a start age of {age_h:.2f} h, unlike `start_age_hpf`. Keep one"
                )
        if self.detector and self.boxes:
            raise ValueError("`detector` and `boxes` both say where the embryos are. Keep one")
        if self.modality == "points" and (self.format or "points") != "points":
            raise ValueError("`format` names a kind of image, but `modality` is points. Remove one")
        if self.modality == "points" and (self.file_pattern or self.detector or self.boxes):
            raise ValueError("`file_pattern`, `detector` and `boxes` are for images. Remove them")
        if self.modality == "images" and self.format == "points":
            raise ValueError("`format` is points. Set `modality: points` too")
        if self.reference and self.age_at_first_frame_hpf is None:
            raise ValueError("a reference needs its age at the first frame. Set `start_age_hpf`")
        return self


def read_typed(path: Path) -> dict[str, str]:
    return keyed(pairs_of(compose(path), path), Sheet, path)


def make_sheet(*layers: Mapping[str, str], source: Path | str, where: str = "") -> Sheet:
    """Later layers override earlier ones."""
    values: dict[str, str] = {}
    for layer in map(given, layers):
        # A start age replaces an earlier one, whichever way each is put.
        if layer.keys() & {"start_age_hpf", "fertilised_at"}:
            values = {key: value for key, value in values.items() if key not in ("start_age_hpf", "fertilised_at")}
        values |= layer
    try:
        return Sheet.model_validate(values)
    except ValidationError as error:
        raise explain(error, source, where) from None


def check_partial(pairs: Iterable[tuple[str, str]], source: Path | str) -> dict[str, str]:
    """Check some of a sheet's values, which others will join."""
    values = keyed(pairs, Sheet, source)
    try:
        Sheet.model_validate(given(values))
    except ValidationError as error:
        # A rule that spans keys has no location, and the folder's sheet may yet satisfy it.
        if error.errors()[0]["loc"]:
            raise explain(error, source) from None
    return values


def parse_overrides(assignments: Iterable[str]) -> dict[str, str]:
    """Check `--set` values before they are remembered. An empty value forgets an earlier one."""
    pairs = []
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment!r} has no value. Write it as KEY=VALUE.", "--set")
        pairs.append((key, value))
    return check_partial(pairs, "--set")
