"""Whether a Python agent can tell that an experiment has switched one of its surfaces off."""

import ast

from gatewright.compiler.plan import Experiment
from gatewright.compiler.repository.modules import parse_module

_FRAMEWORKS = ("agents", "google.adk", "langchain", "langgraph", "pydantic_ai")


def why_switches_are_unseen(experiment: Experiment) -> str | None:
    """Return a warning if the agent lacks a `context`, the only way to learn of a switch."""
    settings = experiment.target.settings
    name = (settings.entrypoint or "").partition(":")[2]
    if not name or settings.is_workload or settings.convention:
        return None
    if not _switches_surfaces(experiment):
        return None
    for file in experiment.target.entry_files:
        module = parse_module(file)
        if module is None:
            continue
        if _is_framework_object(name, module):
            return f"`{name}` is a framework's agent, so it cannot tell that a surface is off"
        if _takes_only_the_input(name, module):
            return f"`{name}` takes no `context`, so it cannot tell that a surface is off"
    return None


def _switches_surfaces(experiment: Experiment) -> bool:
    return bool(experiment.surfaces) or any(":" in factor for factor in experiment.manifest.vary)


def _is_framework_object(name: str, module: ast.Module) -> bool:
    """Return whether a module that imports a framework binds `name` to the result of a call."""
    imported = [node.module or "" for node in module.body if isinstance(node, ast.ImportFrom)]
    bound_to_calls = [
        ast.unparse(node.targets[0])
        for node in module.body
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
    ]
    return name in bound_to_calls and any(source.startswith(_FRAMEWORKS) for source in imported)


def _takes_only_the_input(name: str, module: ast.Module) -> bool:
    """Return whether the module defines `name` as a function of one argument."""
    signatures = [
        node.args
        for node in module.body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name
    ]
    return any(len(signature.args) == 1 and not signature.vararg for signature in signatures)
