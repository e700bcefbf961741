"""Choose the unit that a permutation test relabels: the one to which the treatment was assigned."""

from dataclasses import dataclass
from math import comb, prod

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from devtempo_models.analysis.contrasts import MIN_GROUP
from devtempo_models.analysis.effects import ALPHA, Design, crossed
from devtempo_models.analysis.permutation import enumerate_labellings, relabellings
from devtempo_models.arrays import BoolArray, IntArray

# With no more labellings than this, chance alone gives the most extreme one 5% of the time.
_MIN_LABELLINGS = round(1 / ALPHA)
# A labelling and its mirror image score almost alike, so a clear effect has a p-value of 2 / labellings.
_MIRROR_FACTOR = 2


@dataclass(frozen=True)
class Layout:
    """The rows that take part in a test, with the stratum and the `unit` index (`block`) of each."""

    unit: str
    rows: IntArray
    is_treated: BoolArray
    stratum: IntArray
    block: IntArray
    # The unit is confounded with the strata, so no relabelling is valid.
    is_confounded: bool = False

    @property
    def can_be_significant(self) -> bool:
        return not self.is_confounded and self.count_labellings() > _MIN_LABELLINGS

    def count_labellings(self) -> int:
        units = pd.DataFrame({"treated": self.is_treated, "stratum": self.stratum}).groupby(self.block).first()
        return prod(comb(len(sides), int(sides.sum())) for _, sides in units.groupby("stratum")["treated"])

    def labellings(self, count: int) -> BoolArray:
        """Indexed [labelling, row]. The first is the observed one. With `count` or fewer in all, each comes once."""
        _, first, of_row = np.unique(self.block, return_index=True, return_inverse=True)
        if self.count_labellings() <= count:
            return enumerate_labellings(self.is_treated[first], self.stratum[first])[:, of_row]
        return relabellings(self.is_treated[first], self.stratum[first], count, np.random.default_rng(0))[:, of_row]


def choose_layout(embryos: pd.DataFrame, test_count: int = 1) -> Layout:
    """Relabel wells or embryos where the sides share a run and a clutch, and otherwise whole clutches or runs.

    Wells are the unit if they allow a p-value that survives the adjustment for `test_count` tests.
    """
    design = Design.of(embryos)
    cell = crossed(design.run, design.clutch)
    in_shared_cell, in_shared_run = design.on_both_sides(cell), design.on_both_sides(design.run)
    is_split_by_clutch = design.least_side(in_shared_cell) < min(MIN_GROUP, design.least_side(in_shared_run))
    if is_split_by_clutch:
        return _permute_clusters("clutch", design, crossed(design.clutch, design.is_treated), design.run)
    if in_shared_cell.any() or not design.least_side():
        rows = np.flatnonzero(in_shared_cell | (not design.least_side()))
        well = crossed(design.well, cell)[rows]
        by_well = Layout("well", rows, design.is_treated[rows], cell[rows], well)
        are_wells_assigned = len(np.unique(well)) < len(rows) and not design.on_both_sides(design.well)[rows].any()
        if are_wells_assigned and by_well.count_labellings() > _MIRROR_FACTOR * _MIN_LABELLINGS * test_count:
            return by_well
        return Layout("embryo", rows, design.is_treated[rows], cell[rows], rows)
    if design.on_both_sides(design.clutch).any():
        return _permute_clusters("run", design, design.run, design.clutch)
    cluster = _link_runs_by_clutch(design)
    unit = "run" if len(np.unique(cluster)) == len(np.unique(design.run)) else "clutch"
    return _permute_clusters(unit, design, cluster, np.zeros_like(cluster))


def _permute_clusters(unit: str, design: Design, cluster: IntArray, nuisance: IntArray) -> Layout:
    """Exchange each `cluster` only with those that span the same values of `nuisance`, such as the same runs."""
    stratum = pd.Series(nuisance).groupby(cluster).agg(frozenset).factorize()[0][crossed(cluster)]
    rows = np.flatnonzero(design.on_both_sides(stratum))
    stratified = Layout(unit, rows, design.is_treated[rows], stratum[rows], cluster[rows])
    if stratified.count_labellings() > _MIRROR_FACTOR * _MIN_LABELLINGS:
        return stratified
    # If all strata have one fraction of treated clusters, ignoring the strata only makes the test conservative.
    clusters = pd.DataFrame({"treated": design.is_treated, "stratum": stratum}).groupby(cluster).first()
    is_balanced = clusters.groupby("stratum")["treated"].mean().nunique() == 1
    if stratified.can_be_significant and not is_balanced:
        return stratified
    return Layout(unit, np.arange(len(cluster)), design.is_treated, np.zeros_like(cluster), cluster, not is_balanced)


def _link_runs_by_clutch(design: Design) -> IntArray:
    """Return a cluster index for each embryo. Runs that share a clutch are not independent, so they form one."""
    incidence = coo_array((np.ones(len(design.run)), (design.run, design.clutch)))
    return np.asarray(connected_components(incidence @ incidence.T, directed=False)[1][design.run], dtype=int)
