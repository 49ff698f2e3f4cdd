"""The projects that the tests of several features start from."""

import json

import pytest

from support import copy_example

from .samples import BOT, BRIEF, DOUBLING, FACTS, TOOLS


@pytest.fixture
def shop(project):
    """Return the support example, committed."""
    copy_example("support", project)
    project("compile")
    project.commit()
    return project


@pytest.fixture
def skill_repo(project):
    """Return the example repository of skills, committed."""
    copy_example("skills", project)
    project.commit()
    return project


@pytest.fixture
def library(project):
    """Return a committed repository with a library's help desk, and no manifest."""
    project.write("helpdesk/__init__.py", "")
    project.write("helpdesk/bot.py", BOT)
    project.write("helpdesk/tools.py", TOOLS)
    project.write("facts.json", json.dumps(FACTS))
    project.write("prompts/fallback.md", "Please ask at the desk.")
    project.write(".gitignore", "imported\n__pycache__\n")
    project.commit()
    return project


@pytest.fixture
def briefed(library):
    """Return the library with its agent drafted and a final brief."""
    library("learn")
    library("brief", "start", "bot", *BRIEF)
    library("brief", "finalize", "bot")
    return library


@pytest.fixture
def doubler(project):
    """Return a committed project with a baseline, whose agent multiplies by `K` in k.py."""
    project.write("k.py", "K = 2")
    project.define(DOUBLING, "from k import K\ndef answer(q):\n    return str(K * int(q[-1]))\n")
    project("baseline", "update")
    project.commit()
    return project
