"""Do without what a reasoning model refuses: settings for sampling, and a system message."""

import re
from collections.abc import Mapping
from typing import Any

_SAMPLING_SETTINGS = (
    "temperature",
    "top_p",
    "top_k",
    "presence_penalty",
    "frequency_penalty",
    "logprobs",
    "top_logprobs",
    "logit_bias",
    "stop",
    "seed",
)
_NOT_TAKEN = re.compile(
    r"(?i)unsupported|not support|unrecognized|not permitted|not allowed|deprecated"
    r"|only the default|only be set|only 1 is|cannot both"
)
_ABOUT_SYSTEM_ROLE = re.compile(r"""(?i)['"`]system\\?['"`]|system (role|message|prompt)""")


def refused_setting(body: Mapping[str, Any], refusal: str) -> str | None:
    """Return a setting for sampling that the body has and the refusal says is not taken."""
    if not _NOT_TAKEN.search(refusal):
        return None
    for name in _SAMPLING_SETTINGS:
        # xAI writes the names in camel case.
        if name in body and re.search(rf"(?i)\b{name.replace('_', '_?')}\b", refusal):
            return name
    return None


def refuses_system_role(refusal: str) -> bool:
    """Return whether the refusal says that the model takes no system message."""
    return bool(_NOT_TAKEN.search(refusal) and _ABOUT_SYSTEM_ROLE.search(refusal))


def without_system_role(body: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a helper's request with its system message at the start of the user's first."""
    system, first, *rest = body["messages"]
    joined = {**first, "content": f"{system['content']}\n\n{first['content']}"}
    return {**body, "messages": [joined, *rest]}
