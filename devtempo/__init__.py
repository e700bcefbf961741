"""devtempo for notebooks and scripts.

>>> home = devtempo.open_home("devtempo-home")
>>> home.sql("SELECT embryo_id, tempo FROM tempo_slopes")
"""

from devtempo.home import Home, open_home
from devtempo_assets.array_staging import Staged
from devtempo_models.errors import DevtempoError

__all__ = ["DevtempoError", "Home", "Staged", "open_home"]
