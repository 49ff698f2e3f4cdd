import os
import shutil
import socket
from pathlib import Path

import pytest

from support import CHECKOUT, GIT_ENV, SCRIPTS

from .scripted_model import KEY, ScriptedModel

NODE_MODULES = CHECKOUT / ".tools" / "coding-agents" / "node_modules"
SKILL_FOLDERS = {"claude-code": ".claude/skills", "codex": ".agents/skills"}
INSTRUCTION_FILES = {"claude-code": "CLAUDE.md", "codex": "AGENTS.md"}
COMMIT = "git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm First"


@pytest.fixture
def model():
    with ScriptedModel() as running:
        yield running


@pytest.fixture(params=["claude-code", "codex"])
def adapter(request):
    """Each program in turn. For only one, parametrize `adapter`."""
    return request.param


@pytest.fixture
def repo(project, model, tmp_path):
    """An empty project, in an environment that has the tests' programs and knows only `model`."""
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "run these with `.ci/nox -s coding`, which leaves only loopback"
    assert (NODE_MODULES / ".bin" / "claude").exists(), "`.ci/nox -s coding` installs the programs"
    (tmp_path / "home").mkdir()
    programs = [NODE_MODULES / ".bin", SCRIPTS, Path(shutil.which("git")).parent]
    project.env = {
        **GIT_ENV,
        "HOME": str(tmp_path / "home"),
        "PATH": os.pathsep.join([*map(str, programs), os.defpath]),
        "LANG": "C.UTF-8",
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": KEY,
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "OPENAI_API_KEY": KEY,
    }
    return project


def write_skill(project, adapter, name, description, body):
    """Write a skill where the program keeps them, and return the path of its SKILL.md."""
    if adapter == "codex":
        # The scripted models choose by descriptions, which Codex lists only if it is told to.
        project.write(".codex/config.toml", "[features]\nomit_skill_descriptions = false\n")
    path = f"{SKILL_FOLDERS[adapter]}/{name}/SKILL.md"
    project.write(path, f"---\nname: {name}\ndescription: {description}\n---\n{body}\n".encode())
    return path


def tool_steps(trial):
    """The calls of a stored trial, without the scripts from which Codex makes them."""
    steps = trial["trajectory"]
    return [step for step in steps if step["kind"] == "tool" and step["name"] != "exec"]
