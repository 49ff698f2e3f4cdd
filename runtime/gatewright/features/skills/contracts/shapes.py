"""Tell apart the shapes in which people write fields: JSON Schema, mappings by name, and lists."""

import re
from collections.abc import Iterator, Mapping

from gatewright.compiler.readers.source import Document

BRANCH_KEYWORDS = ("anyOf", "oneOf", "allOf")
# The keywords that say how a field is built, as opposed to which values it may have.
STRUCTURE_KEYWORDS = {
    "type",
    "required",
    "optional",
    "properties",
    "items",
    "$schema",
    "$id",
    "$defs",
    "definitions",
    *BRANCH_KEYWORDS,
}
# The values of these may be type names or schemas without being fields.
_NEVER_FIELDS = STRUCTURE_KEYWORDS | {
    "default",
    "const",
    "format",
    "example",
    "additionalProperties",
    "not",
}

JSON_TYPES_BY_PYTHON_NAME = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_TYPE_NAMES = (*JSON_TYPES_BY_PYTHON_NAME, *JSON_TYPES_BY_PYTHON_NAME.values())
# As in `list of strings` or `string (optional)`.
_TYPE_PHRASE = re.compile(rf"(?i)({'|'.join(_TYPE_NAMES)})(\W.*| of .*)?")


def has_named_fields(mapping: Mapping[str, object]) -> bool:
    """Return whether the mapping holds fields by name.

    `{title: string, year: {type: integer}}` does, although `title` is also a keyword of schemas.
    """
    for key, value in mapping.items():
        if key in _NEVER_FIELDS:
            continue
        if isinstance(value, str) and value in _TYPE_NAMES:
            return True
        if isinstance(value, dict) and isinstance(value.get("type"), str) and "$" not in key:
            return True
    return False


def is_schema(value: object, must_be_object: bool) -> bool:
    """Return whether the value is a schema, and not fields of which one is called `type`."""
    if not isinstance(value, dict) or has_named_fields(value):
        return False
    properties = value.get("properties")
    if isinstance(properties, dict):
        are_schemas = all(isinstance(schema, dict | bool) for schema in properties.values())
        return are_schemas or "type" in value
    if "$ref" in value or any(keyword in value for keyword in BRANCH_KEYWORDS):
        return True
    if must_be_object:
        return value.get("type") == "object"
    return isinstance(value.get("type"), str | list)


def as_schema(value: object) -> dict[str, object]:
    """Return the schema that a field's value is short for.

    `city: string` gives a type, `city: The city to look up` a description, and `days: 3` a default.
    """
    if isinstance(value, dict):
        return value
    if value is None:
        return {}
    if not isinstance(value, str):
        return {"default": value}
    if " " not in value or (value[0].islower() and _TYPE_PHRASE.fullmatch(value)):
        return {"type": value}
    return {"description": value}


def named_entries(document: Document) -> Iterator[tuple[str, Document]]:
    """Yield the entries of a mapping, or of a list in which each item has or is a name."""
    value, place = document
    if isinstance(value, dict):
        for name, entry in value.items():
            yield name, Document(entry, place / name)
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from _entries_of_item(Document(item, place / position))


def _entries_of_item(document: Document) -> Iterator[tuple[str, Document]]:
    item, place = document
    if not isinstance(item, dict):
        yield str(item), Document(None, place)
        return
    # OpenAI's tools wrap their name and parameters in `function`.
    if isinstance(item.get("function"), dict):
        item = item["function"]
    if "name" in item:
        rest = {key: value for key, value in item.items() if key != "name"}
        yield str(item["name"]), Document(rest, place)
    else:
        yield from named_entries(Document(item, place))
