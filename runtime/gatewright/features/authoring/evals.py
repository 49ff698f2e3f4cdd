"""Draft an eval, and a gate for it, from a brief."""

from collections.abc import Iterator

from gatewright.compiler.drafts import DraftMapping, Drafts, as_id
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Plan
from gatewright.features.authoring.briefs import require_complete
from gatewright.features.authoring.new_cases import CaseDrafter, NewCases
from gatewright.features.authoring.writer import add_written_cases
from gatewright.spec.brief import BriefManifest
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.models import Mode


def draft_eval(
    plan: Plan, brief: Declared[BriefManifest], id: str, writer_count: int, mode: Mode
) -> tuple[Drafts, NewCases]:
    """Return the manifests to write, and their cases.

    The cases are the brief's examples, and up to `writer_count` more from the Project's writer.
    """
    _require_final(plan, brief)
    _require_free_id(plan, id)
    drafter = CaseDrafter(plan, brief.manifest)
    examples = drafter.add_brief_examples()
    if writer_count:
        add_written_cases(plan, drafter, examples, writer_count, mode)
    if not drafter.new.cases:
        raise BadInput(*_why_no_case(drafter.new))
    return _manifests(plan, brief.manifest, id, drafter.new.cases), drafter.new


def _require_final(plan: Plan, brief: Declared[BriefManifest]) -> None:
    require_complete(plan, brief)
    manifest = brief.manifest
    if manifest.status != "final":
        hint = f"run `gatewright brief finalize {manifest.id}`"
        raise BadInput(Diagnostic(Code.USAGE, f"the brief `{manifest.id}` is a draft", hint))


def _require_free_id(plan: Plan, id: str) -> None:
    """Raise BadInput if an eval has the id, so that this is known before the writer is paid."""
    Drafts(plan).add("", {"kind": "Eval", "id": id})


def _why_no_case(new: NewCases) -> Iterator[Diagnostic]:
    for rejected in new.left_out:
        message = f"`{rejected.input}` gives no case: {rejected.reason}"
        yield Diagnostic(Code.NO_CHECK, message, "mend it in the brief")


def _manifests(plan: Plan, brief: BriefManifest, id: str, cases: list[DraftMapping]) -> Drafts:
    eval: DraftMapping = {
        "kind": "Eval",
        "id": id,
        "brief": brief.id,
        "generated": True,
        "cases": cases,
    }
    gate_id = as_id(id, plan.gates)
    gate: DraftMapping = {"kind": "Gate", "id": gate_id, "target": brief.target, "eval": id}
    heading = f"A draft until `gatewright evals approve {id}`, and again after any edit."
    drafts = Drafts(plan)
    drafts.add(f"evals/{id}.yaml", eval, gate, heading=heading)
    return drafts
