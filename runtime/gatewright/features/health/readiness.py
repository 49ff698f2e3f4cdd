"""`gatewright check`: whether a project's results can be trusted, from files and stored runs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.rendering.pipeline import pending_changes
from gatewright.features.health.concerns import CATEGORIES, Category, Concern, at
from gatewright.features.health.gaming import gaming
from gatewright.features.health.soundness import eval_contracts, route_policies, structure, topology
from gatewright.features.health.status import GateStatus, statuses
from gatewright.features.reviews.answers import read_answers
from gatewright.gates.approval import why_unapproved
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed, suggest
from gatewright.spec.readiness import FindingSeverity, Threshold


def concerns(plan: Plan, gates: Sequence[Gate] | None, runs_dir: Path) -> list[Concern]:
    """The gravest first. With no gates named, of the whole project."""
    for code in {each.partition(":")[0] for each in plan.check.ignore} - CATEGORIES.keys():
        message = f"`check.ignore` names `{code}`, which is no finding"
        raise BadInput(Diagnostic(Code.UNKNOWN_NAME, message, suggest(code, CATEGORIES)))
    chosen = [*plan.gates.values()] if gates is None else gates
    pairs = [(gate.target, gate.eval) for gate in chosen]
    found = [] if gates else [*_of_project(plan)]
    if not plan.gates:
        pairs = [(target, eval) for target in plan.targets.values() for eval in plan.evals.values()]
    for target in {target.id: target for target, _ in pairs}.values():
        found += [*structure(plan, target), *topology(target)]
    for target, eval in {(t.id, t.prompt_variant, e.id): (t, e) for t, e in pairs}.values():
        found += [*gaming(plan, target, eval), *eval_contracts(target, eval)]
        found += route_policies(target, eval)
    if waiting := [each.checkpoint for each in read_answers(plan)]:
        message, hint = (
            f"the answers to {listed(waiting)} are not applied",
            "run `gatewright human-review apply`",
        )
        found.append(Concern("open-review", "warning", message, hint))
    for gate, status in zip(chosen, statuses(plan, chosen, runs_dir), strict=True):
        found += (each._replace(location=gate.place.location) for each in _hygiene(status))

    def is_ignored(each: Concern) -> bool:
        files = [each.location.file] if each.location else []
        names = [f.relative_to(plan.root).as_posix() for f in files if f.is_relative_to(plan.root)]
        return not {each.code, *(f"{each.code}:{n}" for n in names)}.isdisjoint(plan.check.ignore)

    kept = [each for each in dict.fromkeys(found) if not is_ignored(each)]
    order = get_args(FindingSeverity)[::-1], get_args(Category)
    return sorted(
        kept, key=lambda each: (order[0].index(each.severity), order[1].index(each.category))
    )


def fails(found: Sequence[Concern], threshold: Threshold) -> bool:
    grave = get_args(Threshold)[get_args(Threshold).index(threshold) :]
    return any(each.severity in grave for each in found)


def _of_project(plan: Plan) -> Iterator[Concern]:
    gated = {part.id for gate in plan.gates.values() for part in gate.target.parts}
    if not plan.gates:
        hint = "add a manifest with `kind: Gate`"
        yield Concern("no-gate", "warning", "the project has no gate, so nothing is enforced", hint)
    elif idle := sorted(plan.targets.keys() - gated):
        yield Concern("ungated-target", "info", f"no gate runs {listed(idle)}", "add one for each")
    for eval in plan.evals.values():
        is_gated = any(gate.eval.id == eval.id for gate in plan.gates.values())
        if not is_gated and (reason := why_unapproved(plan, eval)):
            yield Concern("draft", "info", reason, "no gate uses it yet")
    with suppress(BadInput):
        for change in pending_changes(plan)[:1]:
            message = "the generated files are absent or out of date"
            where = at(change.path) if change.before else None
            yield Concern("stale-workflow", "warning", message, "run `gatewright compile`", where)


def _hygiene(status: GateStatus) -> Iterator[Concern]:
    id, last = status.id, status.last_run
    record = f"run `gatewright baseline update {id}`"
    if status.unapproved:
        yield Concern("draft", "critical", status.unapproved, f"gate `{id}` refuses it until then")
    if status.baseline in ("missing", "damaged"):
        yield Concern(
            "missing-baseline", "warning", f"gate `{id}` has no readable baseline", record
        )
    if status.stale:
        message = f"the baseline of `{id}` is stale: {'; '.join(status.stale)}"
        yield Concern("stale-baseline", "warning", message, record)
    if status.surfaces:
        message = f"since the baseline of `{id}`: {'; '.join(status.surfaces.describe('surface'))}"
        yield Concern("drift", "info", message, f"run `gatewright gate {id}`, and then `promote`")
    if status.summary and not status.summary.passes:
        message = f"no case passes in the baseline of `{id}`, so it guards little"
        yield Concern("idle-baseline", "warning", message, "mend the target or the cases first")
    if last and last.smoke and last.is_current and status.surfaces and not status.is_measured:
        message = f"the changes to `{status.target}` have had only a smoke run"
        yield Concern("smoke-run", "warning", message, f"decide on `gatewright gate {id}`")
    if status.novel_routes:
        message = f"{listed(status.novel_routes)} took a novel route that nobody has reviewed"
        yield Concern("open-review", "warning", message, "see `gatewright path-compare`")
