"""Read the fields of a contract, in whichever shape they are written, into one flat mapping."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from gatewright.compiler.definitions.quoting import parse_lines
from gatewright.compiler.problems import Place
from gatewright.compiler.readers.named_files import read_named_document
from gatewright.compiler.readers.source import Document
from gatewright.compiler.repository.paths import Paths
from gatewright.features.skills.contracts.shapes import (
    BRANCH_KEYWORDS,
    JSON_TYPES_BY_PYTHON_NAME,
    STRUCTURE_KEYWORDS,
    as_schema,
    has_named_fields,
    is_schema,
    named_entries,
)
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import Code

# A path starts with its section, as in ("parameters", "address", "city"), or with a tool, as in
# ("tools", "search", "parameters", "query").
FieldPath = tuple[str, ...]
# The step of a path that stands for the items of a list.
LIST_ITEMS = "[]"

# The keys under which people write each section.
_SECTION_KEYS = {
    "parameters": ("parameters", "params", "inputs", "input_schema", "inputSchema"),
    "results": ("results", "result", "outputs", "returns", "output_schema", "outputSchema"),
}
_PROSE_KEYWORDS = (
    "$comment",
    "deprecated",
    "desc",
    "description",
    "doc",
    "example",
    "examples",
    "help",
    "label",
    "summary",
    "title",
)
# The keywords that may hold the schema of a container's elements, each with its step in a path.
_ELEMENT_STEPS = {"items": LIST_ITEMS, "additionalProperties": "*"}
_SCHEMA_FILE = re.compile(r"[^\s#]+\.(json|ya?ml)")
# This is a text in braces or brackets, or a block whose first line is a key or a named item.
_YAML_FIELDS = re.compile(r"(?s)\s*(?:\{|\[.*\]\s*$|(?:- )?[\w$-]+:(?: [^\n]*)?\n)")
_MAX_FIELDS = 20_000
_MAX_DEPTH = 64


class ContractField(NamedTuple):
    """One parameter, result or tool of a contract."""

    # In JSON Schema's names, sorted. With none, any type is allowed.
    types: tuple[str, ...]
    is_required: bool
    # `default`, `enum`, `maximum` and the like.
    constraints: Mapping[str, object]


_ANYTHING = ContractField(types=(), is_required=False, constraints={})
_ANY_OBJECT = ContractField(types=("object",), is_required=False, constraints={})


class _ReferenceScope(NamedTuple):
    # What `#` refers to.
    root: Document
    # The references that led here.
    followed: tuple[str, ...] = ()


class FieldReader:
    """Collects the fields of one contract, and apart from them their descriptions."""

    def __init__(self, paths: Paths) -> None:
        self.fields: dict[FieldPath, ContractField] = {}
        self.descriptions: dict[FieldPath, object] = {}
        # Whether all of the contract could be read.
        self.is_valid = True
        self._paths = paths

    def read(self, values: Mapping[str, object], place: Place) -> None:
        """Read the parameters, results and tools of front matter or of a manifest."""
        self._read_sections((), values, place)
        for name, tool in named_entries(Document(values.get("tools"), place / "tools")):
            if isinstance(tool.value, dict) and tool.value.get("enabled") is not False:
                path = ("tools", name)
                self.fields[path] = _ANYTHING
                self.descriptions[path] = tool.value.get("description")
                self._read_sections(path, tool.value, tool.place)

    def _read_sections(self, owner: FieldPath, values: Mapping[str, object], place: Place) -> None:
        for section, keys in _SECTION_KEYS.items():
            for key in keys:
                if values.get(key) is not None:
                    self._read_section((*owner, section), Document(values[key], place / key))

    def _read_section(self, path: FieldPath, section: Document) -> None:
        file_name = _named_schema_file(section.value)
        if file_name:
            section = self._load_schema_file(file_name, section.place)

        value = section.value
        scope = _ReferenceScope(section)
        if isinstance(value, str) or is_schema(value, must_be_object=path[-1] == "parameters"):
            self._read_field(path, section, scope)
            # That the whole is an object says nothing, and the other shapes do not say it.
            if self.fields.get(path) in (_ANYTHING, _ANY_OBJECT):
                del self.fields[path]
        elif isinstance(value, dict | list):
            self._read_named_fields(path, section, scope)
        else:
            hint = "write fields by name, such as `{city: {type: string}}`, or a JSON Schema"
            self._report(Code.BAD_CONTRACT, section.place, "these are no fields", hint)

    def with_texts_parsed(self, metadata: Mapping[str, object], place: Place) -> dict[str, object]:
        """Return a skill's `metadata`, whose values must be texts, with its fields as values."""
        values = dict(metadata)
        for key in (*_SECTION_KEYS["parameters"], *_SECTION_KEYS["results"], "tools"):
            text = values.get(key)
            if isinstance(text, str) and _YAML_FIELDS.match(text):
                values[key] = self._parse_text(text, place / key)
        return values

    def _parse_text(self, text: str, place: Place) -> object:
        parsed = parse_lines(place.location.file, text.splitlines())
        if parsed.errors:
            message = f"these fields cannot be read: {parsed.errors[0].message}"
            hint = 'write them as YAML in a text, such as `"{city: {type: string}}"`'
            self._report(Code.BAD_CONTRACT, place, message, hint)
        return parsed.document.value if parsed.document else {}

    def _load_schema_file(self, name: str, named_at: Place) -> Document:
        document = read_named_document(name, named_at, self._paths)
        if document is None:
            self.is_valid = False
            return Document({}, named_at)
        return document

    def _read_named_fields(self, path: FieldPath, parent: Document, scope: _ReferenceScope) -> None:
        for name, entry in named_entries(parent):
            is_group = name in ("required", "optional") and isinstance(entry.value, list)
            is_sentence = " " in name and isinstance(parent.value, list) and entry.value is None
            if is_group:
                for member_name, member in named_entries(entry):
                    self._read_field((*path, member_name), member, scope, name == "required")
            elif is_sentence:
                self.descriptions[(*path, name)] = None
            else:
                self._read_field((*path, name), entry, scope)

    def _read_field(
        self, path: FieldPath, field: Document, scope: _ReferenceScope, is_required: bool = False
    ) -> None:
        """Read a field and those within it. `is_required` says that its parent requires it."""
        if len(self.fields) > _MAX_FIELDS or len(path) > _MAX_DEPTH:
            message = f"the contract has over {_MAX_FIELDS:,} fields, or nests too deeply"
            self._report(Code.OVER_LIMIT, scope.root.place, message, "use fewer references")
            return
        if isinstance(field.value, dict) and has_named_fields(field.value):
            self.fields[path] = ContractField(("object",), is_required, constraints={})
            self._read_named_fields(path, field, scope)
            return

        schema, scope = _follow_references(as_schema(field.value), scope)
        self.fields[path] = ContractField(
            types=_types_of(schema),
            is_required=is_required or _calls_itself_required(schema),
            constraints=_constraints_of(schema),
        )
        self.descriptions[path] = [schema.get(keyword) for keyword in _PROSE_KEYWORDS]
        self._read_properties(path, schema, field.place, scope)
        self._read_subschemas(path, schema, field.place, scope)

    def _read_properties(
        self, path: FieldPath, schema: Mapping[str, object], place: Place, scope: _ReferenceScope
    ) -> None:
        required = schema.get("required")
        required_names = required if isinstance(required, list) else []
        properties = dict(named_entries(Document(schema.get("properties"), place / "properties")))
        for name in required_names:
            properties.setdefault(str(name), Document(None, place))
        for name, field in properties.items():
            self._read_field((*path, name), field, scope, name in required_names)

    def _read_subschemas(
        self, path: FieldPath, schema: Mapping[str, object], place: Place, scope: _ReferenceScope
    ) -> None:
        for keyword in _element_keywords(schema):
            element = Document(schema[keyword], place / keyword)
            self._read_field((*path, _ELEMENT_STEPS[keyword]), element, scope)
        for keyword in BRANCH_KEYWORDS:
            for position, branch in enumerate(as_list(schema.get(keyword))):
                branch_path = (*path, f"{keyword}[{position}]")
                self._read_field(branch_path, Document(branch, place), scope, keyword == "allOf")

    def _report(self, code: Code, place: Place, message: str, hint: str) -> None:
        self.is_valid = False
        self._paths.problems.error(code, place, message, hint)


