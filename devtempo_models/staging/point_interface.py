"""What the methods for point clouds provide beyond `interface.py`."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from devtempo_models.arrays import Cloud, FloatArray
from devtempo_models.learning.workshop import Workshop
from devtempo_models.staging.interface import Pictures, ReferenceEmbryo


class Aligner(Protocol):
    def aligned_hpf(self, pictures: Pictures, elapsed_h: FloatArray) -> FloatArray:
        """A stage within the reference for every frame, with nothing withheld."""
        ...


@runtime_checkable
class PointMethod(Protocol):
    def aligners(
        self, targets: Sequence[ReferenceEmbryo], others: Sequence[ReferenceEmbryo], workshop: Workshop
    ) -> Sequence[Aligner]:
        """One for each target, to its frames alone. Whatever else must be learned comes from the others."""
        ...


@runtime_checkable
class Reconstructs(Protocol):
    def reconstruction(self, cloud: Cloud) -> tuple[Cloud, Cloud]:
        """What the model is given, and what it makes of its code, in µm."""
        ...
