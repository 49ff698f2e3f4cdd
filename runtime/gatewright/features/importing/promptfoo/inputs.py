"""Decide which of promptfoo's variables the agent may see, and build each case's input from them.

promptfoo keeps questions and answers in the same `vars`, and an agent must not see an answer.
"""

import re
from collections.abc import Mapping, Sequence, Set

from gatewright.compiler.problems import Place
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import child, child_items, text_of
from gatewright.features.importing.promptfoo.config import PromptfooConfig
from gatewright.features.importing.promptfoo.suite import ExpandedTest
from gatewright.features.importing.promptfoo.templates import (
    VARIABLE,
    can_be_filled,
    fill_variables,
    mentioned_names,
)
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import listed

_NAME_OF_AN_ANSWER = re.compile(
    r"(?i)(^|_)(reference|expected|ground_?truth|gold|ideal|correct)(_?(answer|output|response))?$"
    r"|^answers?$"
)


def input_variables(
    config: PromptfooConfig,
    written_tests: Sequence[Document],
    tests: Sequence[ExpandedTest],
    prompts: Sequence[Document],
) -> set[str]:
    """Return the variables that a prompt uses or, with no such prompt, all but the answers."""
    first_uses = _first_uses(tests)
    in_prompts = first_uses.keys() & mentioned_names(prompt.value for prompt in prompts)
    if in_prompts:
        return in_prompts

    # A variable that is filled into another is no input of its own.
    sources = [*written_tests, config.default_test]
    nested = mentioned_names(child(source, "vars").value for source in sources)
    outermost = {name: place for name, place in first_uses.items() if name not in nested}
    return _withhold_answers(config.conversion, outermost or first_uses, _asserted_values(sources))


def case_input(
    conversion: Conversion, test: ExpandedTest, input_names: Set[str], prompts: Sequence[Document]
) -> object:
    """Return the one input variable's value, or else the first prompt filled in, or all values."""
    values = _input_values(conversion, test, input_names, has_prompt=bool(prompts))
    if len(input_names) == 1:
        (value,) = values.values()
        return value if isinstance(value, dict) else text_of(value)
    if prompts:
        return fill_variables(text_of(prompts[0].value), values)
    return values


def _first_uses(tests: Sequence[ExpandedTest]) -> dict[str, Place]:
    """Return each variable with the place of the first test that has it."""
    places = {}
    for test in reversed(tests):
        for name in test.variables:
            places[name] = test.source.place
    return places


def _asserted_values(tests: Sequence[Document]) -> list[Document]:
    """Return each value that an assertion compares with, at the place of that assertion."""
    values = []
    for test in tests:
        for assertion in child_items(test, "assert"):
            for value in as_list(child(assertion, "value").value):
                values.append(Document(value, assertion.place))
    return values


def _withhold_answers(
    conversion: Conversion, variables: Mapping[str, Place], asserted_values: Sequence[Document]
) -> set[str]:
    """Return the variables that are no answers, or all of them if that would leave none."""
    answers = _find_answers(variables, asserted_values)
    input_names = variables.keys() - answers.keys()
    if not input_names:
        return set(variables)

    for name, place in answers.items():
        hint = "if the agent needs it, add it to each `input`"
        conversion.warn(place, f"`{name}` is an answer, so it is kept from the agent", hint)
    if len(input_names) > 1:
        _warn_of_asserted_inputs(conversion, input_names, asserted_values)
    return input_names


def _find_answers(
    variables: Mapping[str, Place], asserted_values: Sequence[Document]
) -> dict[str, Place]:
    """Return the variables that are named like an answer, or are an assertion's whole value."""
    answers = {name: place for name, place in variables.items() if _NAME_OF_AN_ANSWER.search(name)}
    # Going backwards leaves each variable with the place of its first assertion.
    for value, place in reversed(asserted_values):
        match = VARIABLE.fullmatch(text_of(value))
        if match and match[1] in variables:
            answers[match[1]] = place
    return answers


def _warn_of_asserted_inputs(
    conversion: Conversion, input_names: Set[str], asserted_values: Sequence[Document]
) -> None:
    first_mentions = {}
    for value, place in reversed(asserted_values):
        for name in sorted(mentioned_names([value]) & input_names):
            first_mentions[name] = place
    for name, place in first_mentions.items():
        hint = "if it gives the answer away, take it out of each `input`"
        conversion.warn(place, f"`{name}` is in an assertion, and the agent sees it too", hint)


def _input_values(
    conversion: Conversion, test: ExpandedTest, input_names: Set[str], has_prompt: bool
) -> dict[str, object]:
    place = test.source.place
    hint = "see to the case's `input`"
    values = {name: value for name, value in test.variables.items() if name in input_names}

    # With no prompt to fill, a test may have only some of the variables.
    missing = sorted(input_names - values.keys())
    if missing and (has_prompt or not values):
        message = f"this test gives no value for {listed(missing)}, which is left empty"
        conversion.warn(place, message, hint)
        values.update(dict.fromkeys(missing, ""))

    unfilled = [name for name, value in values.items() if _holds_a_template(value)]
    if unfilled:
        conversion.warn(place, f"the template in {listed(unfilled)} stays as plain text", hint)
    return values


def _holds_a_template(value: object) -> bool:
    return isinstance(value, str) and not can_be_filled(value, ())
