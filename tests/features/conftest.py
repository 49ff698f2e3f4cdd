import pytest

from support import copy_example


@pytest.fixture
def shop(project):
    """The support example, committed."""
    copy_example("support", project)
    project("compile")
    project.commit()
    return project
