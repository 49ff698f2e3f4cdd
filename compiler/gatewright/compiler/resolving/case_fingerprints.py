"""The fingerprints of a case. Baselines and approvals store them, so their forms never change.

Empty parts are left out, so that a key added to the format changes no fingerprint.
"""

from collections.abc import Sequence
from json.encoder import encode_basestring_ascii
from operator import attrgetter

from pydantic import JsonValue

from gatewright.compiler.plan import CaseFixture, Check
from gatewright.spec.cases import CaseEntry
from gatewright.spec.fingerprint import fingerprint, fingerprint_json

_BY_METRIC = attrgetter("metric")
# The keys of a dialogue that shape what its user says. The others only shape its score.
_USER_KEYS = {"paths", "goal", "persona", "max_turns"}


def fingerprint_input(input: JsonValue, turns: list[JsonValue], fixture: CaseFixture | None) -> str:
    """Return the fingerprint of all that the agent is given."""
    of_input = fingerprint(input)
    if not (turns or fixture):
        return of_input
    parts: dict[str, object] = {"input": of_input, "turns": turns}
    if fixture:
        parts |= _fixture_form(fixture)
    return fingerprint({key: part for key, part in parts.items() if part})


def fingerprint_case(
    input_fingerprint: str,
    own_checks: Sequence[Check],
    entry: CaseEntry,
    tags: tuple[str, ...],
    has_scorer_file: bool,
) -> str:
    """Return the fingerprint of a whole case. The eval's own checks are no part of it."""
    form: dict[str, object] = {"input": input_fingerprint}
    if own_checks:
        checks = sorted(own_checks, key=_BY_METRIC)
        form["checks"] = [[check.metric, check_form(check)] for check in checks]
    # With a scorer file, `expected` is in none of the checks.
    if has_scorer_file and entry.expected:
        form["expected"] = entry.expected
    if entry.weights:
        form["weights"] = entry.weights
    if tags:
        form["tags"] = tags
    if entry.metadata:
        form["metadata"] = entry.metadata
    return fingerprint(form)


def fingerprint_plain_case(input_fingerprint: str, check: Check, tags: tuple[str, ...]) -> str:
    """Return what `fingerprint_case` does for a case that has only one `expected`, and tags."""
    form = {"input": input_fingerprint, "checks": [[check.metric, check_form(check)]]}
    return fingerprint({**form, "tags": tags} if tags else form)


def fingerprint_text_case(input_fingerprint: str, expected: str) -> str:
    """Return the same, in a third of the time, for no tags and a check that holds just the text."""
    text = encode_basestring_ascii(expected)
    return fingerprint_json(f'{{"checks":[["expected",[{text}]]],"input":"{input_fingerprint}"}}')


def check_form(check: Check) -> JsonValue:
    """Return what a fingerprint holds of a check: its settings, marked if it is literal."""
    return {"literal": check.config} if check.is_literal else check.config


def _fixture_form(fixture: CaseFixture) -> dict[str, object]:
    form: dict[str, object] = {
        "files": {file.name: file.fingerprint for file in fixture.files},
        "tool_replies": [reply.model_dump(exclude_defaults=True) for reply in fixture.tool_replies],
        "tool_faults": [fault.model_dump(exclude_defaults=True) for fault in fixture.tool_faults],
    }
    if fixture.workspace:
        form["workspace"] = fixture.workspace.fingerprint
    if fixture.dialogue:
        form["dialogue"] = fixture.dialogue.model_dump(include=_USER_KEYS, exclude_defaults=True)
    return form
