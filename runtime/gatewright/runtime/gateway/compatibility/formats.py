"""Ask for JSON in the strongest way that a provider accepts.

Anthropic takes only a strict `json_schema`, DeepSeek only `json_object`, and some servers neither.
The judge and the writer validate each reply themselves, so a weaker form lets nothing through.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal

FormatForm = Literal["as-given", "strict", "json-object", "prompt"]

_ABOUT_FORMAT = re.compile(r"(?i)response.?format|json.schema|json.object|strict")
# Strict mode refuses these, so they are said in the description instead.
_BOUNDS = ("minLength", "maxLength", "minimum", "maximum", "minItems", "maxItems")


def next_format(form: FormatForm, refusal: str) -> FormatForm | None:
    """Return the form to try after this refusal, or None if no other form would help."""
    if form == "prompt" or not _ABOUT_FORMAT.search(refusal):
        return None
    if form == "as-given" and "strict" in refusal:
        return "strict"
    return "prompt" if form == "json-object" else "json-object"


def with_format(body: Mapping[str, Any], form: FormatForm) -> Mapping[str, Any]:
    """Return the body with its `json_schema` format in another form."""
    if form == "as-given":
        return body
    json_schema = body["response_format"]["json_schema"]
    if form == "strict":
        strict = {**json_schema, "strict": True, "schema": _strict_schema(json_schema["schema"])}
        return {**body, "response_format": {"type": "json_schema", "json_schema": strict}}
    rewritten = {
        **body,
        "messages": _with_schema_in_prompt(body["messages"], json_schema["schema"]),
    }
    if form == "json-object":
        rewritten["response_format"] = {"type": "json_object"}
    else:
        del rewritten["response_format"]
    return rewritten


def _strict_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Return the schema as strict mode demands it: every property required, and no other."""
    strict_schema = {key: value for key, value in schema.items() if key not in _BOUNDS}
    bounds = ", ".join(f"{key}: {schema[key]}" for key in _BOUNDS if key in schema)
    if bounds:
        description = schema.get("description", "")
        strict_schema["description"] = f"{description} ({bounds})".strip()
    for key in ("properties", "$defs"):
        if key in schema:
            strict_schema[key] = {
                name: _strict_schema(inner) for name, inner in schema[key].items()
            }
    if "items" in schema:
        strict_schema["items"] = _strict_schema(schema["items"])
    if "properties" in schema:
        strict_schema["required"] = list(schema["properties"])
        strict_schema["additionalProperties"] = False
    return strict_schema


def _with_schema_in_prompt(messages: list[dict[str, Any]], schema: object) -> list[dict[str, Any]]:
    """Add the schema to the system prompt. `json_object` also needs the word "json" there."""
    system, *rest = messages
    schema_text = json.dumps(schema)
    instruction = f"Reply with only one json object, which fits this JSON Schema: {schema_text}"
    return [{**system, "content": f"{system['content']}\n\n{instruction}"}, *rest]
