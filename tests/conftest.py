import pytest

from support import ModelServer, Project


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
