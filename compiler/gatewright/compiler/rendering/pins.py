"""Take over the action pins that someone, such as Dependabot, changed in a generated workflow."""

import re
from collections.abc import Iterable

from gatewright.compiler.manifest_edits import edit_manifest
from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.outputs import Change
from gatewright.compiler.repository.paths import ROOT_MANIFEST
from gatewright.spec.ci import ACTION, COMMIT, VERSION, Pin

_USES = re.compile(rf"^[ -]*uses: ({ACTION})@({COMMIT})(?: +# *({VERSION}))?", re.MULTILINE)


def bumped_pins(plan: Plan, changes: Iterable[Change]) -> dict[str, Pin]:
    """Those in the files that `compile` would overwrite, where they differ from the Project's."""
    return {
        action: Pin(commit=commit, version=version or commit[:7])
        for change in changes
        for action, commit, version in _USES.findall(
            (change.before or b"").decode(errors="replace")
        )
        if action in plan.ci.pins and plan.ci.pins[action].commit != commit
    }


def adopt(plan: Plan, pins: dict[str, Pin]) -> None:
    edits = [
        (("ci", "actions", action, key), value)
        for action, pin in pins.items()
        for key, value in pin.model_dump().items()
    ]
    edit_manifest(plan.root / ROOT_MANIFEST, "Project", None, edits)
