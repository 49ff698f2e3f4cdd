"""The entry point of a worker that hosts tools or scorers in place of an agent."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from gatewright.runtime.interface.grading import Grade, ScoredCase, ScoredTrial
from gatewright.runtime.interface.seams import Event, Usage
from gatewright.runtime.worker.child.main import load_code, settled

# A tool with this keyword-only parameter gets the trial's scratch folder, unseen by the model.
_FOLDER = "folder"


def serve(task: Mapping[str, Any]) -> Mapping[str, object]:
    function = load_code(task["entrypoint"])
    work = {"describe": _describe, "call": _call, "grade": _grade, "load": lambda *_: None}[
        task["task"]
    ]
    # In a list, since the result may be null.
    return {"output": "", "structured_output": [work(function, task)]}


@cache
def _parameters(function: Callable[..., object]) -> Any:
    from pydantic import ConfigDict, create_model

    fields: dict[str, Any] = {
        name: (
            Any if each.annotation is each.empty else each.annotation,
            ... if each.default is each.empty else each.default,
        )
        for name, each in inspect.signature(function, eval_str=True).parameters.items()
        if not _is_ours(each) and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }
    return create_model("Arguments", __config__=ConfigDict(protected_namespaces=()), **fields)


def _describe(function: Callable[..., object], task: Mapping[str, Any]) -> object:
    if not (described := task["parameters"]):
        described = _parameters(function).model_json_schema()
        for each in (described, *described["properties"].values()):
            each.pop("title", None)
    return {"description": inspect.getdoc(function) or "", "parameters": described}


def _is_ours(parameter: inspect.Parameter) -> bool:
    return parameter.name == _FOLDER and parameter.kind == parameter.KEYWORD_ONLY


def _call(function: Callable[..., object], task: Mapping[str, Any]) -> object:
    from pydantic import PydanticUserError

    arguments = task["arguments"]
    # Annotations that cannot be read convert nothing. The manifest has given `parameters` then.
    with suppress(NameError, PydanticUserError):
        typed = _parameters(function).model_validate(arguments)
        arguments = arguments | {name: getattr(typed, name) for name in typed.model_fields_set}
    if any(_is_ours(each) for each in inspect.signature(function).parameters.values()):
        arguments = arguments | {_FOLDER: Path(task["folder"]) if task["folder"] else None}
    return settled(function(**arguments))


def _grade(function: Callable[..., object], task: Mapping[str, Any]) -> object:
    trial = task["trial"]
    events = [
        Event(**e | {"usage": e["usage"] and Usage(**e["usage"])}) for e in trial["trajectory"]
    ]
    scored = ScoredTrial(**trial | {"trajectory": events, "usage": Usage(**trial["usage"])})
    return _plain(settled(function(scored, ScoredCase(**task["case"]), **task["settings"])))


def _plain(result: object) -> object:
    if not isinstance(result, Grade):
        return result
    return result._asdict() | {"parts": {k: _plain(v) for k, v in (result.parts or {}).items()}}