def _named_schema_file(section: object) -> str | None:
    """Return the file that a section stands for, as `schema.json` or `{$ref: schema.json}` do."""
    name = section.get("$ref") if isinstance(section, dict) else section
    if isinstance(name, str) and _SCHEMA_FILE.fullmatch(name):
        return name
    return None


def _types_of(schema: Mapping[str, object]) -> tuple[str, ...]:
    names = [str(name).strip() for name in as_list(schema.get("type"))]
    return tuple(sorted({JSON_TYPES_BY_PYTHON_NAME.get(name, name) for name in names}))


def _calls_itself_required(schema: Mapping[str, object]) -> bool:
    required = str(schema.get("required")).lower()
    optional = str(schema.get("optional")).lower()
    return required in ("true", "yes", "on", "1") or optional in ("false", "no")


def _constraints_of(schema: Mapping[str, object]) -> dict[str, object]:
    others = STRUCTURE_KEYWORDS.union(_PROSE_KEYWORDS, _element_keywords(schema))
    return {keyword: value for keyword, value in schema.items() if keyword not in others}


def _element_keywords(schema: Mapping[str, object]) -> list[str]:
    """Return the keywords that hold a schema here. `additionalProperties: false` holds none."""
    return [keyword for keyword in _ELEMENT_STEPS if isinstance(schema.get(keyword), dict | str)]


def _follow_references(
    schema: dict[str, object], scope: _ReferenceScope
) -> tuple[dict[str, object], _ReferenceScope]:
    """Replace the schema's `$ref` by what it refers to, unless that leads round in a circle."""
    reference = schema.get("$ref")
    while isinstance(reference, str) and reference not in scope.followed:
        referred = _look_up(reference, scope.root.value)
        if not isinstance(referred, dict):
            break
        siblings = {keyword: value for keyword, value in schema.items() if keyword != "$ref"}
        schema = referred | siblings
        scope = _ReferenceScope(scope.root, (*scope.followed, reference))
        reference = schema.get("$ref")
    return schema, scope


def _look_up(reference: str, root: object) -> object:
    """Return what a reference such as `#/$defs/city` names, or None if it is not under `root`."""
    if not reference.startswith("#"):
        return None
    value = root
    _, *steps = reference.split("/")
    for step in steps:
        if not isinstance(value, dict):
            return None
        value = value.get(step)
    return value
