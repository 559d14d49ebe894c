"""Headless Chromium."""

import shutil
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        try:
            yield browser
        finally:
            browser.close()


def new_page(browser):
    return browser.new_page(viewport={"width": 1440, "height": 900})


def wait_for_frame(page, frame):
    page.wait_for_selector(f"body[data-frame='{frame}']")
