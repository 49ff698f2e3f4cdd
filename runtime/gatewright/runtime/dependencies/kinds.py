"""What kind of file a path stands for, as far as its name or its first bytes tell."""

import os
import posixpath
import re
from pathlib import Path

from gatewright.compiler.repository.paths import ENV_TEMPLATE_SUFFIXES
from gatewright.spec.patterns import lazy_regex

# The programs that find the command to run in a file.
SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun", "make", "just")

_DEPENDENCY_FILE = lazy_regex(
    r".*[.-]lock(\.(json|ya?ml|toml))?|bun\.lockb|pylock(\..+)?\.toml|npm-shrinkwrap\.json"
    r"|.*(requirements|constraints).*\.(txt|in|pip)|(environment|conda).*\.ya?ml"
    r"|(pyproject|uv|poetry|pdm|pixi|hatch|Cargo|rust-toolchain|\.?mise)\.toml|setup\.(py|cfg)"
    r"|Pipfile|pip\.conf|runtime\.txt|\.(python|node|ruby|java|go)-version|\.tool-versions"
    r"|package\.json|pnpm-workspace\.yaml|deno\.jsonc?|tsconfig.*\.json|\.(nvm|npm|yarn)rc(\.yml)?"
    r"|go\.(mod|sum|work)|Gemfile|.+\.(gemspec|csproj)|composer\.json|pom\.xml|flake\.nix"
    r"|(build|settings)\.gradle(\.kts)?|\.gitmodules"
)
_ENV_FILE = lazy_regex(r"\.env(rc|\..+)?|.+\.env")
_DOCUMENT = lazy_regex(
    r".+\.(md|mdx|rst|adoc|txt|png|jpe?g|gif|svg)|\.git(ignore|keep)|\.editorconfig|\.DS_Store"
    r"|README|CHANGELOG|LICEN[CS]E|NOTICE|AUTHORS|CONTRIBUTING|CODEOWNERS",
    re.IGNORECASE,
)
_LOG = lazy_regex(r".+\.(log|out|err|tmp|pid|swp|pyc)|.+(-journal|-wal|-shm|~)")
_CODE = lazy_regex(
    r".+\.(py|[mc]?[jt]sx?|sh|bash|zsh|rb|pl|pm|php|lua|r|R|jl|awk|jq|go|rs|java|kt|cs|c|cc|cpp|h)"
    r"|Makefile|justfile|Dockerfile"
)
_DATA_STORE = lazy_regex(
    r".+\.(db|sqlite3?|duckdb|mdb|parquet|arrow|feather|lance|faiss|index|bin|onnx|gguf|safetensors"
    r"|h5|pt|model)"
)
# Installed packages, and what tools keep for themselves.
_TOOL_FOLDER = lazy_regex(
    r"\.(git|gatewright|venv|nox|tox|pixi|idea|vscode|(mypy|ruff|pytest)_cache)|venv|__pycache__"
    r"|node_modules|site-packages|.+\.(egg|dist)-info"
)
# How the JSON, JUnit, Markdown and HTML reports of Gatewright begin.
_REPORT_START = re.compile(
    rb'\{\s*"(format": ?1,\s*"(trigger|gate|written)'
    rb'|baselines|target": ?"[^"]*",\s*"prompt_variant)"'
    rb'|\{\s*"(runs|plans)": ?\[\s*\{\s*"target"'
    rb"|<\?xml[^>]*>\s*<testsuites"
    rb"|\s*#{1,3} [^\n]{0,12}(Eval|Scheduled|Manual) gates: |<![^\0]{0,300}<title>Gatewright report"
)
_REPORT_START_BYTES = 400


def is_dependency_file(name: str) -> bool:
    """Return whether the file says which packages, or which interpreter, to install."""
    folder, file = posixpath.split(name)
    if posixpath.basename(folder) == "requirements" and file.endswith((".txt", ".in")):
        return True
    return bool(_DEPENDENCY_FILE.fullmatch(file))


def is_env_file(name: str) -> bool:
    """Return whether the file holds variables, and is not only a template for them.

    This leaves out doubtful names, since only the variables in such a file are compared.
    """
    return _is_like(_ENV_FILE, name) and not name.endswith(ENV_TEMPLATE_SUFFIXES)


def is_document(name: str) -> bool:
    """Return whether the file is of a kind that is written for people."""
    return _is_like(_DOCUMENT, name)


def is_log(name: str) -> bool:
    """Return whether the file is of a kind that programs write as they go."""
    return _is_like(_LOG, name)


def is_code(name: str) -> bool:
    """Return whether the file is the source of a program."""
    return _is_like(_CODE, name)


def is_data_store(name: str) -> bool:
    """Return whether the file is of a kind that native libraries open for themselves."""
    return _is_like(_DATA_STORE, name)


def is_of_a_tool(name: str) -> bool:
    """Return whether the path lies in an environment, a cache or another folder of some tool."""
    return any(_TOOL_FOLDER.fullmatch(part) for part in name.split("/"))


def is_report(file: Path) -> bool:
    """Return whether one of Gatewright's commands wrote the file, or this one prints to it."""
    if not file.is_file():
        return False
    try:
        with file.open("rb") as content:
            is_our_output = any(os.path.sameopenfile(content.fileno(), each) for each in (1, 2))
            return is_our_output or bool(_REPORT_START.match(content.read(_REPORT_START_BYTES)))
    except OSError:
        return False


def _is_like(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(name.rpartition("/")[2]))
