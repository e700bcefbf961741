"""Where a training keeps its unfinished work, and whom it tells."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from devtempo_models.arrays import FloatArray

Advance = Callable[[int], None]
# Takes a label and a total, and gives a function that advances the bar.
Progress = Callable[[str, int], AbstractContextManager[Advance]]


@contextmanager
def no_progress(label: str, total: int) -> Iterator[Advance]:
    yield lambda amount: None


@dataclass(frozen=True)
class Workshop:
    # It belongs to one recipe and one set of data. A training that finds its own files there goes on from them.
    folder: Path
    # Takes a curve's name, a value and its epoch.
    log: Callable[[str, float, int], None] = lambda name, value, epoch: None
    progress: Progress = no_progress

    def kept(self, name: str, compute: Callable[[], FloatArray]) -> FloatArray:
        path = self.folder / f"{name}.npy"
        if not path.exists():
            with self.writing(path) as scratch:
                np.save(scratch, compute())
        return np.asarray(np.load(path))

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Gives a place to write to, so that a kill leaves no half file at `path`."""
        yield (scratch := path.with_stem("unfinished"))
        scratch.replace(path)
