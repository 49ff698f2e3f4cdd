"""Draft a brief, check that it is complete, and finalize it."""

from collections.abc import Iterator

from gatewright.compiler.drafts import DraftMapping, Drafts, as_id, without_empty_values
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.manifest_edits import edit_manifest
from gatewright.compiler.plan import Case, Plan, Target, switches
from gatewright.compiler.problems import Place, Problems
from gatewright.features.reviews.checkpoints import PLACEHOLDER_MARK
from gatewright.output.hiding import hidden
from gatewright.runtime.records.stored_cases import input_text
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.brief import BriefManifest, Example
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest

_MOST_EXAMPLES = 10
_GOAL_CHARACTERS = 300
_PLACEHOLDERS: DraftMapping = {
    "goal": "[TODO: say what the agent is for]",
    "desired": ["[TODO: name a behaviour to encourage]"],
    "worse_signals": ["[TODO: name a sign that it has got worse]"],
    "examples": [
        {"input": "[TODO: what a user asks]", "expected": "[TODO: a phrase of the answer]"}
    ],
}
_HEADING = """Replace each [TODO], then run `gatewright brief finalize {id}`.
An example may also have `forbidden` phrases and `tools`. One under `scenarios` also has `turns`."""


def draft_brief(plan: Plan, id: str, target: Target, content: DraftMapping) -> Drafts:
    """Return the draft of a brief, with a placeholder for each key that the content lacks."""
    if as_id(id) != id:
        raise BadInput(Diagnostic(Code.USAGE, f"`{id}` is no id", f"use `{as_id(id)}`"))
    manifest: DraftMapping = {"kind": "Brief", "id": id, "target": target.id, "status": "draft"}
    manifest |= _PLACEHOLDERS
    manifest |= without_empty_values(content)
    drafts = Drafts(plan)
    drafts.add(f"briefs/{id}.yaml", manifest, heading=_HEADING.format(id=id))
    return drafts


def content_from_target(plan: Plan, target: Target) -> DraftMapping:
    """Return the keys of a brief that follow from the target and from the evals that gate it."""
    desired = [
        f"Calls {tool.name} where it applies: {tool.description}"
        for tool in target.enabled("tool")
        if tool.description
    ]
    cases = list(_plain_cases(plan, target))[:_MOST_EXAMPLES]
    return {
        "goal": target.settings.description or _opening_of_prompt(target),
        "desired": desired,
        "preferred_surfaces": [name for name, is_on in switches(target).items() if is_on],
        "examples": [
            {"input": hidden(input_text(case)), "expected": case.expected} for case in cases
        ],
    }


def finalize_brief(plan: Plan, brief: Declared[BriefManifest]) -> None:
    """Set the brief's status to `final`, provided that it is complete."""
    require_complete(plan, brief)
    edit_manifest(brief.file, "Brief", brief.manifest.id, [(("status",), "final")])


def require_complete(plan: Plan, brief: Declared[BriefManifest]) -> None:
    """Raise BadInput with all that is still to write or to mend in the brief."""
    problems = Problems()
    for place in _placeholders(brief.written, brief.place):
        message = "this is still to write"
        problems.error(Code.PLACEHOLDER, place, message, "fill it in, or remove it")
    _check_required_keys(brief, problems)
    _check_preferred_surfaces(plan, brief, problems)
    problems.finish()


def all_examples(brief: BriefManifest) -> list[Example]:
    """Return the brief's single questions, and then its scenarios."""
    return [*brief.examples, *brief.scenarios]


def reviewer_guidance(brief: BriefManifest) -> list[str]:
    """Return the guidance that people gave at the brief's checkpoints."""
    return [review.guidance for review in brief.reviews if review.guidance]


def _opening_of_prompt(target: Target) -> str:
    """Return the first line of the system prompt that is no heading."""
    if "system" not in target.prompts:
        return ""
    for line in target.prompts["system"].text.splitlines():
        if line.strip() and not line.startswith("#"):
            return hidden(line)[:_GOAL_CHARACTERS]
    return ""


def _plain_cases(plan: Plan, target: Target) -> Iterator[Case]:
    """Yield the cases of the target's gates that are one question with an expected answer."""
    for gate in plan.gates.values():
        if gate.target.id != target.id:
            continue
        for case in gate.eval.cases:
            stands_alone = not (case.turns or case.fixture)
            if isinstance(case.input, str) and case.expected and stands_alone:
                yield case


def _placeholders(value: object, place: Place) -> Iterator[Place]:
    """Yield the place of each text within the value that is still to write."""
    if isinstance(value, str):
        if PLACEHOLDER_MARK in value or value.strip().upper() in ("TODO", "TBD"):
            yield place
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _placeholders(item, place / key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _placeholders(item, place / index)


def _check_required_keys(brief: Declared[BriefManifest], problems: Problems) -> None:
    manifest = brief.manifest
    texts_by_key = {
        "goal": [manifest.goal],
        "desired": manifest.desired,
        "worse_signals": manifest.worse_signals,
    }
    for key, texts in texts_by_key.items():
        if not any(text.strip() for text in texts):
            message = f"the brief has no `{key}`"
            problems.error(Code.MISSING_KEY, brief.place / key, message, "add it")
    if not all_examples(manifest):
        hint = "add one like `{input: ..., expected: ...}`"
        problems.error(Code.MISSING_KEY, brief.place / "examples", "the brief has no example", hint)


def _check_preferred_surfaces(
    plan: Plan, brief: Declared[BriefManifest], problems: Problems
) -> None:
    """Check that each preferred surface is one of the target's, or a kind of them."""
    target = plan.target(brief.manifest.target)
    surfaces = set(read_surfaces(target, plan.root, plan.repository).fingerprints)
    kinds = {name.partition(":")[0] for name in surfaces}
    known = surfaces | kinds
    for index, name in enumerate(brief.manifest.preferred_surfaces):
        if name not in known and PLACEHOLDER_MARK not in name:
            place = brief.place / "preferred_surfaces" / index
            message = f"the target has no surface `{name}`"
            problems.error(Code.DANGLING_REFERENCE, place, message, suggest(name, known))
