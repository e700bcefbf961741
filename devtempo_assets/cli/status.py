"""`status`. In a home that is up to date, it imports no step."""

from devtempo_assets.cli.output import say
from devtempo_assets.cli.summary import print_summary
from devtempo_assets.settings import Home
from devtempo_assets.storage.stamps import Stamps


def show_status(home: Home) -> None:
    print_summary(home)
    if home.settings.exists():
        from devtempo_assets.cli.watched import print_watched
        from devtempo_assets.sheets.facility import read_settings

        print_watched(home, read_settings(home))
    stale = []
    if not Stamps(home).all_are_current():
        from devtempo_assets.cli.run import stale_lines

        stale = stale_lines(home)
    say("\n".join(["Stale (`devtempo run` brings these up to date):", *stale]) if stale else "Nothing is stale.")
