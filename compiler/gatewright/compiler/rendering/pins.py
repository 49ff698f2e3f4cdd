"""Adopt the action pins that someone, such as Dependabot, changed in a generated workflow."""

import re
from collections.abc import Iterable, Mapping

from gatewright.compiler.manifest_edits import Edit, edit_manifest
from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.changes import FileChange
from gatewright.compiler.repository.paths import ROOT_MANIFEST
from gatewright.spec.ci import ACTION_PATTERN, COMMIT_PATTERN, VERSION_PATTERN, Pin

_USES_LINE = re.compile(
    rf"^[ -]*uses: ({ACTION_PATTERN})@({COMMIT_PATTERN})(?: +# *({VERSION_PATTERN}))?", re.MULTILINE
)
_SHORT_HASH_LENGTH = 7


def bumped_pins(plan: Plan, changes: Iterable[FileChange]) -> dict[str, Pin]:
    """Return the pins that `compile` would overwrite and that differ from the Project's."""
    pins = {}
    for change in changes:
        text = (change.before or b"").decode(errors="replace")
        for used, commit, version in _USES_LINE.findall(text):
            # `actions/cache/save` is a folder of `actions/cache`, and has its pin.
            action = used if used in plan.ci.pins else used.rpartition("/")[0]
            current = plan.ci.pins.get(action)
            if current and current.commit != commit:
                pins[action] = Pin(commit=commit, version=version or commit[:_SHORT_HASH_LENGTH])
    return pins


def save_pins(plan: Plan, pins: Mapping[str, Pin]) -> None:
    """Write the pins under the Project's `ci.actions`."""
    edits: list[Edit] = []
    for action, pin in pins.items():
        for key, value in pin.model_dump().items():
            edits.append((("ci", "actions", action, key), value))
    edit_manifest(plan.root / ROOT_MANIFEST, "Project", None, edits)
