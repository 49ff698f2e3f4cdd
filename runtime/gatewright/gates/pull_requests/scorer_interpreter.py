"""Whether a change has the project's scorers run somewhere that may score answers differently.

Scorers run under their target's interpreter. So `python`, which for the agent is an edit like any
other, can also change how it is measured.
"""

from pathlib import Path

from gatewright.compiler.plan import Gate, Plan, Target
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.interpreter import Interpreter, find_interpreter
from gatewright.compiler.repository.modules import imports_of, unresolved_names
from gatewright.gates.pull_requests.base_commit import BaseCommit


def moves_scorers(old: Target, gate: Gate, base: BaseCommit) -> bool:
    """Return whether an edit of `python` gives the eval's scorers other packages."""
    head = base.head
    before = _interpreter_of(old, head)
    after = _interpreter_of(gate.target, head)
    if before.executable == after.executable:
        return False
    if _is_committed(after.executable, head):
        # It is the change's own program, and may do anything.
        return True
    return before.prefix != after.prefix and _import_packages(gate, head)


def _interpreter_of(target: Target, plan: Plan) -> Interpreter:
    """Return the target's interpreter as the manifest has it, whatever this machine activates."""
    found = find_interpreter(target.settings.python, plan.root, plan.repository, {"PATH": ""})
    if found.reason == "gatewright":
        return Interpreter.of_environment(plan.root / ".venv", ".venv")
    return found


def _is_committed(file: Path, plan: Plan) -> bool:
    if not file.is_relative_to(plan.repository):
        return False
    return bool(git(plan.repository, "--literal-pathspecs", "ls-files", "--", plan.name(file)))


def _import_packages(gate: Gate, plan: Plan) -> bool:
    """Return whether the eval's scorers import anything that an environment has to provide."""
    files = [file for files in gate.eval.code.values() for file in files]
    modules = imports_of(files, plan.root, plan.repository)
    return bool(unresolved_names(modules.values()) - {"gatewright"})
