"""The fixtures that the tests of incremental gates share."""

import pytest

from .kept import define
from .sessions import Check


@pytest.fixture
def check(project, server, monkeypatch):
    return Check(project, server, monkeypatch)


@pytest.fixture
def recorded(project, server):
    define(project, server, "tea", "milk")
    project("baseline", "update")
    project.commit()
    return project
