"""Writing a report and opening it, also for fixtures that several tests share."""

import os
from contextlib import contextmanager
from pathlib import Path


def write_report(project, *arguments):
    """Run `report`, and return the address of its file."""
    return (project.root / project("report", *arguments, "--json").json["file"]).as_uri()


@contextmanager
def opened(browser, address, scheme="light", width=1200, height=800, **options):
    """Open a report. It may log no error and fetch nothing."""
    faults = []
    file = address.partition("#")[0]
    viewport = {"width": width, "height": height}
    with browser.new_page(color_scheme=scheme, viewport=viewport, **options) as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url == file or faults.append(request.url))
        page.goto(address)
        yield page
    assert not faults


def keep_picture(page, name):
    if folder := os.getenv("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)
