import compileall

import pytest

from support import CHECKOUT, ModelServer, Project


def pytest_sessionstart():
    # Hundreds of processes import the source, and PYTHONDONTWRITEBYTECODE may be set.
    for half in ("compiler", "runtime"):
        compileall.compile_dir(CHECKOUT / half, quiet=1)


@pytest.fixture
def project(tmp_path):
    """An empty git repository to put a project in."""
    project = Project(tmp_path / "repo")
    project.git("init", "-qb", "main")
    return project


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running
