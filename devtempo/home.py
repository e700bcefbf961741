"""A home, opened for reading."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from numpy.typing import ArrayLike

from devtempo_assets import settings
from devtempo_assets.array_staging import Staged, stage_array
from devtempo_assets.assets.fits import chosen_studies, open_studies
from devtempo_assets.reports.drawing import png
from devtempo_assets.reports.gallery import Draw, gallery
from devtempo_assets.reports.wording import listed
from devtempo_assets.storage.ledger import Ledger
from devtempo_assets.storage.opening import open_with_views
from devtempo_assets.storage.query import reading
from devtempo_models.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Home:
    """Each call sees the latest results. None changes them."""

    path: Path

    def sql(self, query: str, *parameters: object) -> pd.DataFrame:
        """Run one read-only query. Each `?` in it takes a parameter."""
        with reading(self._home, query, parameters) as cursor:
            return cursor.df()

    def studies(self) -> list[str]:
        return list(open_studies(Ledger(self._home)))

    def figures(self, study: str | None = None) -> list[str]:
        """The names that `plot` takes. `study` can be left out if there is only one."""
        return list(self._figures(study))

    # Quoted, since `inspect.signature` evaluates annotations and Matplotlib is imported late.
    def plot(self, name: str, study: str | None = None) -> "Figure":  # noqa: UP037
        """A figure of the study's report, to change or to save."""
        if name not in (figures := self._figures(study)):
            raise InputError(f"there is no figure {name!r}. This study has {listed(list(figures) or ['none'], 20)}.")
        figure = figures[name]()
        # A notebook shows it even if pyplot was never imported.
        figure._repr_png_ = partial(png, figure)  # type: ignore[attr-defined]
        return figure

    def stage(
        self,
        frames: ArrayLike | Sequence[ArrayLike],
        *,
        frame_interval_min: float | None = None,
        elapsed_h: ArrayLike | None = None,
        start_age_hpf: float | None = None,
        cropped: bool = False,
        model: int | None = None,
    ) -> Staged:
        """Find and stage the embryos of one field, exactly as `devtempo run` would.

        `frames` is indexed [time, y, x]. For a model of points it has an array of x, y and z in µm for each time.
        Give either the interval or each frame's time. `cropped` says that the frames are one embryo's crop.
        `model` is a version in `models`, and can be left out if there is only one champion.
        """
        return stage_array(self._home, frames, frame_interval_min, elapsed_h, start_age_hpf, cropped, model)

    @property
    def _home(self) -> settings.Home:
        return settings.Home(self.path)

    def _figures(self, study: str | None) -> dict[str, Draw]:
        first, *others = chosen_studies(open_studies(Ledger(self._home)), [study] if study else [])
        if others:
            raise InputError(f"name the study: this home has {listed(self.studies(), 12)}.")
        return {name: draw for own in gallery(first).values() for name, draw in own.items()}


def open_home(path: Path | str | None = None) -> Home:
    """By default $DEVTEMPO_HOME, or else ./devtempo-home."""
    settings.turn_off_telemetry()
    return Home(open_with_views(settings.find_home(Path(path) if path else None)).root)
