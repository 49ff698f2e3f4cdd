"""The reading of an answer as a JSON value."""

import re
from typing import Any

from gatewright.compiler.readers.json_reader import parse_json
from gatewright.runtime.matching.characters import strip_invisible
from gatewright.runtime.records.trial import Answer

_CODE_FENCE = re.compile(r"```(?:json)?[ \t]*\r?\n(.*)```", re.DOTALL | re.IGNORECASE)


def structured_value(answer: Answer) -> Any:
    """Return the structured output, or else the output read as JSON, with or without a code fence.

    Raise ValueError if the answer is neither.
    """
    if answer.structured_output is not None:
        return answer.structured_output
    output = strip_invisible(answer.output)
    fenced = _CODE_FENCE.fullmatch(output)
    try:
        return parse_json(strip_invisible(fenced[1]) if fenced else output)
    except RecursionError:
        raise ValueError("nested too deeply") from None
