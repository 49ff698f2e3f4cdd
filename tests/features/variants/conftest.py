import pytest

from support import copy_example


@pytest.fixture
def shop(project):
    """Return the example repository of skills, committed."""
    copy_example("skills", project)
    project.commit()
    return project
