"""The values that the templates of the install steps are filled with."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from gatewright.compiler.plan import Install, Plan
from gatewright.compiler.plan.extras import needed_extras
from gatewright.compiler.rendering.checkout import built_scripts
from gatewright.compiler.rendering.templating import Safe, identifier, quoted, quoted_or_none
from gatewright.compiler.rendering.tool_versions import node_version_file, uv_settings_folder
from gatewright.compiler.repository.paths import relative_path
from gatewright.spec.base import as_list
from gatewright.spec.ci import CiSettings, SetupStep

# A word that means nothing to a shell, so that it may stand in a script as it is.
PLAIN_WORD = r"[A-Za-z0-9_./=-]+"
# How a script of the user's own installs a Node project, or a Python project with each tool.
_NODE_INSTALL = re.compile(
    r"\b(npm|pnpm|yarn|bun)\b[^\n;&|]* (ci|install|i)\b(?! +(-g|--global)\b)"
)
_PYTHON_INSTALLS = {
    "uv": re.compile(r"\buv (sync|export)\b"),
    "poetry": re.compile(r"\bpoetry (install|sync|export)\b"),
    "pip": re.compile(r"\bpip3? (install|sync)\b.* (-r|--requirements?|-e|\.)"),
}
# Where each tool that is not uv keeps its downloads.
_CACHE_FOLDERS = {
    "poetry": "~/.cache/pypoetry",
    "npm": "~/.npm/_cacache",
    "pnpm": "~/.local/share/pnpm/store",
}
# The locks that a package manager writes unasked.
_WRITTEN_LOCKS = {
    "python": ("uv.lock", "poetry.lock"),
    "node": ("package-lock.json", "pnpm-lock.yaml", "yarn.lock"),
}


def install_values(plan: Plan) -> dict[str, object]:
    """Return what the templates need to install Gatewright, and then the project."""
    settings = plan.ci.settings
    installs = [
        install
        for install in plan.ci.installs
        if install.tool_command and not _is_left_to_setup(install, plan)
    ]
    python = [install for install in installs if install.language == "python"]
    node = [install for install in installs if install.language == "node"]
    filled = {install.environment for install in installs}
    has_environment = bool(settings.setup) or plan.ci.environment in filled
    has_setup_secrets = any(step.secrets for step in settings.setup)
    version_file = node_version_file([install.folder for install in node], plan.repository)
    return {
        "has_private_downloads": bool(install_secrets(settings)) or has_setup_secrets,
        "python_installs": [_python_step_values(install, plan) for install in python],
        "node_installs": [_node_step_values(install, plan) for install in node],
        "coding_programs": _coding_program_values(plan),
        "node_version_file": quoted(plan.name(version_file)) if version_file else None,
        "steps_before_node": _steps_before_node(settings.setup),
        "has_own_environment": plan.ci.has_own_environment,
        "project_environment": _path(plan.ci.environment, plan.root) if has_environment else None,
        "empty_environments": _lines(
            relative_path(environment, plan.root)
            for environment in plan.ci.named_environments
            if environment not in filled
        ),
        "stray_locks": _lines(dict.fromkeys(_stray_locks(plan))),
        **_gatewright_values(plan),
        **_uv_values(python, plan),
        **_credential_values(plan),
    }


def install_secrets(settings: CiSettings) -> list[str]:
    """Return the names of the secrets that the install steps get."""
    git_tokens = [*as_list(settings.git_token), *settings.git_hosts.values()]
    return sorted({*git_tokens, *settings.install_secrets})


def secret_values(names: Iterable[str]) -> list[dict[str, Safe]]:
    """Return each secret as the key of a variable, and as a name within an expression."""
    return [{"key": quoted(name), "name": identifier(name)} for name in sorted(set(names))]


def _gatewright_values(plan: Plan) -> dict[str, object]:
    extras = ",".join(needed_extras(plan))
    return {
        "has_source": plan.ci.gatewright.location is not None,
        "source": quoted(plan.ci.gatewright.location or ""),
        "package": quoted(f"gatewright[{extras}]" if extras else "gatewright"),
        "bare_package": quoted("gatewright"),
        "is_python_too_old": (plan.ci.settings.python or "").startswith("3.10"),
    }


def _uv_values(installs: list[Install], plan: Plan) -> dict[str, object]:
    """Return the inputs of setup-uv, whose paths start at its `working-directory`."""
    starts = [*(install.folder for install in installs), plan.root]
    folder = uv_settings_folder(starts, plan.repository)
    # The workflow keys the cache too, since it has Gatewright's source.
    files = [plan.workflow_file()]
    for install in installs:
        if install.tool != "poetry":
            files += install.files[:1]
    names = [Path(os.path.relpath(file, folder)).as_posix() for file in files]
    return {
        "python": quoted_or_none(plan.ci.settings.python),
        "uv_folder": quoted(plan.name(folder)) if folder != plan.repository else None,
        "uv_cache_files": _lines(dict.fromkeys(names)),
    }


def _credential_values(plan: Plan) -> dict[str, object]:
    settings = plan.ci.settings
    tokens_by_host = dict(settings.git_hosts)
    if settings.git_token:
        # The workflow reads an empty host as the GitHub server that runs it.
        for host in ("", plan.ci.gatewright.git_host):
            tokens_by_host.setdefault(host, settings.git_token)
    return {
        "install_secrets": secret_values(install_secrets(settings)),
        "git_secrets": secret_values(set(tokens_by_host.values()) - {"GITHUB_TOKEN"}),
        "git_tokens": _lines(f"{name} {host}".strip() for host, name in tokens_by_host.items()),
    }


def _step_values(install: Install, plan: Plan) -> dict[str, object]:
    # The other files may come and go as the first is edited, so the workflow names none of them.
    name = plan.name(install.files[0]) if install.files else None
    is_plain = all(re.fullmatch(PLAIN_WORD, word) for word in install.arguments)
    is_spelt_out = is_plain and not install.is_addition
    return {
        "title": quoted(f"Install from {name}" if name else "Install the packages"),
        "tool": install.tool,
        "command": Safe(" ".join(install.command) if is_spelt_out else install.tool_command),
        "arguments": None if is_spelt_out else _lines(install.arguments),
        "folder": quoted(plan.name(install.folder)),
        "cache_folder": quoted_or_none(_CACHE_FOLDERS.get(install.tool)),
        "cache_key_file": quoted_or_none(name),
    }


def _python_step_values(install: Install, plan: Plan) -> dict[str, object]:
    # In a workspace's member, uv reads UV_PROJECT_ENVIRONMENT from the folder of the lock.
    start = install.lock.parent if install.lock and install.tool == "uv" else install.folder
    is_in_project_environment = install.environment == plan.ci.environment
    return {
        **_step_values(install, plan),
        "environment": _path(install.environment, start),
        "leaves_out_project": _leaves_out_project(install),
        "is_addition": install.is_addition,
        "has_own_python": bool(plan.ci.settings.python) and not is_in_project_environment,
    }


def _leaves_out_project(install: Install) -> bool:
    """Return whether it installs only the requirements of a folder that is a package itself."""
    pyproject = install.folder / "pyproject.toml"
    if install.tool != "pip" or install.is_addition or not os.path.isfile(pyproject):
        return False
    return "--requirements" in install.arguments and b"build-system" in pyproject.read_bytes()


def _node_step_values(install: Install, plan: Plan) -> dict[str, object]:
    is_used = any(install in target.installs for target in plan.targets.values())
    return {
        **_step_values(install, plan),
        "is_optional": not is_used and not _is_named(install, plan),
        "is_built": bool(built_scripts(install, plan)),
    }


def _coding_program_values(plan: Plan) -> list[dict[str, Safe]]:
    """Return the programs of the coding agents that no install of the project's brings."""
    programs = set()
    for target in plan.targets.values():
        for part in target.parts:
            program = part.settings.program
            if program and not any(each.lists(program.package) for each in part.installs):
                programs.add(program)
    return [
        {
            "title": quoted(f"Install {program.title}"),
            "executable": quoted(program.executable),
            "package": quoted(program.pinned_package),
        }
        for program in sorted(programs)
    ]


