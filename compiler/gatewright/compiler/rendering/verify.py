"""Parse each generated file again and check it, before it is written."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.compiler.plan.installs import COMMANDS_WITH_A_LOCK, COMMANDS_WITHOUT_A_LOCK
from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import SourceFile
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.rendering.install_steps import PLAIN_WORD, install_secrets
from gatewright.compiler.rendering.render import (
    SESSIONS_FILE,
    each_secret_of,
    gate_secrets,
    gate_variables,
)
from gatewright.spec.ci import ACTION_PATTERN, COMMIT_PATTERN
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.resources import TEMPLATES
from gatewright.spec.secrets import TOKEN

_ALLOWED_IMPORTS = {"nox", "nox.registry", "pathlib", "shutil", "sysconfig"}
_FORBIDDEN_NAMES = {"eval", "exec", "compile", "__import__", "__builtins__"}
_EXPRESSION = re.compile(r"\$\{\{.*?(?:\}\}|$)", re.DOTALL)
_PINNED_OR_LOCAL_ACTION = re.compile(rf"{ACTION_PATTERN}@{COMMIT_PATTERN}|\./.*")
# Where a template writes the name of a secret or a variable into an expression.
_NAME_PLACEHOLDER = re.compile(r"\{= (?:secret\.name|variable\.name|step\.each_secret) =\}")
_COMMANDS = "|".join([*COMMANDS_WITH_A_LOCK.values(), *COMMANDS_WITHOUT_A_LOCK.values()])
# A package manager's own command. Arguments that are not plain come from a variable.
_INSTALL_LINE = re.compile(rf'({_COMMANDS})(( {PLAIN_WORD})*| "\$\{{arguments\[@]}}")')
# GitHub may ignore a larger workflow without a word.
_MOST_WORKFLOW_BYTES = 512_000


def verify(files: Mapping[Path, str], plan: Plan) -> None:
    """Raise BadInput if a generated file could do anything that its template does not."""
    names = {*gate_secrets(plan), *gate_variables(plan), *install_secrets(plan.ci.settings)}
    scripts = []
    for step in plan.ci.settings.setup:
        names.update(step.secrets, [each_secret_of(step)])
        if step.run:
            scripts.append(step.run)

    for path, text in files.items():
        if path.name == SESSIONS_FILE:
            verify_sessions(text)
        else:
            verify_workflow(text, names, scripts)


def verify_sessions(text: str) -> None:
    """Check that the Python parses, imports only what it needs, and evaluates no text."""
    _refuse_secrets(text)
    try:
        tree = ast.parse(text)
    except SyntaxError as error:
        raise _unsafe(f"Python does not parse: {error}") from error
    for node in ast.walk(tree):
        if not _ALLOWED_IMPORTS.issuperset(_imported_modules(node)):
            raise _unsafe(f"Python has `{ast.unparse(node)}`")
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) if name in _FORBIDDEN_NAMES:
                raise _unsafe(f"Python uses `{name}`")


def verify_workflow(text: str, names: Iterable[str], scripts: Collection[str] = ()) -> None:
    """Check that the YAML parses, pins its actions, and runs nothing of unknown origin.

    Every expression must stand in a template, and so must every script that is not in `scripts`.
    An expression may use the secrets and variables in `names`.
    """
    _refuse_secrets(text)
    documents = _parse_workflow(text)
    if len(text.encode()) > _MOST_WORKFLOW_BYTES:
        raise _unsafe(f"YAML is over GitHub's limit of {_MOST_WORKFLOW_BYTES:,} bytes")

    templates = _workflow_templates()
    known_lines = {line.strip().removeprefix("run: ") for line in templates.splitlines()}
    known_expressions = _known_expressions(templates, names)
    for key, value in _texts_by_key("", documents):
        if not known_expressions.issuperset(_EXPRESSION.findall(value)):
            raise _unsafe(f"YAML has an expression of unknown origin under `{key}`")
        if key == "run" and not _is_known_script(value, scripts, known_lines):
            raise _unsafe("YAML has a script of unknown origin")
        if key == "uses" and not _PINNED_OR_LOCAL_ACTION.fullmatch(value):
            raise _unsafe(f"YAML uses `{value}`, which is not pinned to a commit")


def _unsafe(fault: str) -> BadInput:
    hint = "nothing was written; this is a fault in Gatewright, so please report it"
    return BadInput(Diagnostic(Code.UNSAFE_OUTPUT, f"generated {fault}", hint))


def _refuse_secrets(text: str) -> None:
    if TOKEN.search(text):
        raise _unsafe("text holds what looks like a key")


def _imported_modules(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [node.module or "."]
    return []


def _parse_workflow(text: str) -> list[object]:
    problems = Problems()
    parsed = read_yaml(SourceFile(Path("workflow.yml"), text), problems)
    try:
        problems.finish()
    except BadInput as error:
        raise _unsafe(f"YAML does not parse: {error}") from error
    return [document.value for document in parsed.documents]


def _workflow_templates() -> str:
    """Return the text of all workflow templates, joined."""
    return "".join(file.read_text("utf-8") for file in (TEMPLATES / "workflow").rglob("*.j2"))


def _known_expressions(templates: str, names: Iterable[str]) -> set[str]:
    """Return the templates' expressions, with each of the names wherever one belongs."""
    # The empty name keeps the other expressions known when there is no other.
    names = ["", *names]
    expressions: set[str] = set()
    for expression in _EXPRESSION.findall(templates):
        expressions.update(_NAME_PLACEHOLDER.sub(name, expression) for name in names)
    return expressions


def _is_known_script(script: str, user_scripts: Collection[str], known_lines: set[str]) -> bool:
    # An expression in a script is pasted into the shell's code.
    if "${{" in script:
        return False
    if script in user_scripts:
        return True
    lines = map(str.strip, script.splitlines())
    return all(line in known_lines or _INSTALL_LINE.fullmatch(line) for line in lines)


def _texts_by_key(key: str, value: object) -> Iterator[tuple[str, str]]:
    """Yield every text in the value, keys included, with the key that it stands under."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield "key", name
            # An action's input or a variable may have any name, even `run`.
            yield from _texts_by_key(key if key in ("with", "env") else name, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts_by_key(key, inner)
    elif isinstance(value, str):
        yield key, value
