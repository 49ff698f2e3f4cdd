"""Tell a function that answers a user from a helper or a web route."""

import ast
import re
from typing import NamedTuple

from gatewright.features.learning.findings import Found
from gatewright.features.learning.results import Returns, what_is_returned
from gatewright.features.learning.syntax import Function, last_name, parameters, text_of

AGENT_FILE = re.compile(r"agent|bot|assistant|chat|support")
_HELPER_FILE = re.compile(r"(.*_)?(utils?|utilities|helpers?|common|llms?|clients?)")
_ANSWERS = re.compile(r"answer|respond|reply|chat|ask|agent|assistant")
_VERB = r"(answer|respond|reply|chat|ask|agent|assistant|handle|invoke|run|query|call|process)"
_LIKELY_ANSWERS = re.compile(
    rf"{_VERB}(_(to_|with_)?(question|query|message|input|request|turn|customer))?"
    r"|\w+_(agent|bot|assistant)|(get|generate)_(answer|reply|response)"
)
_MAY_ANSWER = re.compile(rf"{_VERB}_\w+|{_LIKELY_ANSWERS.pattern}")
_HELPS = re.compile(
    r"(create|build|make|load|init|setup|get|find|register|format|parse)_(\w+_)?(agent|bot|assistant)"
    r"|\w+_(llm|model|api|openai|gpt|claude|gemini|completion|tools?|sql|db|user|history)"
)
_FROM_A_USER = re.compile(r"question|input|user_(input|message|query|question|prompt|text)")
_TEXT = re.compile(r"(\w+_)?(input|question|query|messages?|prompt|text|request|task|msg)|q")
_ROUTE_DECORATORS = {
    *("get", "post", "put", "patch", "delete", "route", "api_route", "websocket", "api_view"),
    *("middleware", "exception_handler", "errorhandler", "csrf_exempt", "require_POST"),
}
# Under these, the name no longer holds a function that takes an input and returns an answer.
_OTHER_DECORATORS = re.compile(
    r"command|callback|fixture|event|on_\w+|\w*guardrail|\w*contextmanager|\w+_validator"
    r"|system_prompt|instructions"
)
_INPUT_TYPES = {"str", "Any", "object", "list", "List", "Sequence", "dict", "Dict", "Mapping"}


class Signature(NamedTuple):
    """A function that can be called as `answer(input)` or `answer(input, context)`."""

    found: Found
    parameter: str
    takes_context: bool
    returns: Returns

    def is_named_like_an_agent(self) -> bool:
        """Tell whether its names alone show it to be an agent."""
        name = self.found.name
        if self._is_named_like_a_helper():
            return False
        if _ANSWERS.fullmatch(name):
            return True
        is_from_user = bool(_FROM_A_USER.fullmatch(self.parameter)) or self.takes_context
        is_in_agent = bool(AGENT_FILE.search(self.found.file.stem))
        takes_question = is_from_user or (is_in_agent and self.takes_text())
        return takes_question and bool(_LIKELY_ANSWERS.fullmatch(name))

    def is_an_agent_with_a_model(self) -> bool:
        """Tell whether its names show it to be an agent, given that it calls a model."""
        if self._is_named_like_a_helper():
            return False
        is_from_user = self.parameter != "input" and bool(_FROM_A_USER.fullmatch(self.parameter))
        return is_from_user or (bool(_MAY_ANSWER.fullmatch(self.found.name)) and self.takes_text())

    def takes_text(self) -> bool:
        return bool(_TEXT.fullmatch(self.parameter))

    def _is_named_like_a_helper(self) -> bool:
        is_among_helpers = bool(_HELPER_FILE.fullmatch(self.found.file.stem))
        return is_among_helpers or bool(_HELPS.fullmatch(self.found.name))


def signature_of(function: Function, found: Found, is_method: bool = False) -> Signature | None:
    """Return None unless the python adapter could call the function with an input."""
    given = parameters(function)
    if is_method and "staticmethod" not in map(last_name, function.decorator_list):
        given = given[1:]
    names = [each.arg for each in given]
    needed = names[: len(names) - len(function.args.defaults)]
    if not given or function.name.startswith("_"):
        return None
    if needed[1:] not in ([], ["context"], ["ctx"]) or None in function.args.kw_defaults:
        return None
    if any(_OTHER_DECORATORS.fullmatch(last_name(each)) for each in function.decorator_list):
        return None
    if given[0].annotation and _INPUT_TYPES.isdisjoint(_names_in(given[0].annotation)):
        return None
    returns = what_is_returned(function)
    return Signature(found, names[0], "context" in names[1:], returns) if returns else None


def is_route(function: Function, serves_web: bool) -> bool:
    """Tell whether a web framework calls the function. `serves_web` is true of its module."""
    if any(last_name(each) in _ROUTE_DECORATORS for each in function.decorator_list):
        return True
    return serves_web and any(each.arg in ("request", "req") for each in parameters(function)[:1])


def _names_in(annotation: ast.expr) -> set[str]:
    return {text_of(node) or last_name(node) for node in ast.walk(annotation)}
