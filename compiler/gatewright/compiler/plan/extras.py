"""Which of Gatewright's own extras a project needs."""

from gatewright.compiler.plan.project import Plan
from gatewright.compiler.plan.targets import Target


def needed_extras(plan: Plan) -> list[str]:
    """Return, sorted, the extras without which Gatewright cannot run this project.

    No manifest asks for `dask`, which is chosen on the command line.
    """
    extras = []
    if any(_is_mcp_client(target) for target in plan.targets.values()):
        extras.append("mcp")
    if plan.tokenizer:
        extras.append("tokenizers")
    return extras


def _is_mcp_client(target: Target) -> bool:
    """Return whether Gatewright, and not the agent's own program, calls an MCP server."""
    # One that is switched off counts too, since an experiment or the base commit may switch it on.
    has_server = any(capability.command or capability.url for capability in target.capabilities)
    return target.traits.is_model_loop and has_server
