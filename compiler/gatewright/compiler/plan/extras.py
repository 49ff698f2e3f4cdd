"""Which of Gatewright's own extras a project needs."""

from pathlib import Path

from gatewright.compiler.plan.project import Plan
from gatewright.compiler.plan.targets import Target
from gatewright.compiler.repository.modules import imports_of


def needed_extras(plan: Plan) -> list[str]:
    """Return, sorted, the extras that the workflow installs.

    No manifest asks for `dask`, which is chosen on the command line.
    """
    targets = list(plan.targets.values())
    extras = set(own_extras(plan))
    if any(map(_has_mcp_server, targets)):
        extras.add("mcp")
    workloads = [target for target in targets if target.settings.is_workload]
    extras |= _imported_packages(workloads, plan) & {"langgraph"}
    if not plan.ci.has_own_environment:
        extras |= _imported_packages(targets, plan) & {"langgraph", "mcp"}
    return sorted(extras)


def own_extras(plan: Plan) -> list[str]:
    """Return those of them whose libraries Gatewright itself imports."""
    extras = []
    if any(_is_mcp_client(target) for target in plan.targets.values()):
        extras.append("mcp")
    if plan.tokenizer:
        extras.append("tokenizers")
    return extras


def _imported_packages(targets: list[Target], plan: Plan) -> set[str]:
    """Return the top-level names that the code of these targets imports."""
    files: list[Path] = []
    for target in targets:
        files += target.entry_files
        files += [file for server in target.enabled("mcp") for file in server.files]
    modules = imports_of(files, plan.root, plan.repository).values()
    return {name.partition(".")[0] for module in modules for name, _ in module.imports}


def _is_mcp_client(target: Target) -> bool:
    """Return whether Gatewright, and not the agent's own program, calls an MCP server."""
    return target.traits.is_model_loop and _has_mcp_server(target)


def _has_mcp_server(target: Target) -> bool:
    # One that is switched off counts too, since an experiment or the base commit may switch it on.
    return any(capability.command or capability.url for capability in target.capabilities)
