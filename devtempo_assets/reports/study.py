"""One study's tables as they stood at one moment, for its report, its export and notebooks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from devtempo_assets import tables as t
from devtempo_assets.reports.rows import Row, records
from devtempo_assets.reports.wording import group_names
from devtempo_assets.storage.ledger import WHOLE_HOME, Entry, Ledger, Part
from devtempo_assets.tables.declaration import Table
from devtempo_models.analysis.contrasts import groups, named
from devtempo_models.analysis.treatment_labels import unify_treatments

_OF_THE_HOME = (t.MODELS, t.MODEL_RUNS, t.DETECTORS, t.ALIGNMENTS, t.PROBLEMS, t.FAILED_CHECKS)


@dataclass(frozen=True)
class Study:
    ledger: Ledger
    name: str
    experiments: Sequence[str]
    # By partition, steps whose results were made from other inputs than today's. They are not shown.
    behind: Mapping[str, Collection[str]]

    @cached_property
    def entries(self) -> dict[str, dict[str, Entry]]:
        """By partition and step."""
        return {partition: self.ledger.entries(partition) for partition in (*self.experiments, WHOLE_HOME)}

    def parts(self, table: Table, experiment: str | None = None) -> list[Part]:
        return [
            part
            for partition in ([experiment] if experiment else self.entries)
            for step, entry in self.entries[partition].items()
            for part in entry.parts
            if table.name in part.files
            and step not in self.behind.get(partition, ())
            and (partition != WHOLE_HOME or table in _OF_THE_HOME or part.key == self.name)
        ]

    def rows(self, table: Table, experiment: str | None = None, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """A plate can hold several studies, and the others' rows are left out."""
        rows = self.ledger.read(table, self.parts(table, experiment), columns)
        if "embryo_id" in rows:
            rows = rows[rows["embryo_id"].isin(self._own["embryo_id"])]
        elif "batch" in rows:
            rows = rows.merge(self._own[["experiment", "field"]].drop_duplicates().rename(columns={"field": "batch"}))
        return rows.reset_index(drop=True)

    @cached_property
    def _own(self) -> pd.DataFrame:
        return self.ledger.read(t.EMBRYOS, self.parts(t.EMBRYOS), where=[("study", "=", self.name)])

    @cached_property
    def fields(self) -> pd.DataFrame:
        """Those with its embryos, and those with none at all."""
        everyone = self.ledger.read(t.EMBRYOS, self.parts(t.EMBRYOS), ["experiment", "field", "study"])
        rows = self.rows(t.FIELDS).merge(everyone.drop_duplicates(), how="left")
        return rows[rows.pop("study").fillna(self.name) == self.name]

    @cached_property
    def exclusions(self) -> pd.DataFrame:
        """Undone ones too, with `n_embryos` of this study. Those that cover only another study's are left out."""
        everyone = self.ledger.read(t.EXCLUSION_EMBRYOS, self.parts(t.EXCLUSION_EMBRYOS))["exclusion_id"]
        own, rows = self.rows(t.EXCLUSION_EMBRYOS)["exclusion_id"], self.rows(t.EXCLUSIONS)
        rows["n_embryos"] = rows["exclusion_id"].map(own.value_counts()).fillna(0).astype(int)
        return rows[(rows["n_embryos"] > 0) | ~rows["exclusion_id"].isin(everyone)].sort_values("exclusion_id")

    @cached_property
    def embryos(self) -> pd.DataFrame:
        """`embryos` and `tempo_slopes`, by `group`: controls first, then by dose. `counted` ones may enter fits."""
        joined = ["abnormal", "first_deviation_elapsed_h"]
        calls = self.rows(t.ABNORMALITIES, columns=["embryo_id", *joined])
        tempos = self.rows(t.TEMPO_SLOPES).drop(columns="experiment").rename(columns={"n_frames": "n_frames_used"})
        rows = self._own.drop(columns=joined).merge(calls, how="left").merge(tempos, on="embryo_id", how="left")
        rows["counted"] = rows["tempo"].notna() & ~rows["excluded"]
        if rows.empty:
            return rows.assign(group="", is_control=False)
        rows = unify_treatments(rows)
        design = named(rows)
        found = [
            (key | {"control": side}, own)
            for side in (True, False)
            for key, own in groups(design[design["control"] == side])
        ]
        names = group_names([key for key, _ in found])
        sorted_rows = [
            rows.loc[own.index].assign(group=name, is_control=key["control"])
            for name, (key, own) in zip(names, found, strict=True)
        ]
        return pd.concat(sorted_rows, ignore_index=True)

    @cached_property
    def groups(self) -> pd.DataFrame:
        rows = self.embryos.assign(
            kept=self.embryos["tempo"].where(self.embryos["counted"]),
            is_abnormal=self.embryos["abnormal"].eq(True),
            died=self.embryos["death_elapsed_h"].notna(),
        ).query("duplicate_of.isna()")
        found = rows.groupby("group", sort=False).agg(
            is_control=("is_control", "first"),
            n_runs=("experiment", "nunique"),
            n_clutches=("clutch", "nunique"),
            n_embryos=("embryo_id", "size"),
            n_dead=("died", "sum"),
            n_abnormal=("is_abnormal", "sum"),
            n_withheld=("withheld_reason", "count"),
            n_excluded=("excluded", "sum"),
            n_counted=("counted", "sum"),
            mean_tempo=("kept", "mean"),
            sd_tempo=("kept", "std"),
        )
        # A 0 would say that they were assessed.
        n_assessed = rows.groupby("group", sort=False)["abnormal"].count()
        return found.assign(n_abnormal=found["n_abnormal"].where(n_assessed > 0).astype("Int64")).reset_index()

    @cached_property
    def models(self) -> list[Row]:
        """Those that staged it."""
        rows = self.rows(t.MODELS)
        return list(records(rows[rows["version"].isin(self.embryos["model_version"])]))

    @cached_property
    def problems(self) -> pd.DataFrame:
        """Those of its runs, of its models' reference runs, and of the whole home."""
        rows, model_runs = self.rows(t.PROBLEMS), self.rows(t.MODEL_RUNS)
        reference_runs = model_runs.loc[model_runs["model_version"].isin(self.embryos["model_version"]), "experiment"]
        return rows[rows["experiment"].isna() | rows["experiment"].isin([*self.experiments, *reference_runs])]

    def cohorts(self, kind: str) -> set[tuple[str, str]]:
        """The species and reference sets of its runs' `cohorts`, or of their `references`."""
        return {(own["species"], own["reference_set"]) for part in self.parts(t.EMBRYOS) for own in part.facts[kind]}

    def found(self, experiment: str) -> dict[str, Part]:
        """By field: its boxes and crops, or its clouds."""
        return {part.key: part for table in (t.SEGMENTS, t.POINT_CLOUDS) for part in self.parts(table, experiment)}

    def version(self, tables: Sequence[Table], experiment: str | None = None) -> list[Any]:
        """Changes when their rows do."""
        return [part.files[table.name] for table in tables for part in self.parts(table, experiment)]
