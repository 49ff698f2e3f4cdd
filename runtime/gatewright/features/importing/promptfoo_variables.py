"""promptfoo's `{{variables}}`: fill them in, and tell which of them the agent may see."""

import json
import re
from collections.abc import Collection, Mapping, Sequence

from gatewright.compiler.problems import Place
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.carrying import Carrier, mapping, text
from gatewright.spec.base import as_list

VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TAG = re.compile(r"\{[{%]([^{}]*)")
_NAMES_AN_ANSWER = re.compile(
    r"(?i)(^|_)(reference|expected|ground_?truth|gold|ideal|correct)(_?(answer|output|response))?$"
    r"|^answers?$"
)


def filled(template: str, variables: Mapping[str, object]) -> str:
    """One that has no value stays as it is."""
    return VARIABLE.sub(lambda found: shown(variables.get(found[1], found[0])), template)


def shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else text(value)


def is_unfilled(template: str, names: Collection[str]) -> bool:
    """Whether it has a filter, a tag, or a variable that is not among `names`."""
    return bool(_TAG.search(filled(template, dict.fromkeys(names, ""))))


def mentioned(template: object) -> set[str]:
    return {word for tag in _TAG.findall(shown(template)) for word in re.findall(r"\w+", tag)}


def inputs(
    carrier: Carrier,
    names: Mapping[str, Place],
    prompts: Sequence[Document],
    assertions: Sequence[Document],
) -> set[str]:
    """Those of `names` that a prompt uses, or with no such prompt, those that are no answers."""
    if asked := names.keys() & {name for prompt in prompts for name in mentioned(prompt.value)}:
        return asked
    values = [
        (v, each.place) for each in assertions for v in as_list(mapping(each.value).get("value"))
    ]
    answers = {name: place for name, place in names.items() if _NAMES_AN_ANSWER.search(name)}
    answers |= {
        whole[1]: place
        for value, place in reversed(values)
        if (whole := VARIABLE.fullmatch(text(value))) and whole[1] in names
    }
    if not (given := names.keys() - answers.keys()):
        return {*names}
    for name, place in answers.items():
        hint = "if the agent needs it, add it to each `input`"
        carrier.leave(place, f"`{name}` is an answer, so it is kept from the agent", hint)
    doubtful = {name: at for value, at in reversed(values) for name in mentioned(value) & given}
    for name, place in doubtful.items() if len(given) > 1 else ():
        hint = "if it gives the answer away, take it out of each `input`"
        carrier.leave(place, f"`{name}` is in an assertion, and the agent sees it too", hint)
    return given
