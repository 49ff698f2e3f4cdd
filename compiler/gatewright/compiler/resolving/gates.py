"""The resolving of Gate manifests."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from gatewright.compiler.loading.load import Declared, Manifests
from gatewright.compiler.plan import Eval, Gate, Target
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import BASELINES
from gatewright.compiler.resolving.gate_checks import (
    check_rules,
    check_rules_fit_eval,
    check_rules_fit_target,
    check_watch,
)
from gatewright.compiler.resolving.references import report_unknown
from gatewright.compiler.resolving.tool_names import check_declared_names
from gatewright.compiler.resolving.triggers import check_triggers
from gatewright.spec.gate import GateManifest


def resolve_gates(
    manifests: Manifests, root: Path, targets: Mapping[str, Target], evals: Mapping[str, Eval]
) -> dict[str, Gate]:
    """Return the gates in the order of their ids, without those whose target or eval is broken."""
    gates = {}
    for declared in manifests.gates:
        rules = gate_rules(declared, root)
        problems = declared.paths.problems
        check_watch(declared)
        check_rules(rules, declared.place, problems)
        target = _resolve_target(declared, targets, manifests)
        eval = _resolve_eval(declared, evals, manifests)
        if target and eval:
            check_declared_names(target, eval.cases, problems)
            check_triggers(target, eval, problems)
            gates[rules.id] = Gate(
                rules=rules,
                target=target,
                eval=eval,
                baseline_file=baseline_file(root, rules.id),
                sources=frozenset(declared.paths.named),
                place=declared.place,
            )
    return {id: gates[id] for id in sorted(gates)}


def baseline_file(root: Path, gate: str) -> Path:
    """Return the path of a gate's baseline, which need not exist."""
    return root / BASELINES / f"{gate}.json"


def gate_rules(declared: Declared[GateManifest], root: Path) -> GateManifest:
    """Return the manifest with `watch` relative to `root`, so that moving it changes no rule."""
    if not declared.manifest.watch:
        return declared.manifest
    watch = set()
    for pattern in declared.manifest.watch:
        path = declared.paths.folder / pattern.replace("\\", "/")
        watch.add(Path(os.path.relpath(path, root)).as_posix())
    return declared.manifest.model_copy(update={"watch": sorted(watch)})


def _resolve_target(
    declared: Declared[GateManifest], targets: Mapping[str, Target], manifests: Manifests
) -> Target | None:
    """Return the gate's target, with the prompt variant that the gate chooses."""
    rules = declared.manifest
    place = declared.place
    problems = declared.paths.problems

    def exists(noun: str, name: str, known: Collection[str], key: str) -> bool:
        return _check_reference(noun, name, known, place / key, manifests, problems)

    if not exists("target", rules.target, targets, "target"):
        return None
    target = targets[rules.target]
    variant = rules.prompt_variant
    if variant is not None and exists(
        "prompt variant", variant, target.prompt_variants, "prompt_variant"
    ):
        target = target.with_prompt_variant(variant)
    check_rules_fit_target(rules, target, place, problems)
    if rules.attachment:
        names = [attachment.name for attachment in target.attachments]
        exists("attachment", rules.attachment, names, "attachment")
    return target


def _resolve_eval(
    declared: Declared[GateManifest], evals: Mapping[str, Eval], manifests: Manifests
) -> Eval | None:
    rules = declared.manifest
    problems = declared.paths.problems
    # An eval whose cases could not be read is not in `evals`, but naming it is no mistake.
    eval_ids = {eval.manifest.id for eval in manifests.evals}
    if not _check_reference(
        "eval", rules.eval, eval_ids, declared.place / "eval", manifests, problems
    ):
        return None
    eval = evals.get(rules.eval)
    if eval:
        check_rules_fit_eval(rules, eval, declared.place, problems)
    return eval


def _check_reference(
    noun: str,
    name: str,
    known: Collection[str],
    place: Place,
    manifests: Manifests,
    problems: Problems,
) -> bool:
    """Return whether a name can be looked up. Report it unless its manifest is only broken."""
    if name in known:
        return not problems.is_explained(place)
    if name not in manifests.broken_ids:
        report_unknown(noun, name, known, place, problems)
    return False
