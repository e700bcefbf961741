"""Tables that mirror the MLflow registry."""

from devtempo_assets.tables import columns as c
from devtempo_assets.tables.declaration import Column, Table

_VERSION = Column("version", int, "Counts up across the whole home, for models and detectors alike.", minimum=1)
_STORED = (
    Column("settings", str, "Its training's settings, as JSON.", nullable=True),
    Column("mlflow_name", str, "Its registered model in MLflow."),
    Column("mlflow_version", int, "Its version within that registered model."),
    Column("path", str, "Its files, relative to the home."),
    Column("checksum", str, "SHA-256 of those files, checked at each load."),
)

MODELS = Table(
    name="models",
    doc="One row per model version in the MLflow registry.",
    key=(_VERSION,),
    values=(
        c.SPECIES,
        c.MODALITY,
        c.REFERENCE_SET,
        Column("method", str, "The staging method."),
        Column("is_champion", bool, "Whether it gives the stages for its species, modality and reference set."),
        Column("n_parameters", int, "Fitted numbers, without the frozen backbone."),
        Column("holdout_mae_h", float, "Mean |stage - age| of reference embryos left out of the fit.", nullable=True),
        Column("n_embryos", int, "Reference embryos that it, or its parent, learned from.", minimum=0),
        Column("n_held_out", int, "Reference embryos in `holdout_mae_h`.", nullable=True),
        Column("n_left_out", int, "Reference embryos that were abnormal, or followed no other.", nullable=True),
        Column("left_out", str, "Their ids, as a JSON list.", nullable=True),
        Column("first_age_hpf", float, "The youngest stage that it knows."),
        Column("last_age_hpf", float, "The oldest stage that it knows."),
        Column("reference_temperature_c", float, "The °C at which its stages are hours.", nullable=True),
        Column("embedder", str, "The embeddings that it takes."),
        Column("parent_version", int, "The version that it was fine-tuned from.", nullable=True),
        Column("imported_from", str, "The name and SHA-256 of the checkpoint that gave its weights.", nullable=True),
        Column("reference_fingerprint", str, "Of the reference as it was then.", nullable=True),
        Column("reference_changed", bool, "Whether its reference was changed or removed since.", nullable=True),
        Column("superseded_by", int, "If so, the newest version that learned from the current one.", nullable=True),
        *_STORED,
    ),
)

MODEL_RUNS = Table(
    name="model_runs",
    doc="One row per model version and run of its reference: how that run's embryos were staged when held out.",
    key=(c.MODEL_VERSION, c.EXPERIMENT),
    values=(
        Column("n_held_out", int, "Its embryos that were staged by a fit that left them out.", minimum=0),
        Column("holdout_mae_h", float, "Their mean |stage - age|.", nullable=True),
        Column("holdout_rmse_h", float, "Their root mean square of stage - age.", nullable=True),
        Column("mean_error_h", float, "Their mean of stage - age; far from 0, check the start age.", nullable=True),
    ),
)

DETECTORS = Table(
    name="detectors",
    doc="One row per version of a trained detector.",
    key=(_VERSION,),
    values=(
        Column("name", str, "What the sheet's `detector` calls it."),
        Column("is_champion", bool, "Whether it is the version that this name stands for."),
        Column("n_images", int, "Images that it learned from.", minimum=1),
        Column("n_boxes", int, "Boxes in those.", minimum=1),
        Column("n_held_out", int, "Other images, on which it was judged.", minimum=0),
        Column("ap50", float, "Average precision on those, at an IoU of 0.5.", nullable=True),
        Column("precision", float, "Share of the boxes that it keeps which are true.", nullable=True),
        Column("recall", float, "Share of the true boxes that it keeps.", nullable=True),
        *_STORED,
    ),
)
