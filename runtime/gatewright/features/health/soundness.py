"""Concerns about how targets and evals are built."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from gatewright.compiler.plan import Case, Eval, Plan, Target
from gatewright.compiler.repository.modules import is_python, parse_module
from gatewright.features.dialogues.lint import lint_policies
from gatewright.features.health.concerns import Concern, at
from gatewright.runtime.matching.words import fold, has_phrase
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import BadInput, closest, counted, listed
from gatewright.spec.fingerprint import fingerprint

_LONGEST_TEXT_IN_CODE = 600
_ONLY_FORBID = {"forbidden_terms", "forbidden_tools"}


def structure(plan: Plan, target: Target) -> Iterator[Concern]:
    settings = plan.check
    for file in filter(is_python, read_surfaces(target, plan.root, plan.repository).files):
        if (tree := parse_module(file)) is None:
            yield Concern("invalid-code", "critical", "it is not valid Python", "mend it", at(file))
            continue
        if (lines := len(file.read_bytes().splitlines())) > settings.max_file_lines:
            hint = "split it, so that a change can be traced to one surface"
            yield Concern("long-file", "info", f"it has {lines:,} lines", hint, at(file))
        docstrings = {id(each.value) for each in ast.walk(tree) if isinstance(each, ast.Expr)}
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                if (
                    lines := (node.end_lineno or 0) - node.lineno + 1
                ) > settings.max_function_lines:
                    message = f"`{node.name}` has {lines:,} lines"
                    yield Concern(
                        "long-function", "info", message, "split it", at(file, node.lineno)
                    )
            elif isinstance(node, ast.Constant) and id(node) not in docstrings:
                is_long = isinstance(node.value, str) and len(node.value) > _LONGEST_TEXT_IN_CODE
                if is_long:
                    message = "this long text may be a prompt"
                    hint = "declare it under `prompts`, so that it can be blamed and ablated alone"
                    yield Concern("prompt-in-code", "info", message, hint, at(file, node.lineno))


def topology(target: Target) -> Iterator[Concern]:
    """Dead ends, endless loops and unmatched routes do not get past `validate`."""
    if target.oracle_names:
        message = (
            f"`{target.id}` uses {listed(target.oracle_names)}, which a real system would not know"
        )
        yield Concern("oracle", "warning", message, "route on what the agents themselves say")
    for part in target.parts:
        if part.graph and len(part.graph.nodes) == 1 and not part.attachments:
            message = f"the workload `{part.id}` has a single node"
            yield Concern("needless-workload", "info", message, "gate that agent itself")
    alike = defaultdict(list)
    for part in target.parts[1:]:
        how = {**part.settings.written, "id": None, "description": None}
        alike[fingerprint(how)].append(part.id)
    for ids in (ids for ids in alike.values() if ids[1:]):
        message = f"in `{target.id}`, {listed(ids)} differ only in name"
        yield Concern("twin-agents", "warning", message, "use one, or give each its own prompt")


def eval_contracts(target: Target | None, eval: Eval) -> Iterator[Concern]:
    parts = target.parts if target else ()
    tools = {tool.name for part in parts for tool in part.enabled("tool")}
    # A server's tools are known only once it runs.
    is_closed = tools and not any(part.enabled("mcp") for part in parts)
    groups: dict[tuple[str, str], list[Case]] = defaultdict(list)
    named, inputs = set[str](), dict[str, Case]()
    for case in eval.cases:
        required, forbidden = (named_by(case, f"{how}_tools") for how in ("required", "forbidden"))
        named |= required | forbidden
        barred = {fold(term) for term in named_by(case, "forbidden_terms")}
        needed = [fold(term) for term in named_by(case, "required_terms")]
        answers = [fold(text) for text in as_list(case.expected)]
        clashing = [
            text for text in (*needed, *answers) if any(has_phrase(text, b) for b in barred)
        ]
        if (
            required & forbidden
            or {*needed} & {*clashing}
            or (answers and {*answers} <= {*clashing})
        ):
            groups["contradictory-checks", "would require and forbid the same thing"].append(case)
        for tool in sorted(required - tools - {"Skill"}) if is_closed else ():
            near = f" (it has `{name}`)" if (name := closest(tool, tools)) else ""
            groups["undeclared-tool", f"would need `{tool}`, which the target lacks{near}"].append(
                case
            )
        if {check.scorer for check in case.checks} <= _ONLY_FORBID:
            groups["weak-case", "would pass an empty answer"].append(case)
        elif _passes_an_echo(case):
            groups["weak-case", "would pass an agent that repeats the input"].append(case)
        if inputs.setdefault(case.input_fingerprint, case) is not case:
            groups["duplicate-input", "would repeat the input of another"].append(case)

    hints = {
        "contradictory-checks": "no answer can pass; drop one of the checks",
        "undeclared-tool": "declare the tool, or mend its name",
        "weak-case": "add a check that only a right answer meets",
        "duplicate-input": "join their checks in one case, which then counts once",
    }
    for (code, what), cases in groups.items():
        ids = listed(case.id for case in cases)
        message = f"{counted(len(cases), 'case')} of `{eval.id}` {what}: {ids}"
        is_grave = code == "contradictory-checks"
        where = cases[0].place.location
        yield Concern(code, "critical" if is_grave else "warning", message, hints[code], where)
    if unchecked := sorted(tools - named):
        message = f"no case of `{eval.id}` checks the use of {listed(unchecked)}"
        hint = "add `required_tools` to a case"
        yield Concern("unchecked-tool", "info", message, hint)


def route_policies(target: Target, eval: Eval) -> Iterator[Concern]:
    # An eval with no dialogue has nothing to say.
    with suppress(BadInput):
        for each in lint_policies(eval, target):
            message, hint = (
                f"{each.subject}: {each.message}",
                f"see `gatewright route-policy explain {eval.id}`",
            )
            yield Concern(
                "route-policy", "critical" if each.severity == "error" else "warning", message, hint
            )


def named_by(case: Case, key: str) -> set[str]:
    """What a check of that name lists, or a `process` or `trajectory` check lists to that end."""
    found = set[str]()
    for check in case.checks:
        config: object = check.config
        if isinstance(config, dict):
            calls = as_list(config.get("expected_calls")) if key == "required_tools" else []
            names = [c.get("name") if isinstance(c, dict) else c for c in calls]
            config = [*as_list(config.get(key)), *names]
        elif check.scorer != key:
            continue
        found.update(name for name in as_list(config) if isinstance(name, str))
    return found


def _passes_an_echo(case: Case) -> bool:
    checks = [check for check in case.checks if check.scorer not in _ONLY_FORBID]
    asked = fold(case.input) if isinstance(case.input, str) else ""
    return all(
        check.scorer == "contains" and any(has_phrase(asked, str(t)) for t in as_list(check.config))
        for check in checks
    )
