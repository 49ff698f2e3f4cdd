import shutil

import pytest

from support import CHECKOUT


@pytest.fixture
def shop(project):
    """The example repository of skills, committed."""
    ignored = shutil.ignore_patterns(".*", "*nox*")
    shutil.copytree(CHECKOUT / "examples/skills", project.root, ignore=ignored, dirs_exist_ok=True)
    project.edit("gatewright.yaml", "  gatewright: ../.. # this checkout\n", "")
    project.commit()
    return project
