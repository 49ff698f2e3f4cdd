"""Tell a function that answers a user from a helper or a web route."""

import ast
import re
from typing import NamedTuple

from gatewright.features.learning.findings import FoundItem
from gatewright.features.learning.naming import suggests_agent
from gatewright.features.learning.python_code.returns import ReturnKind, return_kind
from gatewright.features.learning.python_code.syntax import (
    Function,
    decorator_names,
    last_name,
    positional_parameters,
    string_value,
)

# The names of functions, from those that surely answer a user to those that only may.
_SURE_NAME = re.compile(r"answer|respond|reply|chat|ask|agent|assistant")
_VERB = r"(answer|respond|reply|chat|ask|agent|assistant|handle|invoke|run|query|call|process)"
_LIKELY_NAME = re.compile(
    rf"{_VERB}(_(to_|with_)?(question|query|message|input|request|turn|customer))?"
    r"|\w+_(agent|bot|assistant)|(get|generate)_(answer|reply|response)"
)
_POSSIBLE_NAME = re.compile(rf"{_VERB}_\w+|{_LIKELY_NAME.pattern}")

_HELPER_NAME = re.compile(
    r"(create|build|make|load|init|setup|get|find|register|format|parse)_(\w+_)?(agent|bot|assistant)"
    r"|\w+_(llm|model|api|openai|gpt|claude|gemini|completion|tools?|sql|db|user|history)"
)
_HELPER_FILE = re.compile(r"(.*_)?(utils?|utilities|helpers?|common|llms?|clients?)")

# The names of a first parameter that holds a user's words, and of one that holds any text.
_USER_PARAMETER = re.compile(r"question|input|user_(input|message|query|question|prompt|text)")
_TEXT_PARAMETER = re.compile(
    r"(\w+_)?(input|question|query|messages?|prompt|text|request|task|msg)|q"
)
_INPUT_TYPES = {"str", "Any", "object", "list", "List", "Sequence", "dict", "Dict", "Mapping"}

_ROUTE_DECORATORS = {
    "api_route",
    "api_view",
    "csrf_exempt",
    "delete",
    "errorhandler",
    "exception_handler",
    "get",
    "middleware",
    "patch",
    "post",
    "put",
    "require_POST",
    "route",
    "websocket",
}
# Under these, the name no longer holds a function that takes an input and returns an answer.
_OTHER_DECORATORS = re.compile(
    r"command|callback|fixture|event|on_\w+|\w*guardrail|\w*contextmanager|\w+_validator"
    r"|system_prompt|instructions"
)


class Signature(NamedTuple):
    """A function that can be called as `answer(input)` or `answer(input, context)`."""

    item: FoundItem
    first_parameter: str
    takes_context: bool
    returns: ReturnKind

    def is_named_like_an_agent(self) -> bool:
        """Tell whether its names alone show it to be an agent."""
        if self._is_named_like_a_helper():
            return False
        if _SURE_NAME.fullmatch(self.item.name):
            return True
        if not _LIKELY_NAME.fullmatch(self.item.name):
            return False
        if self.takes_context or _USER_PARAMETER.fullmatch(self.first_parameter):
            return True
        return self.takes_text() and suggests_agent(self.item.file.stem)

    def is_an_agent_if_it_calls_a_model(self) -> bool:
        """Tell whether its names show it to be an agent, given that it calls a model."""
        if self._is_named_like_a_helper():
            return False
        if self.first_parameter != "input" and _USER_PARAMETER.fullmatch(self.first_parameter):
            return True
        return self.takes_text() and bool(_POSSIBLE_NAME.fullmatch(self.item.name))

    def takes_text(self) -> bool:
        """Tell whether its first parameter is named like a text."""
        return bool(_TEXT_PARAMETER.fullmatch(self.first_parameter))

    def takes_conversation(self) -> bool:
        """Tell whether it takes a list of messages, and not one input."""
        return self.first_parameter == "messages"

    def _is_named_like_a_helper(self) -> bool:
        is_among_helpers = _HELPER_FILE.fullmatch(self.item.file.stem)
        return bool(is_among_helpers or _HELPER_NAME.fullmatch(self.item.name))


def signature_of(function: Function, item: FoundItem, is_method: bool = False) -> Signature | None:
    """Return the signature, or None unless the python adapter could call it with an input."""
    decorators = decorator_names(function)
    if function.name.startswith("_") or any(map(_OTHER_DECORATORS.fullmatch, decorators)):
        return None
    parameters = positional_parameters(function)
    if is_method and "staticmethod" not in decorators:
        parameters = parameters[1:]
    if not _accepts_an_input(function, parameters):
        return None
    returns = return_kind(function)
    if returns is None:
        return None
    first, *others = (parameter.arg for parameter in parameters)
    return Signature(item, first, "context" in others, returns)


def is_route(function: Function, module_serves_web: bool) -> bool:
    """Tell whether a web framework calls the function."""
    if not _ROUTE_DECORATORS.isdisjoint(decorator_names(function)):
        return True
    parameters = positional_parameters(function)
    return module_serves_web and bool(parameters) and parameters[0].arg in ("request", "req")


def _accepts_an_input(function: Function, parameters: list[ast.arg]) -> bool:
    """Tell whether the first parameter can hold an input, and none but a context is required."""
    has_required_keyword = None in function.args.kw_defaults
    if not parameters or has_required_keyword:
        return False
    required = parameters[: len(parameters) - len(function.args.defaults)]
    also_required = [parameter.arg for parameter in required[1:]]
    if also_required not in ([], ["context"], ["ctx"]):
        return False
    annotation = parameters[0].annotation
    return annotation is None or not _INPUT_TYPES.isdisjoint(_names_in(annotation))


def _names_in(annotation: ast.expr) -> set[str]:
    return {string_value(node) or last_name(node) for node in ast.walk(annotation)}
