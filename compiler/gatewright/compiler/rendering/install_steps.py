"""The values that the templates of the install steps are filled with."""

import re
from collections.abc import Iterable
from pathlib import Path

from gatewright.compiler.plan import Install, Plan
from gatewright.compiler.plan.extras import needed_extras
from gatewright.compiler.rendering.templating import Safe, identifier, quoted, quoted_or_none
from gatewright.compiler.repository.paths import relative_path
from gatewright.spec.base import as_list
from gatewright.spec.ci import CiSettings, SetupStep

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


def install_values(plan: Plan) -> dict[str, object]:
    """Return what the templates need to install Gatewright, and then the project."""
    settings = plan.ci.settings
    installs = [
        install
        for install in plan.ci.installs
        if install.tool_command and not _is_left_to_setup(install, plan)
    ]
    # A pull request from a fork can read caches, so nothing private may go into one.
    may_cache = not install_secrets(settings) and not any(step.secrets for step in settings.setup)
    steps = [(install, _step_values(install, plan, may_cache)) for install in installs]
    filled = {install.environment for install in installs}
    has_environment = bool(settings.setup) or plan.ci.environment in filled
    extras = needed_extras(plan)
    return {
        "has_source": plan.ci.gatewright.location is not None,
        "source": quoted(plan.ci.gatewright.location or ""),
        "extras": quoted(f"[{','.join(extras)}]") if extras else None,
        "python": quoted_or_none(settings.python),
        "is_python_too_old": (settings.python or "").startswith("3.10"),
        "uv_cache_files": _uv_cache_files(installs, plan) if may_cache else None,
        "python_installs": [step for install, step in steps if install.language == "python"],
        "node_installs": [step for install, step in steps if install.language == "node"],
        "steps_before_node": _steps_before_node(settings.setup),
        "needs_poetry": any(install.tool == "poetry" for install in installs),
        "project_environment": _path(plan.ci.environment, plan.root) if has_environment else None,
        "empty_environments": _lines(
            relative_path(environment, plan.root)
            for environment in plan.ci.named_environments
            if environment not in filled
        ),
        **_credential_values(plan),
    }


def install_secrets(settings: CiSettings) -> list[str]:
    """Return the names of the secrets that the install steps get."""
    git_tokens = [*as_list(settings.git_token), *settings.git_hosts.values()]
    return sorted({*git_tokens, *settings.install_secrets})


def secret_values(names: Iterable[str]) -> list[dict[str, Safe]]:
    """Return each secret as the key of a variable, and as a name within an expression."""
    return [{"key": quoted(name), "name": identifier(name)} for name in sorted(set(names))]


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


def _step_values(install: Install, plan: Plan, may_cache: bool) -> dict[str, object]:
    # The other files may come and go as this one is edited, so the workflow names none of them.
    named_file = _main_file(install)
    title = f"Install from {plan.name(named_file)}" if named_file else "Install the packages"
    cache_folder = _CACHE_FOLDERS.get(install.tool) if may_cache else None
    is_in_project_environment = install.environment == plan.ci.environment
    return {
        "title": quoted(title),
        "tool": install.tool,
        "command": Safe(install.tool_command),
        "folder": quoted(plan.name(install.folder)),
        "arguments": _lines(install.arguments),
        "environment": _path(install.environment, install.folder),
        "has_lock": install.lock is not None,
        "is_plain_project": install.tool == "pip"
        and named_file == install.folder / "pyproject.toml",
        "is_addition": install.is_addition,
        "has_own_python": bool(plan.ci.settings.python) and not is_in_project_environment,
        "cache_folder": quoted_or_none(cache_folder),
        "cache_key_file": quoted(plan.name(named_file)) if named_file else None,
    }


def _main_file(install: Install) -> Path | None:
    return install.files[0] if install.files else None


def _is_left_to_setup(install: Install, plan: Plan) -> bool:
    """Return whether a script in `ci.setup` does this install, perhaps with options or secrets."""
    settings = plan.ci.settings
    is_named = any(plan.name(file) in plan.ci.sources for file in install.files)
    if is_named:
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


def _uv_cache_files(installs: list[Install], plan: Plan) -> Safe | None:
    """Return the files that key uv's cache. The workflow is one: it has Gatewright's source."""
    files = [plan.workflow_file()]
    for install in installs:
        file = _main_file(install)
        if file and install.tool in ("uv", "pip"):
            files.append(file)
    return _lines(dict.fromkeys(plan.name(file) for file in files))


def _path(path: Path, start: Path) -> Safe:
    return quoted(relative_path(path, start))


def _lines(texts: Iterable[str]) -> Safe | None:
    return quoted_or_none("\n".join(texts))
