"""For steps that keep one file for many fields: carry over the rows of fields whose inputs are unchanged."""

from collections.abc import Mapping

import pandas as pd

from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.step import Scope, Step

# The fact under which such a step stores a digest of each field's inputs.
FIELD_INPUTS = "fields"


def unchanged_rows(scope: Scope, step: Step, inputs: Mapping[str, str]) -> tuple[pd.DataFrame, set[str]]:
    """The step's current rows for the fields that it made from these inputs, and the other fields."""
    parts = [part for part in scope.output(step).parts if scope.ledger.has_files(part)]
    kept = {
        field for part in parts for field, old in part.facts.get(FIELD_INPUTS, {}).items() if inputs.get(field) == old
    }
    owners = scope.read(embryos, ["embryo_id", "field"])
    rows = scope.ledger.read(step.table, parts if kept else [])
    return rows[rows["embryo_id"].isin(owners.loc[owners["field"].isin(kept), "embryo_id"])], inputs.keys() - kept
