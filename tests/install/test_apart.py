"""Gatewright installed as a tool gates an agent in the project's own environment."""

import os
import sys

import pytest

from install.offline import offline
from install.packages import call, dependency_wheels
from support import CHECKOUT, GIT_ENV, SCRIPTS, Project

INSTALLERS = {
    "uv": [SCRIPTS / "uv", "tool", "install", "--python", sys.executable],
    "pipx": [CHECKOUT / ".tools/pipx/bin/pipx", "install"],
}
AGENT = """
    from importlib.util import find_spec
    from gatewright.api import Context
    import policy

    def answer(question, context: Context):
        leaked = [name for name in ("openai", "pydantic", "tokenizers") if find_spec(name)]
        return f"{policy.WINDOW}, leaked: {leaked or 'nothing'}"
"""


class BesideTools(Project):
    """A repository with a `.venv`, whose user has nothing on PATH but installed tools."""

    def __init__(self, home, installer):
        super().__init__(home / "repo", home / ".local" / "bin")
        self.env = {"PATH": f"{self.scripts}:{os.defpath}", "HOME": str(home), **GIT_ENV}
        self.git("init", "-qb", "main")
        self._installer = INSTALLERS[installer]
        call(sys.executable, "-m", "venv", "--without-pip", self.root / ".venv")
        (self.packages,) = self.root.glob(".venv/lib/*/site-packages")
        self.write(".gitignore", ".venv\n")

    def execute(self, program, *arguments, **options):
        return super().execute(*offline(self.scripts / program, *arguments), **options)

    def install(self, requirement):
        # pipx brings its pip up to date first.
        wheels = str(dependency_wheels(more=["pip", "tokenizers"]))
        self.write("../.config/uv/uv.toml", f'no-index = true\nfind-links = ["{wheels}"]\n')
        env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels, "PIP_COMPILE": "0"}
        self.execute(*self._installer, requirement, code=0, env=env)


@pytest.mark.parametrize(
    ("installer", "form"),
    [
        ("uv", "folder"),
        ("pipx", "wheel"),
        pytest.param("uv", "wheel", marks=pytest.mark.exhaustive),
        pytest.param("pipx", "folder", marks=pytest.mark.exhaustive),
    ],
)
def test_a_tool_with_an_extra_gates_the_projects_environment(
    tmp_path, source, wheel, installer, form
):
    project = BesideTools(tmp_path, installer)
    project.install(f"{wheel if form == 'wheel' else source.root}[tokenizers]")
    project.install("nox")
    tool = (project.scripts / "gatewright").resolve().parent
    project.execute(tool / "python", "-c", "import tokenizers", code=0)

    policy = project.packages / "policy.py"
    policy.write_text("WINDOW = '30 days'")
    project.define([{"id": "window", "input": "?", "expected": "30 days, leaked: nothing"}], AGENT)
    project("compile")
    project("baseline", "update")
    passed = project.nox("-s", "gate(check)").text
    assert "Gate check: PASS" in passed
    assert str(project.root / ".venv/bin/python") in passed

    policy.write_text("WINDOW = 'a fortnight'")
    assert "regressed window" in project("gate", code=3).text
    assert {file.name for file in project.packages.iterdir()} <= {"policy.py", "__pycache__"}
