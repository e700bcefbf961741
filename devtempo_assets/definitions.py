"""The Dagster code location."""

import dagster as dg

from devtempo_assets.automation import build_automation
from devtempo_assets.graph import build_graph
from devtempo_assets.settings import find_home
from devtempo_assets.training_jobs import build_training_jobs

defs = dg.Definitions.merge(build_graph(find_home()), build_automation(find_home()), build_training_jobs(find_home()))
