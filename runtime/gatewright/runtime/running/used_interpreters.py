"""Work out which Python interpreters a target and an eval's scorers run under."""

from collections.abc import Iterator, Sequence

from gatewright.compiler.plan import Eval, Target
from gatewright.compiler.repository.interpreter import Interpreter
from gatewright.runtime.records.used_interpreter import UsedInterpreter
from gatewright.runtime.setup.command_python import interpreter_of_command
from gatewright.runtime.setup.interpreter_check import facts_of
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.worker.parent.placing import setup_for_attachments, setup_for_scorer


def used_interpreters(setup: RunSetup, eval: Eval | None) -> list[UsedInterpreter]:
    """Return the interpreters of a run. There are none if it runs no Python of the user's."""
    users: dict[Interpreter, list[str]] = {}
    for part_setup in setup.for_parts():
        for interpreter in dict.fromkeys(own_interpreters(part_setup)):
            users.setdefault(interpreter, []).append(part_setup.target.id)
    scorers = sorted(eval.entrypoints) if eval else ()
    for interpreter in dict.fromkeys(setup_for_scorer(setup, name).interpreter for name in scorers):
        users.setdefault(interpreter, []).append("scorers")
    return [as_used(interpreter, names, setup) for interpreter, names in users.items()]


def own_interpreters(setup: RunSetup) -> Iterator[Interpreter]:
    """Yield the interpreters of the target's code, tools and commands, without its members'."""
    for worker_setup in worker_setups(setup):
        yield worker_setup.interpreter
    for command in commands_of(setup.target):
        interpreter = interpreter_of_command(command, setup)
        if interpreter:
            yield interpreter


def commands_of(target: Target) -> list[Sequence[str]]:
    """Return the commands that Gatewright starts for a target: its own, and its MCP servers'."""
    commands = [target.settings.command]
    if target.traits.is_model_loop:
        commands += [server.command or () for server in target.enabled("mcp")]
    return list(filter(None, commands))


def worker_setups(setup: RunSetup) -> Iterator[RunSetup]:
    """Yield the set-ups of any workers for the target's own code and tools, and its attachments."""
    target = setup.target
    has_functions = any(tool.entrypoint for tool in target.enabled("tool"))
    if target.traits.runs_in_worker or (target.traits.is_model_loop and has_functions):
        yield setup
    if target.attachments:
        yield setup_for_attachments(setup)


def as_used(interpreter: Interpreter, used_by: list[str], setup: RunSetup) -> UsedInterpreter:
    """Return the record of an interpreter, with the version that it reports."""
    facts = facts_of(interpreter, setup.root)
    return UsedInterpreter(
        executable=str(interpreter.executable),
        version=facts.version_text if facts else None,
        reason=interpreter.reason,
        used_by=used_by,
    )
