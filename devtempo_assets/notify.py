"""Tell the facility's webhook about failures."""

import html
import json
import urllib.request
from http.client import HTTPException
from typing import Any

from devtempo_assets.settings import Home
from devtempo_assets.sheets.facility import Settings
from devtempo_assets.storage.home import lock, read_json, write_json
from devtempo_assets.storage.query import query_rows
from devtempo_models.errors import DevtempoError

_TIMEOUT_S = 10
_MAX_LISTED = 10
_TROUBLED = """
    SELECT experiment, status, detail FROM experiments WHERE status IN ('failed', 'partial')
    UNION ALL SELECT experiment, 'failed', reason FROM problems WHERE step IN ('models', 'arrhenius_fits') ORDER BY 1
"""


def post(settings: Settings, event: str, text: str, **details: Any) -> None:
    """Does nothing if there is no webhook."""
    if not settings.webhook:
        return
    # Chat services show `text`, and would take <!channel> in a folder's name for a command.
    body = json.dumps({"event": event, "text": html.escape(f"devtempo: {text}", quote=False), **details}).encode()
    try:
        request = urllib.request.Request(settings.webhook, body, {"Content-Type": "application/json"})
        urllib.request.urlopen(request, timeout=_TIMEOUT_S).close()
    except (OSError, HTTPException, ValueError) as error:
        # The error's own text can hold the address, which is often a secret.
        cause = getattr(error, "code", None) or type(getattr(error, "reason", error)).__name__
        raise DevtempoError(f"the webhook did not take a message ({cause}). Check it in settings.yaml.") from None


def report_new_trouble(home: Home, settings: Settings) -> None:
    """Each fault is posted once. One that could not be delivered is tried again after the next run."""
    if not settings.webhook:
        return
    path = home.root / "notified.json"
    with lock(home, "notify"):
        troubled, told = query_rows(home, _TROUBLED), read_json(path) or []
        if new := [row for row in troubled if row not in told]:
            lines = [f"{row['experiment'] or 'home'} ({row['status']}): {row['detail']}" for row in new[:_MAX_LISTED]]
            more = [f"and {len(new) - _MAX_LISTED} more"] if len(new) > _MAX_LISTED else []
            post(settings, "experiments_failed", "\n".join([*lines, *more]), experiments=new)
        write_json(path, troubled)
