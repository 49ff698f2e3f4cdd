"""A new skill or agent, to fill in."""

import re
from pathlib import Path

from gatewright.compiler.definitions.definition import NOT_AGENTS, SKILL_FILE, Kind
from gatewright.compiler.rendering.templating import fill, quoted
from gatewright.compiler.repository.files import write_new
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

# What the Agent Skills specification allows.
_NAME = re.compile(r"(?=.{1,64}\Z)[a-z0-9]+(-[a-z0-9]+)*")


def scaffold_definition(kind: Kind, name: str, folder: Path | None) -> Path:
    if not _NAME.fullmatch(name):
        like = "-".join(re.findall("[a-z0-9]+", name.casefold()))[:64].strip("-") or "my-name"
        hint = f"use up to 64 lower-case letters, digits and single hyphens, such as `{like}`"
        raise BadInput(Diagnostic(Code.USAGE, f"`{name}` cannot name a {kind}", hint))
    homes = Path(f"{kind}s"), Path(".claude", f"{kind}s")
    folder = folder or next((home for home in homes if home.is_dir()), homes[0])
    file = folder / name / SKILL_FILE if kind == "skill" else folder / f"{name}.md"
    if kind == "agent" and (name in NOT_AGENTS or folder.resolve().name != "agents"):
        file = file.with_suffix(".agent.md")
    write_new(file, fill(f"new/{kind}.md.j2", name=quoted(name)))
    return file
