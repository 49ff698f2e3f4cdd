"""The report of `gatewright compile`."""

from collections.abc import Iterator, Sequence

from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.changes import FileChange
from gatewright.output.blocks import Blank, Block, Line, Span
from gatewright.output.text import shown_path
from gatewright.spec.diagnostics import counted

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def compile_blocks(changes: Sequence[FileChange], plan: Plan, check_only: bool) -> Iterator[Block]:
    """List the files that were changed or, with `check_only`, show how the stale ones differ."""
    if changes and check_only:
        yield from _stale_blocks(changes, plan)
    elif changes:
        for change in changes:
            yield Line(f"{change.action}d {shown_path(change.path)}")
    elif plan.has_check:
        yield Line("The generated files are up to date.")

    if plan.has_workflows:
        return
    if not plan.has_check:
        yield Line("The project has no gate and no `lint`, so it has no workflow.")
    if any(change.path.parent == plan.workflow_file().parent for change in changes):
        yield Line("A required check would now stay pending: stop requiring it.")


def change_json(change: FileChange, plan: Plan) -> dict[str, object]:
    """Return a change as `--json` prints it."""
    return {
        "file": shown_path(change.path),
        "action": change.action,
        "diff": "\n".join(_diff_lines(change, plan)),
    }


def _stale_blocks(changes: Sequence[FileChange], plan: Plan) -> Iterator[Block]:
    from gatewright.compiler.rendering.pins import bumped_pins

    for change in changes:
        for text in _diff_lines(change, plan):
            yield Line(Span(text, _DIFF_STYLES.get(text[:1], "")))
    yield Blank()

    folder = shown_path(plan.root, plan.repository)
    where = "" if folder == "." else f" in {folder}"
    verdict = Span(f"Stale: {counted(len(changes), 'generated file')}. ", "bold red")
    yield Line(verdict, f"Run `gatewright compile`{where} and commit the result.")
    if bumped_pins(plan, changes):
        advice = "To keep the files' action pins, as after a Dependabot bump, add `--adopt-pins`."
        yield Line(advice)


def _diff_lines(change: FileChange, plan: Plan) -> list[str]:
    return change.diff(shown_path(change.path, plan.repository))
