"""Small projects whose agent depends on `words`, as teams on each real package manager keep them.

Release 1.0.0 of `words` is locked. Release 1.1.0, which the project allows, breaks the agent.
"""

import json
import os
import subprocess
import sys

from support import CHECKOUT, SCRIPTS

# The `workflow` session installs these.
MANAGERS = CHECKOUT / ".tools" / "package-managers" / "bin"
POETRY = MANAGERS / "poetry"
PNPM = MANAGERS / "pnpm"
CASES = [{"id": "refund", "input": "30", "expected": "30 days"}]
PYTHON_AGENT = "from words import days\n\ndef answer(text):\n    return days(text)\n"
NODE_AGENT = """
    import { readFileSync } from "node:fs";
    import { days } from "words";
    console.log(days(readFileSync(0, "utf8")));
"""
PYPROJECT = """
[project]
name = "shop"
version = "1"
requires-python = ">=3.10"
dependencies = ["words>=1"]
"""


class Team:
    """A project, and the package manager that fills its environment from `index`."""

    lock = None
    # What Gatewright and the workflow install from the lock with.
    command = None
    agent = {"adapter": "python", "entrypoint": "agent:answer"}
    environment = ".venv"

    def __init__(self, project, index, prefix=()):
        """`prefix` starts each of the package manager's commands."""
        self.project = project
        self.index = index
        self._prefix = prefix
        home = index.folder.parent
        project.env = {name: project.env[name] for name in project.env if _is_kept(name)}
        project.env |= {
            "PATH": f"{MANAGERS}{os.pathsep}{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(home / "cache"),
            "XDG_CONFIG_HOME": str(home / "config"),
            "XDG_DATA_HOME": str(home / "data"),
            "npm_config_cache": str(home / "cache" / "npm"),
            "npm_config_update_notifier": "false",
            "npm_config_audit": "false",
            "POETRY_KEYRING_ENABLED": "false",
            "UV_PYTHON_DOWNLOADS": "never",
        }

    def start(self, gate=None):
        """Write the project and install it. Then the breaking release comes out."""
        self.project.write(".gitignore", "__pycache__/\n.venv/\nnode_modules/\n")
        self.publish("1.0.0", "days")
        self.write()
        self.install()
        self.publish("1.1.0", "weeks")
        self.project.define(CASES, agent=self.agent, gate=gate)
        return self

    def publish(self, version, unit):
        self.index.publish_wheel("words", version, f'days = lambda count: f"{{count}} {unit}"')

    def call(self, *command, env=None):
        done = subprocess.run(
            [*self._prefix, *map(str, command)],
            cwd=self.project.root,
            env=self.project.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def uv(self, *arguments):
        self.call(SCRIPTS / "uv", *arguments, env={"UV_PYTHON": _base_python()})

    def outdate(self):
        """Ask for the newer release, and forget to lock it."""
        self.project.edit("pyproject.toml", "words>=1", "words>=1.1")


class Uv(Team):
    lock = "uv.lock"
    command = "uv sync --locked"

    def write(self):
        self.project.write("agent.py", PYTHON_AGENT)
        source = f'[[tool.uv.index]]\nname = "own"\nurl = "{self.index.url}/simple"\ndefault = true'
        self.project.write("pyproject.toml", f"{PYPROJECT}\n{source}\n")

    def install(self):
        self.uv("sync", "--all-packages", "--all-extras")

    def bump(self):
        self.uv("sync", "--all-packages", "--all-extras", "--upgrade-package", "words")


class Poetry(Team):
    lock = "poetry.lock"
    command = "poetry install"

    def write(self):
        self.project.write("agent.py", PYTHON_AGENT)
        source = f'[[tool.poetry.source]]\nname = "own"\nurl = "{self.index.url}/simple"'
        self.project.write("pyproject.toml", f"{PYPROJECT}\n{source}\n")

    def install(self):
        self.uv("venv", "--allow-existing")
        self.call(POETRY, "install", "--no-root")

    def bump(self):
        self.call(POETRY, "update", "words")


class Requirements(Team):
    lock = "requirements.txt"
    command = "pip install"

    def write(self):
        self.project.write("agent.py", PYTHON_AGENT)
        self.project.write(self.lock, f"--index-url {self.index.url}/simple\nwords==1.0.0\n")

    def install(self):
        self.uv("venv", "--allow-existing")
        self.uv("pip", "install", "--python", ".venv", "--requirements", self.lock)

    def bump(self):
        self.project.edit(self.lock, "words==1.0.0", "words==1.1.0")
        self.install()


class Npm(Team):
    lock = "package-lock.json"
    command = "npm ci"
    agent = {"adapter": "command", "command": ["node", "agent.mjs"]}
    environment = "node_modules"
    program = "npm"

    def publish(self, version, unit):
        code = f"export const days = (count) => `${{count}} {unit}`;"
        self.index.publish_module("words", version, code)

    def write(self):
        self.project.write("agent.mjs", NODE_AGENT)
        self.project.write(".npmrc", f"registry={self.index.url}/\nfetch-retries=0\n")
        package = {"name": "shop", "private": True, "dependencies": {"words": "^1.0.0"}}
        self.project.write("package.json", json.dumps(package))

    def install(self):
        self.call(self.program, "install")

    def bump(self):
        self.call(self.program, "update", "words")

    def outdate(self):
        self.project.edit("package.json", "^1.0.0", "^1.1.0")


class Pnpm(Npm):
    lock = "pnpm-lock.yaml"
    command = "pnpm install --frozen-lockfile"
    program = PNPM

    def bump(self):
        self.call(PNPM, "update", "words", "--no-save")


def to_main(project):
    project("baseline", "update")
    project.commit()


def bumped(team):
    """Commit a project with a control to `main`, and then bump its lock."""
    team.start({"control": True})
    to_main(team.project)
    team.bump()
    return team


def fault(project, env=None):
    """Return whom the control of a failing gate blames, and its message."""
    control = project("gate", "--base", "main", "--json", code=3, env=env).gate["control"]
    return control["fault"], control["message"]


def blame(project):
    """Return what blame makes of each changed surface of a failing gate."""
    project("gate", code=3)
    found = project("diagnose", "--blame", "--json", code=None).json["blame"]
    return {reversal["surface"]: reversal["state"] for reversal in found["reversals"]}


def state_of(folder):
    """Return the content of each file, and the target of each link."""
    return {
        path: os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
        if "__pycache__" not in path.parts
    }


def _base_python():
    return os.path.realpath(sys.executable)


def _is_kept(variable):
    """Return whether a variable is none of the machine's settings for packages and environments."""
    return not variable.upper().startswith(("UV_", "PIP_", "POETRY_", "NPM_", "VIRTUAL_", "CONDA_"))
