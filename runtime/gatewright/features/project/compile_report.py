"""Reports of generated files."""

from collections.abc import Iterator, Sequence

from pydantic import JsonValue

from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.outputs import Change
from gatewright.compiler.rendering.pins import bumped_pins
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import line
from gatewright.output.text import shown_path
from gatewright.spec.diagnostics import counted

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def change_lines(changes: Sequence[Change], plan: Plan, as_diff: bool) -> Iterator[Block]:
    for change in changes:
        if as_diff:
            for text in change.diff(shown_path(change.path, plan.repository)):
                yield line((text, _DIFF_STYLES.get(text[:1], "")))
        else:
            yield line(f"{change.action}d {shown_path(change.path)}")
    if as_diff:
        folder = shown_path(plan.root, plan.repository)
        where = "" if folder == "." else f" in {folder}"
        stale = f"Stale: {counted(len(changes), 'generated file')}. "
        yield Blank()
        yield line((stale, "bold red"), f"Run `gatewright compile`{where} and commit the result.")
        if bumped_pins(plan, changes):
            yield line(
                "To keep the files' action pins, as after a Dependabot bump, add `--adopt-pins`."
            )


def changes_json(changes: Sequence[Change], plan: Plan) -> list[JsonValue]:
    return [
        {
            "file": shown_path(change.path),
            "action": change.action,
            "diff": "\n".join(change.diff(shown_path(change.path, plan.repository))),
        }
        for change in changes
    ]
