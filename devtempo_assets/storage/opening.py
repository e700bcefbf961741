"""Open a home so that SQL works in it."""

from devtempo_assets.settings import Home
from devtempo_assets.storage.home import naming_a_full_disk, open_home
from devtempo_assets.storage.query import layout, published


def open_with_views(home: Home, *, create: bool = False) -> Home:
    """A home that was moved or copied, or last used by another version, needs new ones."""
    open_home(home, create=create)
    if not layout(home).items() <= published(home).items():
        from devtempo_assets.storage.catalogue import publish
        from devtempo_assets.storage.registry_store import relocate

        with naming_a_full_disk(home):
            relocate(home)
            publish(home)
    return home
