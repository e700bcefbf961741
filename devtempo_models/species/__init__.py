"""Stage names. A species is one TOML file in this folder."""

import tomllib
import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from devtempo_models.arrays import FloatArray

# Stage tables and incubators are both good to about a degree.
_STANDARD_WITHIN_C = 1.0
# A reference that barely reaches into a period cannot time it.
_LEAST_PERIOD_SHARE, _LEAST_PERIOD_H = 0.2, 2.5


@dataclass(frozen=True)
class _Species:
    names: list[str]
    standard_temperature_c: float
    rates: list[list[float]]
    period_onset_h: dict[str, float]
    onset_h: dict[str, float]


@cache
def _known() -> dict[str, _Species]:
    files = Path(__file__).parent.glob("*.toml")
    tables = [_Species(**tomllib.loads(file.read_text(encoding="utf-8"))) for file in files]
    return {name: species for species in tables for name in species.names}


def species_name(typed: str) -> str:
    """One spelling for each species, so that `Danio rerio` shares a model with `zebrafish`."""
    name = " ".join(unicodedata.normalize("NFKC", typed).replace("_", " ").lower().split()).rstrip(".")
    return _known()[name].names[0] if name in _known() else name


def stage_names(species: str, stage_hpf: FloatArray, *, reference_temperature_c: float | None) -> list[str | None]:
    """The latest stage begun by each age; None where the species, age or temperature has no name."""
    onsets_hpf = _onsets_hpf(species, "onset_h", reference_temperature_c)
    names = [None, *onsets_hpf]
    begun = np.searchsorted(list(onsets_hpf.values()), stage_hpf, side="right")
    return [names[index] for index in np.where(np.isfinite(stage_hpf), begun, 0)]


def periods_hpf(
    species: str, ages_hpf: tuple[float, float], *, reference_temperature_c: float | None
) -> dict[str, tuple[float, float]]:
    """Each period's first and last age, as far as it lies within `ages_hpf`. With no names, their four quarters."""
    first, last = ages_hpf
    quarters = pairwise(np.linspace(first, last, 5).tolist())
    onsets_hpf = _onsets_hpf(species, "period_onset_h", reference_temperature_c) or {
        f"{start:.1f} to {end:.1f} hpf": start for start, end in quarters
    }
    spans = pairwise(np.clip([*onsets_hpf.values(), np.inf], first, last).tolist())
    least_h = min(_LEAST_PERIOD_SHARE * (last - first), _LEAST_PERIOD_H)
    return {name: span for name, span in zip(onsets_hpf, spans, strict=True) if span[1] - span[0] >= least_h}


def landmarks_hpf(
    species: str, ages_hpf: tuple[float, float], *, reference_temperature_c: float | None
) -> dict[str, float]:
    """The named stages that begin within `ages_hpf`. With no names, ages that divide them into eighths."""
    first, last = ages_hpf
    onsets_hpf = _onsets_hpf(species, "onset_h", reference_temperature_c) or {
        f"{age:g} hpf": age for age in np.linspace(first, last, 9)[1:-1].round(1).tolist()
    }
    return {name: age for name, age in onsets_hpf.items() if first < age < last}


def get_last_onset_hpf(species: str, *, reference_temperature_c: float | None) -> float | None:
    """Return the onset of the last named stage, or None if `species` has no stage names at that temperature."""
    return max(_onsets_hpf(species, "onset_h", reference_temperature_c).values(), default=None)


def _onsets_hpf(species: str, which: str, reference_temperature_c: float | None) -> dict[str, float]:
    """Stages count hours at the reference's temperature, and stage tables at their own."""
    table = _known().get(species)
    if table is None:
        return {}
    rate = 1.0
    if (
        reference_temperature_c is not None
        and abs(reference_temperature_c - table.standard_temperature_c) > _STANDARD_WITHIN_C
    ):
        temperatures_c, rates = np.transpose(table.rates)
        rate = float(np.interp(reference_temperature_c, temperatures_c, rates, left=np.nan, right=np.nan))
    return {} if np.isnan(rate) else {name: hours / rate for name, hours in getattr(table, which).items()}
