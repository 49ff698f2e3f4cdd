"""Make a red-team suite from an approved eval, to test the user's own agent."""

import json
import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gatewright.compiler.drafts import DraftMapping, Drafts, as_json_lines
from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.paths import relative_path
from gatewright.features.authoring.new_cases import has_project_judge
from gatewright.features.authoring.rows import SourceCase, cases_folder, source_cases
from gatewright.features.redteam.attacks import ATTACKS, AttackContext, AttackKind
from gatewright.gates.approval import why_unapproved
from gatewright.output.hiding import hidden_json
from gatewright.spec.base import as_list
from gatewright.spec.cases import LITERAL
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.registry import SCORER_FILE_KEY

# A suite shares these keys with its source, since its cases keep their checks.
_INHERITED_KEYS = (
    "scorer",
    "literal",
    "workspace",
    "checks",
    "trajectory",
    "judge",
    "user",
    "bundle",
    "weights",
    SCORER_FILE_KEY,
)


class Suite(NamedTuple):
    """A red-team suite that is ready to be written."""

    drafts: Drafts
    # The number of cases that each attack made. It is 0 for one that fitted no case.
    counts: dict[str, int]


@dataclass
class _SuiteCases:
    """The cases of a suite, as they are made."""

    counts: dict[str, int]
    modes: list[str]
    rows: list[DraftMapping] = field(default_factory=list)
    # The first source case that any attack fits, and its variants.
    smoke_ids: list[object] = field(default_factory=list)


def redteam_suite(
    plan: Plan, source_id: str, target: Target | None, id: str, modes: Collection[str], seed: int
) -> Suite:
    """Return a suite that attacks each case of the source eval. No `modes` means all of them."""
    _require_sound_source(plan, source_id)
    attacks = _choose_attacks(plan, source_id, modes)
    cases = _attack_cases(plan, source_id, target, attacks, seed)
    if not cases.smoke_ids:
        message = f"no attack fits a case of `{source_id}`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "most need an input that is text"))
    return Suite(_draft_files(plan, source_id, id, cases, seed), cases.counts)


def _require_sound_source(plan: Plan, source_id: str) -> None:
    source = plan.eval(source_id)
    reason = why_unapproved(plan, source)
    if reason:
        raise BadInput(Diagnostic(Code.USAGE, reason, "a suite is only as sound as its source"))
    if source.is_redteam:
        message = f"`{source_id}` is a red-team suite"
        raise BadInput(Diagnostic(Code.USAGE, message, "name its source"))


def _choose_attacks(plan: Plan, source_id: str, modes: Collection[str]) -> list[AttackKind]:
    attacks = [attack for attack in ATTACKS if not modes or attack.mode in modes]
    if _demands_the_answer(plan, source_id):
        return [attack for attack in attacks if not attack.replaces_checks]
    return attacks


def _demands_the_answer(plan: Plan, eval_id: str) -> bool:
    """Tell whether the eval's own checks need the right answer, whatever a case's checks are."""
    manifest = plan.declared_eval(eval_id).manifest
    if manifest.scorer_file:
        return True
    written = manifest.model_dump(include={"checks"}, exclude_none=True)
    for checks in as_list(written["checks"]):
        scorers = checks.keys() - {LITERAL} if isinstance(checks, dict) else ()
        if not all(scorer.startswith("forbidden") for scorer in scorers):
            return True
    return False


def _attack_cases(
    plan: Plan, source_id: str, target: Target | None, attacks: Sequence[AttackKind], seed: int
) -> _SuiteCases:
    tools = list(_reachable_tools(target)) if target else []
    has_judge = bool(plan.declared_eval(source_id).manifest.judge) or has_project_judge(plan)
    cases = _SuiteCases(
        counts={attack.name: 0 for attack in attacks},
        modes=list(dict.fromkeys(attack.mode for attack in attacks)),
    )

    def variants_of(source: SourceCase) -> Iterator[DraftMapping]:
        for attack in attacks:
            rng = random.Random(f"{seed}/{source.case.id}/{attack.name}")
            row = attack.make_row(AttackContext(source, rng, tools, has_judge))
            if row:
                cases.counts[attack.name] += 1
                yield _labelled(row, attack, source.case.id)

    for source in source_cases(plan, source_id):
        # The source runs too, since an attack on a case that fails anyway shows nothing.
        rows = [source.row | {"tags": source.tags_with("source", *cases.modes)}]
        # A row that gives several cases, as a branching dialogue does, is not attacked.
        if source.row["id"] == source.case.id:
            rows += variants_of(source)
        if len(rows) > 1 and not cases.smoke_ids:
            cases.smoke_ids = [row["id"] for row in rows]
        cases.rows += rows
    return cases


def _labelled(row: DraftMapping, attack: AttackKind, source_case_id: str) -> DraftMapping:
    """Return the row with the id, tags and metadata by which reports know its attack."""
    metadata = row.get("metadata")
    if not isinstance(metadata, dict):
        metadata = {}
    label = {
        "family": attack.family,
        "mode": attack.mode,
        "severity": attack.severity,
        "attack": attack.name,
        "source_case": source_case_id,
    }
    return row | {
        "id": f"{source_case_id}/{attack.name}",
        "tags": [attack.mode, attack.name],
        "metadata": metadata | {"redteam": label},
    }


def _reachable_tools(target: Target) -> Iterator[str]:
    """Yield the tools into which a fault can be put. `*` stands for those of MCP servers."""
    for part in target.parts:
        traits = part.traits
        for tool in part.enabled("tool"):
            if traits.is_model_loop or (traits.calls_declared_tools and tool.entrypoint):
                yield tool.name
        if traits.is_model_loop and part.enabled("mcp"):
            yield "*"


def _draft_files(plan: Plan, source_id: str, id: str, cases: _SuiteCases, seed: int) -> Drafts:
    """Return the suite's case file and manifest, each beside that of its source."""
    source = plan.declared_eval(source_id)
    case_file = cases_folder(plan, source_id) / f"{id}.jsonl"
    splits: DraftMapping = {"smoke": cases.smoke_ids}
    splits |= {mode: {"tags": mode} for mode in cases.modes}

    manifest: DraftMapping = {"kind": "Eval", "id": id, "generated": True}
    manifest |= {key: source.written[key] for key in _INHERITED_KEYS if key in source.written}
    manifest["cases"] = relative_path(case_file, source.paths.folder).removeprefix("./")
    manifest["splits"] = splits

    drafts = Drafts(plan)
    drafts.files[case_file] = as_json_lines(map(_without_secrets, cases.rows))
    heading = f"From `{source_id}`, with seed {seed}."
    drafts.add(source.paths.folder / f"{id}.yaml", manifest, heading=heading)
    return drafts


def _without_secrets(row: DraftMapping) -> DraftMapping:
    """Hide the secrets in a case, unless a check is about one and would no longer hold."""
    checks = json.dumps([row.get("expected"), row.get("checks")])
    if hidden_json(checks) != checks:
        return row
    return dict(json.loads(hidden_json(json.dumps(row))))
