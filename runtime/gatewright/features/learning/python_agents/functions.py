"""Find the functions and methods that answer a user."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from gatewright.features.learning.findings import LeftOut
from gatewright.features.learning.graphs import reachable
from gatewright.features.learning.libraries import CHAIN, has_model_url
from gatewright.features.learning.naming import suggests_agent
from gatewright.features.learning.python_agents.candidates import HOW_TO_DECLARE, Candidate
from gatewright.features.learning.python_code.instances import answering_method
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.returns import UNREADABLE, ReturnKind
from gatewright.features.learning.python_code.signatures import Signature
from gatewright.features.learning.python_code.syntax import string_value
from gatewright.features.learning.python_code.values import ClassInstance, ValueInferrer


@dataclass(frozen=True)
class _Callable:
    """A top-level function, or the answering method of a top-level object."""

    definition: TopLevelName
    signature: Signature
    # The class of the object, if this is a method.
    class_node: ast.ClassDef | None = None

    @property
    def needs_model_as_evidence(self) -> bool:
        """Tell whether it is of a kind that is seldom an agent, whatever its name."""
        is_method = self.class_node is not None
        return is_method or self.signature.returns in (ReturnKind.PRINTED, ReturnKind.STREAM)

    def as_candidate(self) -> Candidate:
        """Return it as a candidate, in which a method is named after its object."""
        item = self.signature.item
        if self.class_node:
            item = item._replace(name=f"{self.definition.name}.{item.name}")
        return Candidate(
            self.definition, item, returns=self.signature.returns, class_node=self.class_node
        )


class _Dependents:
    """All the code that some definitions use, with the users of each part of it."""

    def __init__(self, starts: Iterable[TopLevelName], program: Program) -> None:
        self.code = reachable(starts, program.uses)
        self._users: dict[TopLevelName, list[TopLevelName]] = defaultdict(list)
        for definition in self.code:
            for used in program.uses(definition):
                self._users[used].append(definition)

    def of(self, definitions: Iterable[TopLevelName]) -> set[TopLevelName]:
        """Return the definitions and all that use them, however indirectly."""
        return set(reachable(definitions, self._users.__getitem__))


def function_candidates(
    objects: Sequence[Candidate], program: Program, inferrer: ValueInferrer
) -> tuple[list[Candidate], list[LeftOut]]:
    """Return the functions and methods that answer a user, likeliest first, and the near misses."""
    callables = _callables(program, inferrer)
    dependents = _Dependents((function.definition for function in callables), program)
    with_agent = dependents.of(_whole_agents(objects))
    with_model = dependents.of(code for code in dependents.code if _calls_a_model(code, program))

    answering = []
    left_out = []
    for function in callables:
        signature = function.signature
        has_model = function.definition in with_model
        if function.definition in with_agent and signature.returns is not ReturnKind.TEXT:
            continue  # The object that it calls gives an answer that Gatewright can read.
        if _answers_a_user(function, has_model):
            answering.append(function)
        elif has_model and not function.needs_model_as_evidence:
            reason = "it calls a model, but is named like a helper"
            left_out.append(LeftOut(signature.item, reason, HOW_TO_DECLARE))

    def likelihood(function: _Callable) -> tuple[bool, ...]:
        return (
            function.definition in with_model,
            function.signature.is_named_like_an_agent(),
            suggests_agent(function.definition.file.stem),
        )

    answering = _without_wrappers(answering, objects, dependents)
    answering.sort(key=likelihood, reverse=True)
    return [function.as_candidate() for function in answering], left_out


def _callables(program: Program, inferrer: ValueInferrer) -> list[_Callable]:
    """Return one callable for each name that could take a user's text. The last one counts."""
    callables = [*_functions(program), *_methods(program, inferrer)]
    return list({function.definition: function for function in callables}.values())


def _functions(program: Program) -> Iterator[_Callable]:
    for file, scan in program.scans.items():
        for signature in scan.functions:
            if signature.is_named_like_an_agent() or signature.takes_text():
                yield _Callable(program.namespace(file).definitions[signature.item.name], signature)


def _methods(program: Program, inferrer: ValueInferrer) -> Iterator[_Callable]:
    for file, scan in program.scans.items():
        for name in scan.instances:
            definition = program.namespace(file).definitions[name]
            instance = inferrer.value_of(definition)
            if not isinstance(instance, ClassInstance):
                continue
            signature = answering_method(instance.class_node, definition.item)
            if signature:
                yield _Callable(definition, signature, instance.class_node)


def _whole_agents(objects: Sequence[Candidate]) -> Iterator[TopLevelName]:
    """Yield the objects that are no chains.

    The function around a chain knows what its prompt takes, so that function is always kept.
    """
    for candidate in objects:
        if candidate.agent and candidate.agent.framework is not CHAIN:
            yield candidate.definition


def _calls_a_model(definition: TopLevelName, program: Program) -> bool:
    if program.uses_model_library(definition):
        return True
    return any(has_model_url(string_value(node) or "") for node in definition.nodes)


def _answers_a_user(function: _Callable, has_model: bool) -> bool:
    signature = function.signature
    if has_model:
        return signature.is_named_like_an_agent() or signature.is_an_agent_if_it_calls_a_model()
    return signature.is_named_like_an_agent() and not function.needs_model_as_evidence


def _without_wrappers(
    functions: Sequence[_Callable], objects: Sequence[Candidate], dependents: _Dependents
) -> list[_Callable]:
    """Drop what only prints or repacks an agent's answer, lest it stand in that agent's way."""
    usable = [candidate.definition for candidate in objects]
    for function in functions:
        signature = function.signature
        if signature.returns not in UNREADABLE and not signature.takes_conversation():
            usable.append(function.definition)
    around_usable = dependents.of(usable)

    def is_wrapper(function: _Callable) -> bool:
        return function.signature.returns in UNREADABLE and function.definition in around_usable

    return [function for function in functions if not is_wrapper(function)]
