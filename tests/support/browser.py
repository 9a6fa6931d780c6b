"""A headless Chromium that notes every error and every request."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

DESKTOP = {"width": 1440, "height": 1000}
PHONE = {"width": 390, "height": 844}

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_NAMES = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        raise RuntimeError("Chromium is not on PATH; on Debian, `apt-get install chromium`")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*_OFFLINE, "--no-first-run", "--disable-gpu"])
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visit(browser, url, viewport=DESKTOP, tolerated=(), **options):
    """Yields the page at `url`. Fails on any console error, and on any request for more than its own parts."""
    errors, requests = [], []
    with browser.new_context(viewport=viewport, **options) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        try:
            yield page
        finally:
            assert not [error for error in errors if not any(text in error for text in tolerated)], errors
    assert all(request.startswith(url.partition("#")[0]) for request in requests), requests
