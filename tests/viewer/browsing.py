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


def wait_for_series(page, frames):
    page.wait_for_selector(f"body[data-series='{frames}'][data-frame]")


def place_of(page, plot, x, y):
    """Where a plot's point is in the window."""
    return page.evaluate(
        """([id, x, y]) => {
            const plot = document.getElementById(id);
            plot.scrollIntoView({block: "nearest"});
            const box = plot.getBoundingClientRect(), {xaxis, yaxis} = plot._fullLayout;
            return [box.x + xaxis._offset + xaxis.d2p(x), box.y + yaxis._offset + yaxis.d2p(y)];
        }""",
        [plot, x, y],
    )


def point_at(page, plot, x, y):
    """Returns what the label under the pointer says."""
    page.mouse.move(*place_of(page, plot, x, y))
    return page.wait_for_selector(f"#{plot} .hovertext").text_content()


def click_at(page, plot, x, y):
    point_at(page, plot, x, y)
    page.mouse.click(*place_of(page, plot, x, y))


def zoom(page, low, high):
    """Drag over the series, and wait for the finer figure."""
    with page.expect_response(lambda response: "span=" in response.url):
        page.mouse.move(*place_of(page, "series", low, 2))
        page.mouse.down()
        page.mouse.move(*place_of(page, "series", high, 4), steps=3)
        page.mouse.up()
    page.wait_for_function(
        "() => !document.getElementById('series').fileName.includes('frames 0-')"
    )


def lines(page):
    """The series' lines, as {(name, axis): {x: y}}."""
    traces = page.evaluate(
        """() => document.getElementById("series")._fullData.filter(t => t.type == "scatter")
            .map(t => [t.name, t.yaxis, [...t.x], [...t.y]])"""
    )
    return {(name, axis): dict(zip(x, y, strict=True)) for name, axis, x, y in traces}
