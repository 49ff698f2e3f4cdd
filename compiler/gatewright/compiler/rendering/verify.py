"""Parse each generated file again and check it, before it is written."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import SourceFile
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.spec.ci import ACTION, COMMIT
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.resources import TEMPLATES
from gatewright.spec.secrets import TOKEN

_ALLOWED_IMPORTS = {"nox", "nox.registry", "pathlib", "shutil", "sysconfig"}
_FORBIDDEN_NAMES = {"eval", "exec", "compile", "__import__", "__builtins__"}
_EXPRESSION = re.compile(r"\$\{\{.*?(?:\}\}|$)", re.DOTALL)
_PINNED = re.compile(rf"{ACTION}@{COMMIT}|\./.*")
# GitHub may ignore a larger workflow without a word.
_MOST_WORKFLOW_BYTES = 512_000


def _unsafe(what: str) -> BadInput:
    hint = "nothing was written; this is a fault in Gatewright, so please report it"
    return BadInput(Diagnostic(Code.UNSAFE_OUTPUT, f"generated {what}", hint))


def _refuse_secrets(text: str) -> None:
    if TOKEN.search(text):
        raise _unsafe("text holds what looks like a key")


def verify_sessions(text: str) -> None:
    _refuse_secrets(text)
    try:
        tree = ast.parse(text)
    except SyntaxError as error:
        raise _unsafe(f"Python does not parse: {error}") from error
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names) if {alias.name for alias in names} - _ALLOWED_IMPORTS:
                raise _unsafe(f"Python has `{ast.unparse(node)}`")
            case ast.ImportFrom(module=module) if module not in _ALLOWED_IMPORTS:
                raise _unsafe(f"Python has `{ast.unparse(node)}`")
            case ast.Name(id=name) | ast.Attribute(attr=name) if name in _FORBIDDEN_NAMES:
                raise _unsafe(f"Python uses `{name}`")


def verify_workflow(text: str, secrets: Iterable[str], scripts: Collection[str] = ()) -> None:
    """Every expression must stand in a template, and every script too unless it is in `scripts`."""
    _refuse_secrets(text)
    problems = Problems()
    parsed = read_yaml(SourceFile(Path("workflow.yml"), text), problems)
    try:
        problems.finish()
    except BadInput as error:
        raise _unsafe(f"YAML does not parse: {error}") from error
    if len(text.encode()) > _MOST_WORKFLOW_BYTES:
        raise _unsafe(f"YAML is over GitHub's limit of {_MOST_WORKFLOW_BYTES:,} bytes")

    written = "".join(file.read_text("utf-8") for file in (TEMPLATES / "workflow").rglob("*.j2"))
    lines = {line.strip().removeprefix("run: ") for line in written.splitlines()}
    expressions = {
        expression.replace("{= secret.name =}", name)
        for expression in _EXPRESSION.findall(written)
        for name in ("", *secrets)
    }
    for key, value in _texts("", [document.value for document in parsed.documents]):
        if not expressions.issuperset(_EXPRESSION.findall(value)):
            raise _unsafe(f"YAML has an expression of unknown origin under `{key}`")
        is_known = value in scripts or lines.issuperset(map(str.strip, value.splitlines()))
        if key == "run" and ("${{" in value or not is_known):
            raise _unsafe("YAML has a script of unknown origin")
        if key == "uses" and not _PINNED.fullmatch(value):
            raise _unsafe(f"YAML uses `{value}`, which is not pinned to a commit")


def _texts(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield "key", name
            # An action's input or a variable may have any name.
            yield from _texts(key if key in ("with", "env") else name, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(key, inner)
    elif isinstance(value, str):
        yield key, value
