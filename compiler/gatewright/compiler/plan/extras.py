"""Which of Gatewright's own extras a project needs."""

from gatewright.compiler.plan.project import Plan
from gatewright.compiler.plan.targets import Target
from gatewright.compiler.repository.modules import imports_of


def needed_extras(plan: Plan) -> list[str]:
    """Return, sorted, the extras without which Gatewright cannot run this project.

    No manifest asks for `dask`, which is chosen on the command line.
    """
    for_agents = ["langgraph"] if _runs_langgraph_beside_gatewright(plan) else []
    return for_agents + own_extras(plan)


def own_extras(plan: Plan) -> list[str]:
    """Return those of them whose libraries Gatewright itself imports."""
    extras = []
    if any(_is_mcp_client(target) for target in plan.targets.values()):
        extras.append("mcp")
    if plan.tokenizer:
        extras.append("tokenizers")
    return extras


def _runs_langgraph_beside_gatewright(plan: Plan) -> bool:
    """Return whether code that imports LangGraph has no environment but Gatewright's to run in.

    Gatewright itself never imports it. A project that lists its packages gets its own version.
    """
    if any(install.language == "python" for install in plan.ci.installs):
        return False
    entry_files = [file for target in plan.targets.values() for file in target.entry_files]
    modules = imports_of(entry_files, plan.root, plan.repository).values()
    return any(
        name.partition(".")[0] == "langgraph" for module in modules for name, _ in module.imports
    )


def _is_mcp_client(target: Target) -> bool:
    """Return whether Gatewright, and not the agent's own program, calls an MCP server."""
    # One that is switched off counts too, since an experiment or the base commit may switch it on.
    has_server = any(capability.command or capability.url for capability in target.capabilities)
    return target.traits.is_model_loop and has_server
