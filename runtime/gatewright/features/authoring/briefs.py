"""Start, draft and finalize a brief."""

from collections.abc import Iterator, Sequence

from gatewright.compiler.drafts import Drafts, Written, as_id, said
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.manifest_edits import edit_manifest
from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.resolving.arms import switches
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.base import as_list
from gatewright.spec.brief import BriefManifest
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest

_MARK = "[TODO"
_MOST_EXAMPLES = 10
_PLACEHOLDERS: Written = {
    "goal": "[TODO: say what the agent is for]",
    "desired": ["[TODO: name a behaviour to encourage]"],
    "worse_signals": ["[TODO: name a sign that it has got worse]"],
    "examples": [
        {"input": "[TODO: what a user asks]", "expected": "[TODO: a phrase of the answer]"}
    ],
}
_HEADING = """Replace each [TODO], then run `gatewright brief finalize {id}`.
An example may also have `forbidden` phrases and `tools`. One under `scenarios` also has `turns`."""


def start_brief(plan: Plan, id: str, target: Target, given: Written) -> Drafts:
    """What is not given gets a placeholder."""
    if as_id(id) != id:
        raise BadInput(Diagnostic(Code.USAGE, f"`{id}` is no id", f"use `{as_id(id)}`"))
    drafts, head = Drafts(plan), {"kind": "Brief", "id": id, "target": target.id, "status": "draft"}
    manifest: Written = {**head, **_PLACEHOLDERS, **said(given)}
    drafts.add(f"briefs/{id}.yaml", manifest, heading=_HEADING.format(id=id))
    return drafts


def seeds(plan: Plan, target: Target) -> Written:
    """What the target's manifest, and the evals that gate it, already say."""
    system = target.prompts["system"].text if "system" in target.prompts else ""
    opening = next((line for line in system.splitlines() if line.strip() and line[0] != "#"), "")
    cases = [
        c for gate in plan.gates.values() if gate.target.id == target.id for c in gate.eval.cases
    ]
    plain = [
        c for c in cases if isinstance(c.input, str) and c.expected and not (c.turns or c.setting)
    ]
    tools = [tool for tool in target.enabled("tool") if tool.description]
    return {
        "goal": target.settings.description or opening[:300],
        "desired": [f"Calls {tool.name} where it applies: {tool.description}" for tool in tools],
        "preferred_surfaces": [name for name, is_on in switches(target).items() if is_on],
        "examples": [{"input": c.input, "expected": c.expected} for c in plain[:_MOST_EXAMPLES]],
    }


def require_whole(plan: Plan, brief: Declared[BriefManifest]) -> None:
    """Raises BadInput with all that is still to write."""
    manifest, place, problems = brief.manifest, brief.place, Problems()
    for at in _placeholders(brief.written, place):
        problems.error(Code.PLACEHOLDER, at, "this is still to write", "fill it in, or remove it")
    lists = {"desired": manifest.desired, "worse_signals": manifest.worse_signals}
    for key, texts in {"goal": [manifest.goal], **lists}.items():
        if not any(text.strip() for text in texts):
            problems.error(Code.MISSING_KEY, place / key, f"the brief has no `{key}`", "add it")
    if not (manifest.examples or manifest.scenarios):
        hint = "add one like `{input: ..., expected: ...}`"
        problems.error(Code.MISSING_KEY, place / "examples", "the brief has no example", hint)
    surfaces = read_surfaces(plan.target(manifest.target), plan.root, plan.repository).fingerprints
    known = {*surfaces, *(name.partition(":")[0] for name in surfaces)}
    for index, name in enumerate(manifest.preferred_surfaces):
        if name not in known and _MARK not in name:
            at, message = (
                place / "preferred_surfaces" / index,
                f"the target has no surface `{name}`",
            )
            problems.error(Code.DANGLING_REFERENCE, at, message, suggest(name, known))
    problems.finish()


def finalize(plan: Plan, brief: Declared[BriefManifest]) -> None:
    require_whole(plan, brief)
    edit_manifest(brief.file, "Brief", brief.manifest.id, [(("status",), "final")])


def guidance(brief: BriefManifest) -> Sequence[str]:
    return [each.guidance for each in brief.reviews if each.guidance]


def _placeholders(value: object, place: Place) -> Iterator[Place]:
    if isinstance(value, str) and (_MARK in value or value.strip().upper() in ("TODO", "TBD")):
        yield place
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(as_list(value)):
            yield from _placeholders(inner, place / key)
