"""Headless Chromium, and reports that are open in it."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from browser.pages import opened, write_report

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a report's address. The page may log no error and fetch nothing."""
    with ExitStack() as pages:
        yield lambda address, **options: pages.enter_context(opened(browser, address, **options))


@pytest.fixture
def view(visit, project):
    """Write a report of the project, and open it."""
    return lambda *arguments, **options: visit(write_report(project, *arguments), **options)
