"""A real Chromium."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.harness import wait_for

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@contextmanager
def open_page():
    if not BROWSER and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=QUIET)
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        yield page
        browser.close()


@contextmanager
def offline_page():
    """It fails on any error, dialog, or request that is not for a file that exists."""
    faults = []
    with open_page() as page:
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
        page.on("requestfailed", lambda request: "ABORTED" in request.failure or faults.append(request.url))
        yield page
    assert faults == []


def backfill_all(page, dagster):
    page.goto(f"{dagster}/asset-groups")
    for asset in ("raw_images", "models", "arrhenius_fits"):
        expect(page.get_by_text(asset, exact=True).first).to_be_visible()
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("dialog").get_by_text("All", exact=True).click()
    page.get_by_role("button", name="Launch backfill").click()

    page.wait_for_timeout(2000)


def finished_backfill(instance):
    return wait_for(lambda: [own for own in instance.get_backfills() if own.status.name != "REQUESTED"], 600)[
        0
    ].status.name
