"""Fixtures that several test files share."""

import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, from PATH or where CHROMIUM says."""
    # Here, so that tests with no browser run without Playwright.
    from playwright.sync_api import sync_playwright

    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not path and not os.environ.get("CI"):
        pytest.skip("the reports' tests need Chromium: install it, or name it in CHROMIUM")
    assert path, "CI must have Chromium"
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)
