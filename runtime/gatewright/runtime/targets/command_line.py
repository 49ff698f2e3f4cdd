"""Make a command that was written for the project's root start the same program elsewhere."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.plan.installs import NODE_SCRIPT_RUNNERS
from gatewright.compiler.repository.interpreter import PROGRAM_NAME
from gatewright.compiler.repository.modules import module_files
from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.workspaces import FOLDER_PLACEHOLDER, PROJECT

NODE_PROGRAMS_FOLDER = "node_modules/.bin"

# The first argument of these is the program that they run, however it is named.
_INTERPRETER = re.compile(r"python[\d.]*|node|tsx|ts-node|deno|bun|sh|bash|zsh|ruby|perl|php")
_QUIET_OPTIONS = ("-s", "--silent")
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?\n]|^\w+=")
# These find an environment by their working folder.
_ENVIRONMENT_MANAGERS = ("poetry", "pipenv", "pdm", "hatch", "pixi")
# These find what to run by their working folder.
_BUILD_TOOLS = ("make", "just", "cargo", "go", "bundle", "dotnet", "mvn", "gradle")
# This is `python -m`, with the project in the place that the working folder has there.
_RUN_MODULE = (
    "import runpy, sys; sys.path[:1] = [sys.argv.pop(1), *filter(None, sys.path[:1])]; "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)


def command_for_workspace(command: Sequence[str], folder: Path, setup: RunSetup) -> list[str]:
    """Return the words by which a command starts the project's agent from a workspace.

    `folder` is where it runs otherwise. Raises BrokenEnvironment if there are no such words.
    """
    words = list(command)
    program = Path(words[0]).name
    if program in (*NODE_SCRIPT_RUNNERS, "npx"):
        words = _without_node_runner(words, folder)
    elif program in _ENVIRONMENT_MANAGERS and words[1:2] == ["run"]:
        has_program = len(words) > 2 and not words[2].startswith("-")
        if setup.interpreter.reason == "gatewright" or not has_program:
            raise _tied_to_its_folder(words)
        # The environment that it would choose is first on PATH.
        words = words[2:]
    elif program == "uv" and "run" in words:
        words = _with_uv_project(words, folder)
    elif program in _BUILD_TOOLS and not _names_a_folder(words):
        raise _tied_to_its_folder(words)
    return _with_own_program(words, folder)


def starts_python(words: Sequence[str]) -> bool:
    """Return whether the program that a command starts is written in Python."""
    names = [Path(word).name for word in words]
    if names[0] != "uv":
        names = names[:1]
    return any(PROGRAM_NAME.fullmatch(name) or name.endswith(".py") for name in names)


def _with_own_program(words: list[str], folder: Path) -> list[str]:
    """Return the words with a whole path for the agent's program. Its arguments stay."""
    words = list(words)
    if "/" in words[0] and os.path.exists(folder / words[0]):
        words[0] = str(folder / words[0])
    for index, word in enumerate(words):
        runner = Path(words[index - 1]).name if index else ""
        if word == "-m" and any(PROGRAM_NAME.fullmatch(Path(each).name) for each in words[:index]):
            return words[:index] + _with_own_module(words[index:], folder)
        is_code = kinds.is_code(word) or word.endswith(".jar")
        if not (is_code or _INTERPRETER.fullmatch(runner)):
            continue
        if index and word and os.path.exists(folder / word):
            words[index] = os.path.normpath(folder / word)
        # What follows the agent's script is for the agent. A preloaded module comes before it.
        if is_code and runner not in ("--import", "--require", "-r", "--loader"):
            break
    return words


def _with_own_module(words: list[str], folder: Path) -> list[str]:
    """Return the words from `-m` on, so that a module of the project is found in the project."""
    package = words[1].partition(".")[0] if words[1:] else ""
    if not package.isidentifier():
        return words
    _, file = module_files(package, [folder])
    if file is None and not (folder / package).is_dir():
        return words
    return ["-c", _RUN_MODULE, str(folder), *words[1:]]


def _with_uv_project(words: list[str], folder: Path) -> list[str]:
    start = words.index("run") + 1
    own = words[:start]
    rest = words[start:]
    for index, word in enumerate(words):
        option, _, value = word.partition("=")
        value = value or "".join(words[index + 1 : index + 2])
        if option in ("--directory", "--project") and not _names_a_folder([value]):
            raise _tied_to_its_folder(words)
    if not any(word.startswith(("--project", "--directory", "--no-project")) for word in words):
        own += ["--project", str(folder)]
    return own + (["python", "-m", *rest[1:]] if rest[:1] in (["-m"], ["--module"]) else rest)


def _without_node_runner(words: list[str], folder: Path) -> list[str]:
    """Return what a package manager would run, since it would do so in the package's folder."""
    program = Path(words[0]).name
    options_end = words.index("--") if "--" in words else len(words)
    rest = [word for word in words[1:options_end] if word not in _QUIET_OPTIONS]
    rest += words[options_end + 1 :]
    if rest[:1] in (["run"], ["run-script"], ["exec"], ["-y"], ["--yes"], ["--no-install"]):
        rest = rest[1:]
    name = rest[0] if rest else ""
    scripts = {} if program == "npx" else _scripts_in(folder)
    if name in scripts:
        has_more_steps = f"pre{name}" in scripts or f"post{name}" in scripts
        if not (has_more_steps or _SHELL_SYNTAX.search(scripts[name])):
            with suppress(ValueError):
                return [*(shlex.split(scripts[name]) or words), *rest[1:]]
        raise _tied_to_its_folder(words)
    if name and os.path.isfile(folder / NODE_PROGRAMS_FOLDER / name):
        return rest
    if program in ("npx", "bun") or any("{workspace}" in word for word in words):
        return words
    raise _tied_to_its_folder(words)


def _scripts_in(folder: Path) -> dict[str, str]:
    try:
        scripts = json.loads((folder / "package.json").read_bytes())["scripts"]
        return {name: line for name, line in scripts.items() if isinstance(line, str)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _names_a_folder(words: Sequence[str]) -> bool:
    return any(FOLDER_PLACEHOLDER.search(word) or os.path.isabs(word) for word in words)


def _tied_to_its_folder(words: Sequence[str]) -> BrokenEnvironment:
    return BrokenEnvironment(
        f"`{' '.join(words[:3])}` depends on the project's folder, and this case runs in a "
        f"workspace; in `command`, name the agent's own program through `{PROJECT}`, as in "
        f'`[python, "{PROJECT}/agent.py"]`'
    )
