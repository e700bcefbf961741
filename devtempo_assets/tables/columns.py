"""Columns that mean the same in several tables."""

from devtempo_assets.tables.declaration import Column

EXPERIMENT = Column("experiment", str, "One imaging run: the slug of its folder's name.")
FIELD = Column("field", str, "One well position, or one stack.")
WELL = Column("well", str, "Plate well, such as B03, where the files or the plate map give it.", nullable=True)
EMBRYO_ID = Column("embryo_id", str, "One embryo: unique in the home, and the same after a rerun.")
FRAME = Column("frame", int, "Time point within the field, from 0, in time order.", minimum=0)
ELAPSED_H = Column("elapsed_h", float, "Hours since the experiment's first frame.", minimum=0)
MODEL_VERSION = Column("model_version", int, "The row of `models` that gave the stages.")
BATCH = Column("batch", str, "The embryos of a run that share every sheet value, named after their first field.")
IN_SAMPLE = Column("in_sample", bool, "The fit that staged this embryo was trained on it, so errors look too small.")
DUPLICATE_OF = Column(
    "duplicate_of", str, "An embryo of its study with the same pixels; if set, this one is not counted.", nullable=True
)
NOTE = Column("note", str, "What was left out, or deserves a look.", nullable=True)
PERIOD = Column("period", str, "A developmental period; for a species with none named, a quarter of the reference.")
START_HPF = Column("start_hpf", float, "The stage at which it begins, or the reference does.")

STUDY = Column("study", str, "Experiments that are fitted together.")
SPECIES = Column("species", str, "Species, in lower case.")
REFERENCE_SET = Column("reference_set", str, "Which reference stages it: one for each lab and microscope.")
MODALITY = Column("modality", str, "images or points; null, in older rows, for images.", nullable=True)
REFERENCE = Column("reference", bool, "Normal development at the reference temperature, which models learn from.")
TEMPERATURE_C = Column(
    "temperature_c", float, "°C as typed, or else the median logged; null if the log varies.", nullable=True
)
START_AGE_HPF = Column("start_age_hpf", float, "Hours post fertilisation at the first frame.", nullable=True, minimum=0)
CONDITION = Column("condition", str, "The lab's name for the treatment.", nullable=True)
CONTROL = Column("control", bool, "Whether this is what other conditions are compared with.")
CLUTCH = Column("clutch", str, "The batch of siblings.", nullable=True)
GENOTYPE = Column("genotype", str, "Genotype or line.", nullable=True)
COMPOUND = Column("compound", str, "What the embryos were dosed with.", nullable=True)
DOSE = Column("dose", float, "Dose of the compound, in `dose_unit`.", nullable=True, minimum=0)
DOSE_UNIT = Column("dose_unit", str, "Unit of `dose`.", nullable=True)

# What the sheet and the plate map say about each embryo.
DESIGN = (
    STUDY,
    SPECIES,
    REFERENCE_SET,
    REFERENCE,
    START_AGE_HPF,
    CONDITION,
    CONTROL,
    CLUTCH,
    GENOTYPE,
    COMPOUND,
    DOSE,
    DOSE_UNIT,
)

COUNTS = (
    Column("n_embryos", int, "Embryos found.", nullable=True),
    Column("n_dead", int, "Of those, how many died; their frames before death still count.", nullable=True),
    Column("n_withheld", int, "Of those, how many have no tempo.", nullable=True),
    Column("n_excluded", int, "Of those, how many were struck out.", nullable=True),
    Column("n_abnormal", int, "Of those, how many are flagged abnormal.", nullable=True),
)