def _stray_locks(plan: Plan) -> Iterator[str]:
    """Yield the locks that a job may write. They would change what the later steps find."""
    for install in plan.ci.installs:
        has_tools_lock = install.lock is not None and install.tool != "pip"
        if not has_tools_lock and (plan.ci.settings.setup or install.tool == "poetry"):
            for name in _WRITTEN_LOCKS[install.language]:
                yield plan.name(install.folder / name)


def _is_named(install: Install, plan: Plan) -> bool:
    return any(plan.name(file) in plan.ci.sources for file in install.files)


def _is_left_to_setup(install: Install, plan: Plan) -> bool:
    """Return whether a script in `ci.setup` does this install, perhaps with options or secrets."""
    settings = plan.ci.settings
    if _is_named(install, plan):
        return False
    if install.language == "node":
        command = _NODE_INSTALL
        scripts = [step.run for step in settings.setup if step.run]
    else:
        # Without a secret, the script can do nothing that the generated step cannot.
        command = _PYTHON_INSTALLS[install.tool]
        scripts = [step.run for step in settings.setup if step.run and step.secrets]
    is_the_projects = plan.root.is_relative_to(install.folder)
    return any(
        command.search(script) and (is_the_projects or install.folder.name in script)
        for script in scripts
    )


def _steps_before_node(setup: list[SetupStep]) -> int:
    """Return how many of the user's steps come first, so that the Node they choose is used."""
    numbers = [number for number, step in enumerate(setup, 1) if "setup-node" in (step.uses or "")]
    return max(numbers, default=0)


def _path(path: Path, start: Path) -> Safe:
    return quoted(relative_path(path, start))


def _lines(texts: Iterable[str]) -> Safe | None:
    return quoted_or_none("\n".join(texts))
