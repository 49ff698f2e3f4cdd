"""Decide which keys of the judges, the simulated users and the writer a target does not get."""

import re
import sys
from pathlib import Path

from gatewright.compiler.plan import Target
from gatewright.runtime.setup.keys import KNOWN_KEY_NAMES
from gatewright.runtime.setup.own_settings import read_sources
from gatewright.spec.patterns import lazy_regex

_IMPORT = lazy_regex(r"(?m)^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))")
# These call no model unless the code names its provider.
_PLAIN_LIBRARIES = {
    *("gatewright", "dotenv", "pydantic", "pydantic_settings", "yaml", "mcp", "fastmcp"),
    *("httpx", "requests", "aiohttp", "numpy", "pandas", "openai", "anthropic", "groq"),
}
# Through these, code that cannot be read may run.
_WAYS_TO_OTHER_CODE = lazy_regex(r"subprocess|os\.(system|popen|exec|spawn)|import_module|runpy")
_PROVIDERS_BY_PREFIX = {"GOOGLE": "google|gemini", "GEMINI": "google|gemini", "CO": "cohere"}
_SENDS_A_KEY = lazy_regex(r"(?i)\bapi[_-]?key\b|authorization|bearer|openai|anthropic")
_NAMED_FOR_A_HELPER = lazy_regex(r"(?i)judge|grader|writer|(?:^|_)(?:eval|sim|user)")
_LOADS_VARIABLES = lazy_regex(r"dotenv|env_file|\.env\b")


def withheld_keys(target: Target, root: Path, helper_keys: frozenset[str]) -> frozenset[str]:
    """Return those of the helpers' keys that are not the target's too.

    A key is the target's if its manifest declares it, if its model takes it, or if the target may
    have a client of its own that takes it.
    """
    undeclared = helper_keys.difference(target.secrets, target.required_env)
    if not undeclared:
        return undeclared
    sources = read_sources(target, root, _files_of_extensions(target))
    if _may_run_unread_code(target, sources):
        undeclared -= KNOWN_KEY_NAMES
    code = "\n".join(sources.values())
    return frozenset(name for name in undeclared if not _has_a_client_for(name, code))


def may_load_env_files(target: Target, root: Path) -> bool:
    """Return whether the target, a tool or a server may load a file of variables by itself."""
    sources = read_sources(target, root, _files_of_extensions(target))
    if target.enabled("mcp") or _may_run_unread_code(target, sources):
        return True
    return any(map(_LOADS_VARIABLES.search, sources.values()))


def _files_of_extensions(target: Target) -> list[Path]:
    files = [file for attachment in target.attachments for file in attachment.files]
    for capability in (*target.enabled("tool"), *target.enabled("mcp")):
        files += capability.files
    return files


def _may_run_unread_code(target: Target, sources: dict[Path, str]) -> bool:
    """Return whether a framework or another program may call any provider for the target."""
    python = {file: text for file, text in sources.items() if file.suffix == ".py"}
    if target.packs or _has_installed_extensions(target):
        return True
    has_own_program = bool(target.settings.command or target.settings.entrypoint)
    if has_own_program and not (target.entry_files and python.keys() >= set(target.entry_files)):
        return True
    code = "\n".join(python.values())
    own_modules = {name for file in python for name in (file.stem, *file.parent.parts)}
    libraries = _imported_names(code) - own_modules - sys.stdlib_module_names
    if libraries - _PLAIN_LIBRARIES:
        return True
    # What a provider agent's tool starts is the model's choice, and no client of the agent's.
    return has_own_program and bool(_WAYS_TO_OTHER_CODE.search(code))


def _has_installed_extensions(target: Target) -> bool:
    """Return whether the code of a tool or an attachment lies outside the project."""
    has_tool = any(tool.entrypoint and not tool.files for tool in target.enabled("tool"))
    return has_tool or any(not attachment.files for attachment in target.attachments)


def _imported_names(code: str) -> set[str]:
    names = set()
    for package, modules in _IMPORT.findall(code):
        for module in (package or modules).split(","):
            names.update(re.findall(r"\w+", module)[:1])
    return names


def _has_a_client_for(key_name: str, code: str) -> bool:
    """Return whether code may call a model with this key. Merely reading it does not show that."""
    other_code = code.replace(key_name, "")
    if key_name in KNOWN_KEY_NAMES:
        prefix = key_name.partition("_")[0]
        provider = _PROVIDERS_BY_PREFIX.get(prefix, prefix)
        if re.search(provider, other_code, re.IGNORECASE):
            return True
    is_read = key_name in code and not _NAMED_FOR_A_HELPER.search(key_name)
    return is_read and bool(_SENDS_A_KEY.search(other_code))
