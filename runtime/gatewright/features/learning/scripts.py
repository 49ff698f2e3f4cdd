"""Find the Python and shell scripts that read one input and could be run as agents."""

import re
from pathlib import Path

from gatewright.features.learning.files import read_text
from gatewright.features.learning.findings import FoundAgent, FoundItem
from gatewright.features.learning.libraries import calls_models, has_model_url
from gatewright.features.learning.naming import id_from_file, suggests_agent
from gatewright.features.learning.python_code.program import Program

_SHELL_READS_INPUT = re.compile(r"/dev/stdin|\$\(cat\)")
_BASH_SHEBANG = re.compile(r"#!.*bash")


def python_scripts(program: Program) -> list[FoundItem]:
    """Return the modules that read their input, and that call a model or look like an agent."""
    with_model = program.importing_library(calls_models)
    return [
        FoundItem(file.stem, file)
        for file, scan in program.scans.items()
        if scan.reads_input and (file in with_model or _looks_like_an_agent(file))
    ]


def shell_scripts(files: list[Path]) -> list[FoundItem]:
    """Return those of the shell scripts that read their input and look like an agent."""
    return [
        FoundItem(file.stem, file)
        for file in files
        if _SHELL_READS_INPUT.search(read_text(file)) and _looks_like_an_agent(file)
    ]


def describe_shell_script(script: FoundItem, root: Path) -> FoundAgent:
    """Describe the agent that the command adapter would run as this script."""
    file = script.file
    shell = "bash" if _BASH_SHEBANG.match(read_text(file)) else "sh"
    command = [shell, file.relative_to(root).as_posix()]
    return FoundAgent(script, id_from_file(file), command=command, source_files=[file])


def _looks_like_an_agent(script: Path) -> bool:
    return suggests_agent(id_from_file(script)) or has_model_url(read_text(script))
