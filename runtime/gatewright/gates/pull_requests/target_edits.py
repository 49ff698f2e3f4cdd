"""The edits of a target's settings that change how it is measured, and not how good it is."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from gatewright.compiler.plan import Gate, Target
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.interpreter import find_interpreter
from gatewright.compiler.repository.paths import relative_path
from gatewright.compiler.tokens import token_counter
from gatewright.gates.bars import Bar
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.pull_requests.costs import lowered_prices
from gatewright.gates.rules.prefix import count_prefix
from gatewright.runtime.gateway.providers.stub import first_matching_rule
from gatewright.runtime.records.stored_cases import input_text
from gatewright.runtime.setup.environment import read_env_file
from gatewright.spec.agent import StubReply
from gatewright.spec.diagnostics import BadInput, listed
from gatewright.spec.fingerprint import fingerprint
from gatewright.spec.fingerprinted import service_form, stub_form
from gatewright.spec.sandbox import combined
from gatewright.spec.service import Service

_QUOTED_NAME = re.compile(r"""["'](\w+)["']""")
_REPLY_KEYS = ("output", "event", "tool_calls", "usage")


class TargetEdit(NamedTuple):
    """One such edit."""

    phrase: str
    # What it sets. Acceptances store its fingerprint, so this form is a stored format.
    form: list[object]

    @property
    def fingerprint(self) -> str:
        """Return the fingerprint by which an acceptance names the edit."""
        return fingerprint(self.form)


def target_edits(gate: Gate, base: BaseCommit, base_bar: Bar) -> list[TargetEdit]:
    """Return the change's edits of the gate's target that need an acceptance."""
    rules = base_bar.rules
    if gate.id not in base.rules or gate.id in base.unreadable_gates:
        return []
    if rules.target != gate.target.id:
        # Swapping the target needs an acceptance in any case.
        return []
    old = base.target(rules.target)
    if old is None:
        return [TargetEdit("the base commit's target for it cannot be read", ["unreadable"])]

    edits = [*_swapped_adapters(old, gate.target), *_added_oracles(old, gate.target)]
    edits += _edited_services(old, gate.target)
    edits += _loosened_sandboxes(old, gate.target)
    for rates in lowered_prices(base_bar, old, gate.target):
        price = [rates.input, rates.output, rates.cached_input, rates.cache_write]
        phrase = f"it lowers the `price` of `{rates.model}`"
        edits.append(TargetEdit(phrase, ["price", rates.model, *price]))
    if rules.mode == "stub" and gate.rules.mode == "stub":
        edits += _edited_stubs(old, gate, base_bar)
    if rules.max_prefix_tokens is not None:
        edits += _swapped_tokenizer(gate.target, base)
    if gate.eval.code:
        edits += _variables_of_scorers(old, gate, base)
        edits += _interpreter_of_scorers(old, gate, base)
    return edits


def _same_parts(old: Target, new: Target) -> Iterator[tuple[Target, Target]]:
    """Yield the target, and each member that it keeps, before and after the change."""
    old_parts = {part.id: part for part in old.parts}
    for part in new.parts:
        if part.id in old_parts:
            yield old_parts[part.id], part


def _swapped_adapters(old: Target, new: Target) -> Iterator[TargetEdit]:
    for before, after in _same_parts(old, new):
        former = before.settings.pack or before.settings.adapter
        adapter = after.settings.pack or after.settings.adapter
        if adapter != former:
            phrase = f"it swaps the adapter of `{after.id}` from `{former}` to `{adapter}`"
            yield TargetEdit(phrase, ["adapter", after.id, adapter])


def _edited_services(old: Target, new: Target) -> Iterator[TargetEdit]:
    """Yield an edit for each service that is asked or read otherwise, or is no longer started."""
    for before, after in _same_parts(old, new):
        if not (before.settings.service and after.settings.service):
            continue
        former = _measuring_keys(before.settings.service)
        current = _measuring_keys(after.settings.service)
        keys = [key for key in sorted(former | current) if former.get(key) != current.get(key)]
        if keys:
            phrase = f"it edits the {listed(keys)} by which the service `{after.id}` is measured"
            yield TargetEdit(phrase, ["service", after.id, current])


def _measuring_keys(service: Service) -> dict[str, JsonValue]:
    """Return the keys that say how a service is measured.

    The request to one that is started only chooses among the project's own code, as a `command`
    does, so the gate judges an edit of it.
    """
    keys = service_form(service)
    if not service.start:
        return keys
    return {key: keys[key] for key in _REPLY_KEYS if key in keys} | {"start": True}


def _loosened_sandboxes(old: Target, new: Target) -> Iterator[TargetEdit]:
    """Yield an edit for each part that is less confined. A new member is held to the others."""
    former = {part.id: part.settings.sandbox for part in old.parts}
    confined = list(filter(None, former.values()))
    for part in new.parts:
        # A member under a new name could otherwise take the place of a confined one.
        is_like_them = confined and (part.settings.command or part.settings.program)
        before = former.get(part.id, combined(confined) if is_like_them else None)
        after = part.settings.sandbox
        if before and after is None:
            yield TargetEdit(f"it runs `{part.id}` with no `sandbox`", ["sandbox", part.id, None])
        elif before and after and after.beyond(before):
            more = after.beyond(before)
            phrase = f"it allows {listed(more)} in the `sandbox` of `{part.id}`"
            yield TargetEdit(phrase, ["sandbox", part.id, more])


def _added_oracles(old: Target, new: Target) -> Iterator[TargetEdit]:
    for name in new.oracle_names:
        if name not in old.oracle_names:
            phrase = f"its workload now reads `{name}`, which a real system could not know"
            yield TargetEdit(phrase, ["oracle", name])


def _edited_stubs(old: Target, gate: Gate, base_bar: Bar) -> Iterator[TargetEdit]:
    """Yield an edit for each stub that says something else. Replies for new cases are free."""
    known_ids = base_bar.baseline.cases if base_bar.baseline else {}
    for before, after in _same_parts(old, gate.target):
        old_stub = before.settings.stub
        new_stub = after.settings.stub
        if old_stub == new_stub:
            continue
        inputs = [input_text(case) for case in gate.eval.cases if case.id in known_ids]
        if not _says_the_same(old_stub, new_stub, inputs):
            phrase = f"it edits the `stub` replies that `{after.id}` is tested with"
            yield TargetEdit(phrase, ["stub", after.id, [stub_form(reply) for reply in new_stub]])


def _says_the_same(old: Sequence[StubReply], new: Sequence[StubReply], inputs: list[str]) -> bool:
    """Return whether every old reply is kept, and each of these inputs gets the same one."""
    kept = [_content(reply) for reply in new]
    if any(_content(reply) not in kept for reply in old):
        return False
    return all(
        _content(first_matching_rule(old, text)) == _content(first_matching_rule(new, text))
        for text in inputs
    )


def _content(reply: StubReply | None) -> StubReply | None:
    """Return a reply without its `when`, which has to follow an edit of a prompt."""
    return reply.model_copy(update={"when": ""}) if reply else None


def _swapped_tokenizer(target: Target, base: BaseCommit) -> Iterator[TargetEdit]:
    name = base.project.tokenizer
    former_file = base.file(name) if name else None
    prefix = count_prefix(base.head, target)
    with suppress(BadInput):
        if token_counter(former_file).method == prefix.method:
            return
        if count_prefix(replace(base.head, tokenizer=former_file), target).tokens <= prefix.tokens:
            return
    phrase = "it swaps the `tokenizer` for one that counts a shorter prefix"
    yield TargetEdit(phrase, ["tokenizer", prefix.method])


def _variables_of_scorers(old: Target, gate: Gate, base: BaseCommit) -> Iterator[TargetEdit]:
    """Yield an edit for the changed variables that a scorer's code names, as it inherits them."""
    former_files = [base.file(name) for name in base.project.env_files]
    before = _variables(old, filter(None, former_files))
    after = _variables(gate.target, _committed_env_files(base))
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    if not changed:
        return
    named: set[str] = set()
    for files in gate.eval.code.values():
        for file in files:
            named.update(_QUOTED_NAME.findall(file.read_text("utf-8", "replace")))
    names = sorted(changed & named)
    if names:
        phrase = f"it changes {listed(names)}, which a scorer reads"
        yield TargetEdit(phrase, ["env", {name: after.get(name) for name in names}])


def _interpreter_of_scorers(old: Target, gate: Gate, base: BaseCommit) -> Iterator[TargetEdit]:
    """Yield an edit of `python` that has the scorers run under a program of the repository's.

    Such a program may do anything with them. Another environment is no more than another lock.
    """
    head = base.head
    python = gate.target.settings.python
    if python is None or python == old.settings.python:
        return
    program = find_interpreter(python, head.root, head.repository).executable
    if not program.is_relative_to(head.repository):
        return
    if git(head.repository, "--literal-pathspecs", "ls-files", "--", head.name(program)):
        phrase = "it changes `python` to a committed program, which then runs the scorers"
        yield TargetEdit(phrase, ["python", python])


def _committed_env_files(base: BaseCommit) -> Iterator[Path]:
    """Yield the change's `env_files`, without those that git ignores and so no commit has."""
    head = base.head
    for file in head.env_files:
        if head.name(file) in base.changes or base.file(relative_path(file, head.root)):
            yield file


def _variables(target: Target, files: Iterable[Path]) -> dict[str, str]:
    variables = dict(target.settings.env)
    for file in files:
        with suppress(BadInput):
            variables = read_env_file(file) | variables
    return variables
