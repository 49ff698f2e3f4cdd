"""The back half of the compiler, which brings the generated files in line with the Plan."""

from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.changes import FileChange, compare_with_disk, write_changes
from gatewright.compiler.rendering.editor_schema import write_editor_schema
from gatewright.compiler.rendering.render import render
from gatewright.compiler.rendering.verify import verify


def compile_plan(plan: Plan, *, check_only: bool) -> list[FileChange]:
    """Render, verify, compare and, unless `check_only` is set, write. Return what differed.

    Raise BadInput, before anything is written, rather than overwrite a file that is not ours.
    """
    files = render(plan)
    verify(files, plan)
    changes = compare_with_disk(files, plan)
    if not check_only:
        write_changes(changes)
        write_editor_schema(plan.root, plan.repository)
    return changes


def pending_changes(plan: Plan) -> list[FileChange]:
    """Return what `gatewright compile` would change."""
    return compile_plan(plan, check_only=True)
