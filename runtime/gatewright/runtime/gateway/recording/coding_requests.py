"""Leave out of a coding agent's request what differs between runs of the same work.

That is what the program says of the session and the machine, and what tools say of time. The
provider gets the request as it was. Only the recording, and the comparison with it, have this form.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from gatewright.compiler.plan import ResolvedCapability, Target
from gatewright.compiler.plan.capabilities import Furnishing
from gatewright.runtime.gateway.recording.volatile import find_volatile_values
from gatewright.runtime.records.redaction.json_texts import map_strings
from gatewright.spec.fingerprint import fingerprint_bytes

_LEFT_OUT = "…"
_CHECKSUM_DIGITS = 7
# The keys of a result that hold the checksums of skills' files. It gets the first if a part of its
# output is left out. Otherwise the output itself shows an edit, unless its lines are sorted.
_VERSIONS = "skill_files"
_VERSIONS_IF_REORDERED = "skill_files_if_reordered"
_SESSION_KEYS = ("metadata", "client_metadata", "prompt_cache_key")
# Claude Code's snapshot of the workspace's repository, where that is all that a block holds.
_GIT_STATUS = re.compile(r"<system-reminder>\n[^\n]*\n# gitStatus\n(?!.*\n# )", re.DOTALL)


def _after_labels(*patterns: str) -> list[re.Pattern[str]]:
    """Compile patterns of which the first group is kept, and the rest of a match is left out."""
    return [re.compile(pattern) for pattern in patterns]


_ABOUT_THE_MACHINE = _after_labels(
    r"(x-anthropic-billing-header: ).*",
    r"(\n - (?:Is a git repository|Platform|Shell|OS Version): ).*",
    r"(Today's date is |The current month is )[^.\n]+",
    r"(<(?:shell|current_date|timezone)>)[^<]*",
    r"(<filesystem>)(?s:.*?)(?=</filesystem>)",
    r"(<permissions instructions>)(?s:.*?)(?=</permissions instructions>)",
)
# What the programs put round the output of a tool.
_ABOUT_A_CALL = _after_labels(
    r"(Chunk ID: |Wall time:? |Original token count: |duration_ms: )[\w.]+",
    r'("(?:chunk_id|wall_time_seconds|original_token_count)":)[^,}]+',
)
# Codex may give an output as JSON, in which a line ends with the two characters `\n`.
_LINE_START = r'(?:^|(?<=\n)|(?<=\\n)|(?<="output":"))'
_WORD_START = r"(?:\b|(?<=\\n))"
_REST_OF_LINE = r"[^\n\\]*"
# What the usual tools print of time and of the machine.
_IN_AN_OUTPUT = _after_labels(
    # Test runners and compilers: `in 0.03s`, `(12 ms)`, `Time: 1.2 s` and `real 0m0.003s`.
    rf"({_WORD_START}(?:in|took|Time:|Duration:?|time=) *|\(|\[)[\d.]+ ?(?:ms|s|secs?|seconds)\b",
    rf"({_WORD_START}(?:real|user|sys|ok +\S+|duration_ms)(?:[\t :]|\\t)+)(?:\d+m)?\d+\.\d+s?",
    # pytest's header, and the rules that it makes as long as a line.
    rf"({_LINE_START}(?:platform \w+ -- |plugins: |cachedir: )){_REST_OF_LINE}",
    r"(===)=+",
    # `ls -l`, up to the name.
    rf"({_LINE_START}total )\d+",
    rf"({_LINE_START}[-dl])[-rwxsStT]{{9}}[.+@]? +\d+ +\S+ +\S+ +\S+ +\w+ +\w+ +[\d:]+",
    r"(\bat 0x)[0-9a-fA-F]{6,}",
)
# Searches list what they find in no fixed order. Codex mixes a command's standard output and
# standard error as they happen to arrive.
_IN_ANY_ORDER = re.compile(r"\b(?:rg|grep|find|fd|Glob|Grep|exec_command|write_stdin)\b")
_LINE_END = re.compile(r'\n|\\n|(?<="output":")')

# The result of a tool call, as a request holds it.
_Result = dict[str, Any]


def steady_request(body: Mapping[str, Any], target: Target) -> dict[str, Any]:
    """Return the body of a request, in either program's protocol, without those parts."""
    request = {key: value for key, value in body.items() if key not in _SESSION_KEYS}
    for key, value in request.items():
        if key in ("system", "messages", "input") and isinstance(value, list):
            request[key] = _steady_parts(value, places_of_calls={})
        elif key == "tools":
            request[key] = _masked(value, _ABOUT_THE_MACHINE)

    def steady_result(call: str, result: _Result) -> _Result:
        steady = _with_output(result, steady_output)
        # Where an output is compared loosely, that must hide no edit to a skill.
        versions = _versions_of_skill_files(call, target)
        if not versions:
            return steady
        is_whole = steady == _with_output(result, lambda text: _masked(text, _ABOUT_A_CALL))
        return steady | {_VERSIONS_IF_REORDERED if is_whole else _VERSIONS: versions}

    return _with_results(request, steady_result)


def in_given_order(body: Mapping[str, Any]) -> dict[str, Any]:
    """Return a request without the checksums that matter only if its outputs are sorted."""

    def bare_result(call: str, result: _Result) -> _Result:
        return {key: value for key, value in result.items() if key != _VERSIONS_IF_REORDERED}

    return _with_results(body, bare_result)


