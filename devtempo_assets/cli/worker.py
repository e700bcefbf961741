"""`worker`."""

from collections.abc import Sequence

from devtempo_assets.instance import open_instance
from devtempo_assets.settings import Home, announce_home
from devtempo_assets.storage.databases import cluster_of
from devtempo_assets.storage.home import open_home
from devtempo_assets.storage.mounts import sharing_fault
from devtempo_assets.storage.query import published
from devtempo_models.errors import InputError


def work_for(home: Home, queues: Sequence[str]) -> None:
    if not (cluster := cluster_of(open_home(home))):
        raise InputError("it has no `cluster`. Without one, `devtempo run` needs no worker.", home.settings)
    if (known := published(home).get("root", str(home.root))) != str(home.root):
        raise InputError(f"the other hosts have this home at {known}. Mount it there.", home.root)
    if fault := sharing_fault(home):
        raise InputError(fault, home.root)
    open_instance(home).dispose()
    announce_home(home)
    from devtempo_assets.cluster import work

    work(cluster, queues)
