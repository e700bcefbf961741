"""Whether the file system under a home lets several hosts share it."""

import psutil

from devtempo_assets.settings import Home

# With these, a lock binds only its own host, or a host goes on seeing a file that was replaced.
_UNSAFE = {"nolock", "local_lock=all", "local_lock=flock", "localflock", "noflock", "nobrl", "nocto"}
_FRESH_NAMES = {"lookupcache=none", "lookupcache=pos", "lookupcache=positive", "noac"}


def sharing_fault(home: Home) -> str | None:
    mounts = [own for own in psutil.disk_partitions(all=True) if home.root.is_relative_to(own.mountpoint)]
    mount = max(reversed(mounts), key=lambda own: len(own.mountpoint))
    return mount_fault(mount.fstype, mount.opts)


def mount_fault(kind: str, options: str) -> str | None:
    if unsafe := sorted(_UNSAFE.intersection(options.split(","))):
        return f"it is mounted with `{unsafe[0]}`, so other hosts would not see its locks or files. Mount it without."
    if kind.startswith("nfs") and not _FRESH_NAMES.intersection(options.split(",")):
        return "NFS would hide other hosts' new files for up to a minute. Mount it with `lookupcache=positive`."
    return None
