"""Findings about an eval's cases: those that no answer can pass, and those that prove little."""

from collections import defaultdict
from collections.abc import Iterator, Set
from typing import NamedTuple

from gatewright.compiler.plan import Case, Eval, Target
from gatewright.features.dialogues.lint import lint_policies
from gatewright.features.health.findings import CheckCode
from gatewright.runtime.matching.phrases import searchable
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import BadInput, Diagnostic, Severity, closest, counted, listed

_FORBIDDING_SCORERS = {"forbidden_terms", "forbidden_tools"}
# The tool that loads a skill needs no declaration.
_SKILL_TOOL = "Skill"


class _CaseFlaw(NamedTuple):
    """Something wrong with a case. All the cases that share it make one finding."""

    code: CheckCode
    # It completes a sentence such as "2 cases of `refunds` ...".
    predicate: str
    hint: str
    severity: Severity = "warning"


_CONTRADICTION = _CaseFlaw(
    CheckCode.CONTRADICTORY_CHECKS,
    "would require and forbid the same thing",
    "no answer can pass; drop one of the checks",
    "error",
)
_WEAK_CASE_HINT = "add a check that only a right answer meets"
_PASSES_SILENCE = _CaseFlaw(CheckCode.WEAK_CASE, "would pass an empty answer", _WEAK_CASE_HINT)
_PASSES_AN_ECHO = _CaseFlaw(
    CheckCode.WEAK_CASE, "would pass an agent that repeats the input", _WEAK_CASE_HINT
)
_DUPLICATE_INPUT = _CaseFlaw(
    CheckCode.DUPLICATE_INPUT,
    "would repeat the input of another",
    "join their checks in one case, which then counts once",
)


def eval_findings(target: Target | None, eval: Eval) -> Iterator[Diagnostic]:
    """Yield the flaws of the eval's cases. With a target, compare them with its tools too."""
    tools = _declared_tools(target)
    known_tools = None
    if target and tools and not _has_mcp_server(target):
        known_tools = tools

    for flaw, cases in _cases_by_flaw(eval, known_tools).items():
        ids = listed(case.id for case in cases)
        message = f"{counted(len(cases), 'case')} of `{eval.id}` {flaw.predicate}: {ids}"
        yield Diagnostic(flaw.code, message, flaw.hint, cases[0].place.location, flaw.severity)

    unchecked = sorted(tools - _checked_tools(eval))
    if unchecked:
        message = f"no case of `{eval.id}` checks the use of {listed(unchecked)}"
        hint = "add `required_tools` to a case"
        yield Diagnostic(CheckCode.UNCHECKED_TOOL, message, hint, severity="info")


def route_policy_findings(target: Target, eval: Eval) -> Iterator[Diagnostic]:
    """Yield what the lint of route policies says of the eval's dialogues."""
    try:
        diagnostics = list(lint_policies(eval, target))
    except BadInput:
        # The eval has no dialogue.
        return
    hint = f"see `gatewright route-policy explain {eval.id}`"
    for diagnostic in diagnostics:
        message = f"{diagnostic.subject}: {diagnostic.message}"
        severity: Severity = "error" if diagnostic.severity == "error" else "warning"
        yield Diagnostic(CheckCode.ROUTE_POLICY, message, hint, severity=severity)


def listed_under(case: Case, key: str) -> set[str]:
    """Return the tools or terms that a case lists under a key such as `required_tools`.

    The key may be a check of its own, or a setting of a `process` or `trajectory` check.
    """
    names: set[str] = set()
    for check in case.checks:
        entries: list[object] = []
        if isinstance(check.config, dict):
            entries += as_list(check.config.get(key))
            if key == "required_tools":
                entries += map(_tool_of_call, as_list(check.config.get("expected_calls")))
        elif check.scorer == key:
            entries += as_list(check.config)
        names.update(entry for entry in entries if isinstance(entry, str))
    return names


def _tool_of_call(expected_call: object) -> object:
    if isinstance(expected_call, dict):
        return expected_call.get("name")
    return expected_call


def _declared_tools(target: Target | None) -> set[str]:
    tools: set[str] = set()
    if target:
        for part in target.parts:
            tools.update(tool.name for tool in part.enabled("tool"))
    return tools


def _has_mcp_server(target: Target) -> bool:
    """Return whether the target has a server, whose tools are known only once it runs."""
    return any(part.enabled("mcp") for part in target.parts)


def _checked_tools(eval: Eval) -> set[str]:
    tools: set[str] = set()
    for case in eval.cases:
        tools |= listed_under(case, "required_tools")
        tools |= listed_under(case, "forbidden_tools")
    return tools


def _cases_by_flaw(eval: Eval, known_tools: Set[str] | None) -> dict[_CaseFlaw, list[Case]]:
    """Group the flawed cases. `known_tools` is None unless they are all that the target has."""
    cases_by_flaw = defaultdict(list)
    inputs_seen = set()
    for case in eval.cases:
        for flaw in _flaws_of(case, known_tools):
            cases_by_flaw[flaw].append(case)
        if case.input_fingerprint in inputs_seen:
            cases_by_flaw[_DUPLICATE_INPUT].append(case)
        inputs_seen.add(case.input_fingerprint)
    return cases_by_flaw


def _flaws_of(case: Case, known_tools: Set[str] | None) -> Iterator[_CaseFlaw]:
    required_tools = listed_under(case, "required_tools")
    if required_tools & listed_under(case, "forbidden_tools") or _has_contradictory_terms(case):
        yield _CONTRADICTION
    if known_tools is not None:
        for tool in sorted(required_tools - known_tools - {_SKILL_TOOL}):
            yield _undeclared_tool(tool, known_tools)
    if all(check.scorer in _FORBIDDING_SCORERS for check in case.checks):
        yield _PASSES_SILENCE
    elif _passes_an_echo(case):
        yield _PASSES_AN_ECHO


def _has_contradictory_terms(case: Case) -> bool:
    """Return whether a required term, or every expected answer, holds a forbidden term."""
    bans = [check for check in case.checks if check.scorer == "forbidden_terms"]

    def is_forbidden(text: str) -> bool:
        return any(
            searchable(text, ban.is_literal).has_forbidden(str(term))
            for ban in bans
            for term in as_list(ban.config)
        )

    if any(is_forbidden(term) for term in listed_under(case, "required_terms")):
        return True
    answers = as_list(case.expected)
    return bool(answers) and all(is_forbidden(answer) for answer in answers)


def _undeclared_tool(tool: str, known_tools: Set[str]) -> _CaseFlaw:
    predicate = f"would need `{tool}`, which the target lacks"
    similar = closest(tool, known_tools)
    if similar:
        predicate += f" (it has `{similar}`)"
    return _CaseFlaw(CheckCode.UNDECLARED_TOOL, predicate, "declare the tool, or mend its name")


def _passes_an_echo(case: Case) -> bool:
    """Return whether the input itself meets every check that asks for something."""
    question = case.input if isinstance(case.input, str) else ""
    for check in case.checks:
        if check.scorer in _FORBIDDING_SCORERS:
            continue
        if check.scorer != "contains":
            return False
        echo = searchable(question, check.is_literal)
        if not any(echo.has_answer(str(answer)) for answer in as_list(check.config)):
            return False
    return True
