"""Tables of what people decided, and of the reports that they decided from."""

from devtempo_assets.tables import columns as c
from devtempo_assets.tables.declaration import Column, Table

_ID = Column("exclusion_id", int, "Counts up across the home; `devtempo exclude --undo` takes it.", minimum=1)

EXCLUSIONS = Table(
    name="exclusions",
    doc="One row per decision given to `devtempo exclude`, undone ones too.",
    key=(c.EXPERIMENT, _ID),
    values=(
        Column("action", str, "exclude; or the call that a person made: alive, dead, normal or abnormal."),
        Column("target", str, "The embryo's id at that time, the well, the field, or `whole run`."),
        Column("from_elapsed_h", float, "The start of the excluded frames, or the time of death.", nullable=True),
        Column("to_elapsed_h", float, "The end of the excluded frames; null for the recording's.", nullable=True),
        Column("reason", str, "Why, as typed."),
        Column("decided_at", str, "When, as an ISO 8601 date and time."),
        Column("undone_at", str, "When it was undone; null while it stands.", nullable=True),
    ),
)

EXCLUSION_EMBRYOS = Table(
    name="exclusion_embryos",
    doc="One row per standing decision and embryo that it covers today.",
    key=(c.EXPERIMENT, _ID, c.EMBRYO_ID),
    values=(),
)

REPORTS = Table(
    name="reports",
    doc="One row per page of the reports that are kept in the home.",
    key=(c.STUDY, Column("experiment", str, "The run that it shows; null for the study's own page.", nullable=True)),
    values=(Column("path", str, "The page, relative to the home."),),
)
