"""The lines of a CODEOWNERS file that put a project's bar under review."""

import re
from collections.abc import Iterator, Sequence

from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.render import SESSIONS_FILE
from gatewright.compiler.repository.paths import BASELINES
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

_OWNER = re.compile(r"@[\w.-]+(/[\w.-]+)?|[\w.+-]+@[\w.-]+")


def codeowners_lines(plan: Plan, owners: Sequence[str]) -> Iterator[str]:
    for owner in owners:
        if not _OWNER.fullmatch(owner):
            hint = "write `@user`, `@org/team` or an e-mail address"
            raise BadInput(Diagnostic(Code.USAGE, f"`{owner}` is no code owner", hint))
    folders = [
        ".github",
        *(plan.name(plan.root / name) for name in (BASELINES, "recordings", "approvals")),
    ]
    files = {plan.name(file) for file in (*plan.manifest_files, plan.root / SESSIONS_FILE)}
    files.update(*(gate.eval.sources for gate in plan.gates.values()))
    # A wheel of Gatewright, or a requirement, could stand in for the judge of the check.
    files.update(name for name in plan.ci.sources if (plan.repository / name).is_file())

    yield "# Gatewright: the bar that changes are held to. Keep this last, as the last match wins."
    for path in (*(f"{folder}/" for folder in folders), *sorted(files)):
        # CODEOWNERS has no way to escape most of these, and `?` matches any one character.
        pattern = re.sub(r"[\s#*\[\]\\]", "?", path)
        yield f"/{pattern} {' '.join(owners)}"
