"""The steps in running order, grouped into the jobs that Dagster shows."""

from devtempo_assets.assets.abnormalities import abnormalities
from devtempo_assets.assets.alignments import alignments
from devtempo_assets.assets.duplicates import duplicates
from devtempo_assets.assets.embeddings import embeddings
from devtempo_assets.assets.embryos import embryos
from devtempo_assets.assets.epoch_consensus import epoch_consensus
from devtempo_assets.assets.epochs import epochs
from devtempo_assets.assets.exclusions import exclusions
from devtempo_assets.assets.fits import FITS
from devtempo_assets.assets.growth_rates import growth_rates
from devtempo_assets.assets.model_embeddings import model_embeddings
from devtempo_assets.assets.models import models
from devtempo_assets.assets.orderings import orderings
from devtempo_assets.assets.point_clouds import point_clouds
from devtempo_assets.assets.raw_images import raw_images
from devtempo_assets.assets.readouts import readouts
from devtempo_assets.assets.reports import reports
from devtempo_assets.assets.segments import segments
from devtempo_assets.assets.sheets import sheets
from devtempo_assets.assets.similarities import similarities
from devtempo_assets.assets.step import Step
from devtempo_assets.assets.tempo_slopes import tempo_slopes
from devtempo_assets.assets.trajectories import trajectories

# A job's steps are either all per experiment or all across experiments.
JOBS: dict[str, tuple[Step, ...]] = {
    "read_experiment": (sheets, raw_images, point_clouds, segments, embeddings, exclusions, embryos),
    "fit_models": (duplicates, models),
    "stage_experiment": (
        model_embeddings,
        trajectories,
        tempo_slopes,
        readouts,
        similarities,
        abnormalities,
        growth_rates,
        orderings,
        epochs,
        epoch_consensus,
    ),
    "fit_studies": (alignments, *FITS),
    "write_reports": (reports,),
}
