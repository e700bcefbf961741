"""Tables about what came in."""

import numpy as np

from devtempo_assets.tables import columns as c
from devtempo_assets.tables.declaration import Column, Table

EXPERIMENTS = Table(
    name="experiments",
    doc="One row per registered folder, with how far it has come. Where wells differ, see `embryos`.",
    key=(c.EXPERIMENT,),
    values=(
        Column("folder", str, "Where its raw files are; relative if inside the home."),
        c.STUDY.or_null(),
        c.SPECIES.or_null(),
        c.TEMPERATURE_C,
        Column("status", str, "done; partial or failed (see `problems`); waiting; or pending (steps still to run)."),
        Column("detail", str, "What it is waiting for, or its first problem.", nullable=True),
        Column("watch", str, "The name of the watched folder that it arrived in.", nullable=True),
        Column("n_passed_over", int, "Images and subfolders that were not read; `inspect` lists them.", nullable=True),
    ),
)

PROBLEMS = Table(
    name="problems",
    doc="One row per thing that was set aside. A row goes away once its cause is mended.",
    key=(
        c.EXPERIMENT.or_null(),
        Column("path", str, "The file or folder at fault."),
        Column("reason", str, "What is wrong, and how to mend it."),
    ),
    values=(Column("step", str, "The asset that met it."),),
)

FAILED_CHECKS = Table(
    name="failed_checks",
    doc="One row per quality check that a current result fails. The result stands, but deserves a look.",
    key=(
        c.EXPERIMENT.or_null(),
        Column("step", str, "The asset that was checked."),
        Column("check_name", str, "The check's name in Dagster."),
    ),
    values=(Column("expectation", str, "What the check expects."), Column("detail", str, "What it found.")),
)

SHEETS = Table(
    name="sheets",
    doc="One row per experiment: its experiment.yaml, with `--set` values and defaults applied.",
    key=(c.EXPERIMENT,),
    values=(
        *c.DESIGN,
        c.MODALITY,
        Column("voxel_size_um", np.ndarray, "What the x, y and z of points are multiplied by.", nullable=True),
        Column("temperature_c", float, "°C as typed; null where the measured value is used.", nullable=True),
        Column("frame_interval_min", float, "Minutes between frames, for files with no clock.", nullable=True),
        Column("cropped", bool, "Each field is already one embryo's crop."),
        Column("channel", int, "The brightfield channel, from 1.", nullable=True),
        Column("channel_name", str, "The brightfield channel, where the sheet gives its name.", nullable=True),
        Column("z_slice", int, "The slice to use, from 1.", nullable=True),
        Column("time_axis", str, "The stack axis (z or c) that really holds time.", nullable=True),
        Column("frame_step", int, "By how much the frames' numbers rise in one interval.", nullable=True),
        Column("max_frames", int, "Only this many time points are used.", nullable=True),
        Column("ignore_timestamps", bool, "The files' own times are not used.", nullable=True),
        Column("format", str, "The only reader to try.", nullable=True),
        Column("file_pattern", str, "How the frames are named.", nullable=True),
        Column("detector", str, "The trained detector's name or version.", nullable=True),
        Column("boxes", str, "The file or folder of boxes.", nullable=True),
        Column("epoch_embeddings", str, "frozen or model: what epochs are found in.", nullable=True),
        Column("arrhenius_min_c", float, "Coldest °C of the study's Arrhenius fit, if set.", nullable=True),
        Column("arrhenius_max_c", float, "Warmest °C of the study's Arrhenius fit, if set.", nullable=True),
    ),
)

PLATE_MAP = Table(
    name="plate_map",
    doc="One row per filled cell of each plate map, as typed. `embryos` shows the effect of sheet keys.",
    key=(
        c.EXPERIMENT,
        Column("place", str, "The well, such as B03, or the field; it matches `embryos.place`."),
        Column("key", str, "The sheet key, or the lab's own heading in lower case."),
    ),
    values=(Column("value", str, "The cell's text."),),
)

FIELDS = Table(
    name="fields",
    doc="One row per field whose files could be listed.",
    key=(c.EXPERIMENT, c.FIELD),
    values=(
        c.WELL,
        Column("format", str, "The reader that took its files."),
        Column("n_frames", int, "Time points listed.", minimum=1),
        Column("clock_source", str, "Where times came from: timestamps, sheet, or the file's nominal interval."),
        Column("channel", int, "The channel used.", nullable=True),
        Column("z_slice", int, "The slice used.", nullable=True),
        Column("pixel_size_um", float, "Side of a raw pixel, where the files give it.", nullable=True),
        Column("cropped", bool, "The field is one embryo's crop."),
        Column("pixel_fingerprint", str, "Hash of file sizes and sampled bytes; a change reruns the field."),
    ),
)

RAW_IMAGES = Table(
    name="raw_images",
    doc="One row per field and time point. The pixels stay in the raw folder; for points, see `point_clouds`.",
    key=(c.EXPERIMENT, c.FIELD, c.FRAME),
    values=(
        c.WELL,
        c.ELAPSED_H,
        Column("measured_temperature_c", float, "°C logged with this frame.", nullable=True),
        Column("file", str, "The file, relative to the experiment's folder."),
        Column("plane", int, "The image within that file, from 0.", minimum=0),
    ),
)
