"""Give an agent a request as Agent Workbench does: in files, variables and named arguments.

Workers import this module, so it needs the standard library only.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

# The agent gets each of these keys of its `spec` as JSON, in a variable like `AWB_TOOLS_JSON`.
_SPEC_KEYS_IN_VARIABLES = (
    "prompts",
    "tools",
    "skills",
    "plugins",
    "mcps",
    "owned_paths",
    "owned_globs",
    "surface_paths",
    "required_env",
)


class WorkbenchInput(NamedTuple):
    """What an agent is given for one request."""

    variables: dict[str, str]
    # What a Python agent may ask for by name.
    arguments: dict[str, object]
    # The agent may write its output object to this file.
    output_file: Path


class _RequestFiles(NamedTuple):
    """The files through which an agent is asked and answers."""

    case: Path
    context: Path
    output: Path


def prepare_input(
    description: Mapping[str, Any], request: Mapping[str, Any], folder: Path
) -> WorkbenchInput:
    """Write the case and its context into `folder`, and return all that the agent is given.

    `description` has the agent's `spec`, `root` and `cwd`, and `request` is a Request's JSON.
    """
    files = _RequestFiles(folder / "case.json", folder / "context.json", folder / "output.json")
    case = _case_for(request)
    paths = {
        "project_root": description["root"],
        "run_dir": str(folder),
        "command_cwd": description["cwd"],
        "case_path": str(files.case),
        "output_path": str(files.output),
    }
    context = {"agent": description["spec"], "case": case, "paths": paths}
    files.case.write_text(json.dumps(case), "utf-8")
    files.context.write_text(json.dumps(context), "utf-8")

    arguments = {
        "case": case,
        "context": context,
        "spec": description["spec"],
        "project_root": Path(description["root"]),
        "run_dir": folder,
    }
    return WorkbenchInput(_variables(description, request, files), arguments, files.output)


def _case_for(request: Mapping[str, Any]) -> dict[str, object]:
    """Return a case in that tool's keys. It has no answer and no true id."""
    chain = request.get("chain")
    return {
        "id": "case",
        "input": request["input"],
        "turns": request["turns"],
        "expected": "",
        "rubric": [],
        "tags": [],
        "metadata": {"chain_context": chain} if chain else {},
        "media": [{"path": file} for file in request.get("files", ())],
    }


def _variables(
    description: Mapping[str, Any], request: Mapping[str, Any], files: _RequestFiles
) -> dict[str, str]:
    spec = description["spec"]
    text = request["input"] if isinstance(request["input"], str) else json.dumps(request["input"])
    variables = {
        # No variable can hold a null character.
        "AWB_INPUT": text.replace("\0", ""),
        "AWB_PROJECT_ROOT": description["root"],
        "AWB_AGENT_ID": spec["id"],
        "AWB_TURNS_JSON": json.dumps(request["turns"]),
        "AWB_CASE_PATH": str(files.case),
        "AWB_CONTEXT_PATH": str(files.context),
        "AWB_OUTPUT_PATH": str(files.output),
    }
    for key in _SPEC_KEYS_IN_VARIABLES:
        variables[f"AWB_{key.upper()}_JSON"] = json.dumps(spec.get(key, []))
    variables["AWB_CHAIN_CONTEXT_JSON"] = json.dumps(request.get("chain") or {})
    return variables
