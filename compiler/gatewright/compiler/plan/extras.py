"""Which of Gatewright's own extras a project needs."""

from gatewright.compiler.plan.project import Plan
from gatewright.compiler.plan.targets import Target
from gatewright.compiler.repository.modules import imports_of


def needed_extras(plan: Plan) -> list[str]:
    """Return, sorted, the extras without which Gatewright cannot run this project.

    No manifest asks for `dask`, which is chosen on the command line.
    """
    return sorted(_extras_for_agents(plan).union(own_extras(plan)))


def own_extras(plan: Plan) -> list[str]:
    """Return those of them whose libraries Gatewright itself imports."""
    extras = []
    if any(_is_mcp_client(target) for target in plan.targets.values()):
        extras.append("mcp")
    if plan.tokenizer:
        extras.append("tokenizers")
    return extras


def _extras_for_agents(plan: Plan) -> set[str]:
    """Return those that the project's code imports, if it has no environment but Gatewright's."""
    if any(install.language == "python" for install in plan.ci.installs):
        return set()
    files = []
    for target in plan.targets.values():
        files += target.entry_files
        files += [file for server in target.enabled("mcp") for file in server.files]
    modules = imports_of(files, plan.root, plan.repository).values()
    imported = {name.partition(".")[0] for module in modules for name, _ in module.imports}
    return imported & {"langgraph", "mcp"}


def _is_mcp_client(target: Target) -> bool:
    """Return whether Gatewright, and not the agent's own program, calls an MCP server."""
    # One that is switched off counts too, since an experiment or the base commit may switch it on.
    has_server = any(capability.command or capability.url for capability in target.capabilities)
    return target.traits.is_model_loop and has_server