def in_fixed_order(body: Mapping[str, Any]) -> dict[str, Any]:
    """Return a request with the lines of each output sorted, where their order is by chance."""

    def sorted_result(call: str, result: _Result) -> _Result:
        return _with_output(result, sorted_lines) if _IN_ANY_ORDER.search(call) else result

    return _with_results(body, sorted_result)


def steady_prompt(text: str) -> str:
    """Return a prompt or a message without what the program says of the machine."""
    return str(_masked(text, _ABOUT_THE_MACHINE))


def steady_output(text: str) -> str:
    """Return a tool's output without what it says of time and of the machine."""
    return str(_masked(text, [*_ABOUT_A_CALL, *_IN_AN_OUTPUT]))


def sorted_lines(text: str) -> str:
    """Return the lines of an output in an order that no date or id in them affects."""
    return "\n".join(sorted(_LINE_END.split(text), key=_without_volatile_values))


def _steady_parts(parts: list[Any], places_of_calls: dict[str, int]) -> list[Any]:
    """Return the messages of a conversation, or the blocks of a message."""
    steady = [_steady_part(part, places_of_calls) for part in parts if not _is_git_status(part)]
    # Calls that run side by side end in any order, so their results get that of the calls.
    for is_result, run in groupby(range(len(steady)), lambda index: _is_result(steady[index])):
        indexes = list(run)
        if is_result:
            places = slice(indexes[0], indexes[-1] + 1)
            steady[places] = sorted(
                steady[places], key=lambda result: places_of_calls[_call_id(result)]
            )
    return steady


def _steady_part(part: Any, places_of_calls: dict[str, int]) -> Any:
    if not isinstance(part, dict):
        return part
    steady = {key: value for key, value in part.items() if key != "cache_control"}
    if steady.get("type") != "tool_use":
        # Codex numbers its items at random.
        steady.pop("id", None)
    if _call_id(steady) or _is_result(steady):
        places_of_calls.setdefault(_call_id(steady), len(places_of_calls))
        return steady
    if isinstance(steady.get("content"), list):
        return steady | {"content": _steady_parts(steady["content"], places_of_calls)}
    return _masked(steady, _ABOUT_THE_MACHINE)


def _with_results(
    body: Mapping[str, Any], change: Callable[[str, _Result], _Result]
) -> dict[str, Any]:
    """Return a request in which `change` has had the text of each call, and its result."""
    calls: dict[str, str] = {}

    def changed(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(changed, part))
        if not isinstance(part, dict):
            return part
        if _is_result(part):
            return change(calls.get(_call_id(part), ""), part)
        if _call_id(part):
            calls[_call_id(part)] = json.dumps(part)
        return part | {"content": changed(part["content"])} if "content" in part else part

    return {
        key: changed(value) if key in ("messages", "input") else value
        for key, value in body.items()
    }


def _with_output(result: _Result, change: Callable[[str], str]) -> _Result:
    key = "output" if "output" in result else "content"
    return result | {key: map_strings(result.get(key), change)}


def _versions_of_skill_files(call: str, target: Target) -> dict[str, int]:
    """Return a checksum of each file of a skill that a call may read or run, by its place."""
    versions = {}
    for skill in target.enabled("skill"):
        for furnishing in _files_within_reach(call, skill):
            file = furnishing.file
            versions[furnishing.place] = _checksum(file, file.stat().st_mtime_ns)
    return versions


@lru_cache(maxsize=1024)
def _checksum(file: Path, modified: int) -> int:
    """Return a number, since a hash would be taken for an id. `modified` only renews the cache."""
    return int(fingerprint_bytes(file.read_bytes())[:_CHECKSUM_DIGITS], 16)


def _files_within_reach(call: str, skill: ResolvedCapability) -> Sequence[Furnishing]:
    """Return a skill's documents if a call names only those, or all its files if it names more."""
    if skill.folder is None:
        return ()
    name = re.escape(skill.folder.rpartition("/")[2])
    if not re.search(rf"{name}|skills/\*", call):
        return ()
    files = {each.place.removeprefix(f"{skill.folder}/"): each for each in skill.furnishings}
    any_file = "|".join(map(re.escape, sorted(files, key=len, reverse=True)))
    # The name alone may be that of a folder of the workspace, such as `docs` or `test`.
    folder = rf"skills/(?:\*|{name}(?![\w-]))|(?<![\w-]){name}(?=/(?:{any_file}))"
    named = re.findall(rf"(?:{folder})(?:/({any_file}))?", call)
    if all(each.endswith(".md") for each in named):
        return [files[each] for each in named]
    return skill.furnishings


def _without_volatile_values(line: str) -> str:
    for value in reversed(find_volatile_values(line)):
        line = line[: value.start] + line[value.end :]
    return line


def _masked(value: Any, patterns: list[re.Pattern[str]]) -> Any:
    def mask(text: str) -> str:
        for pattern in patterns:
            text = pattern.sub(rf"\1{_LEFT_OUT}", text)
        return text

    return map_strings(value, mask)


def _is_git_status(part: Any) -> bool:
    return isinstance(part, dict) and bool(_GIT_STATUS.match(str(part.get("text"))))


def _is_result(part: Any) -> bool:
    return isinstance(part, dict) and str(part.get("type")).endswith(("tool_result", "call_output"))


def _call_id(part: dict[str, Any]) -> str:
    return str(part.get("tool_use_id") or part.get("call_id") or part.get("id") or "")
