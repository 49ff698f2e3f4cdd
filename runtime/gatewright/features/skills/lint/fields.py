"""Read the fields of a contract, in the shapes that people write, into one flat mapping."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gatewright.compiler.problems import Place
from gatewright.compiler.readers.json_reader import read_json
from gatewright.compiler.readers.source import Document, read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.repository.paths import Paths
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import Code

# Such as ("parameters", "address", "city"). The items of a list are "[]".
FieldPath = tuple[str, ...]

_SECTIONS = {
    "parameters": ("parameters", "params", "inputs", "input_schema", "inputSchema"),
    "results": ("results", "result", "outputs", "returns", "output_schema", "outputSchema"),
}
_PROSE = {"description", "desc", "title", "summary", "label", "doc", "help", "$comment"}
_PROSE |= {"example", "examples", "deprecated"}
_BRANCHES = ("anyOf", "oneOf", "allOf")
_STRUCTURE = {"type", "required", "optional", "properties", "items", *_BRANCHES}
_STRUCTURE |= {"$schema", "$id", "$defs", "definitions"}
# Their values may be type names or schemas without being fields.
_KEYWORDS = _STRUCTURE | {"default", "const", "format", "example", "additionalProperties", "not"}
_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_TYPES |= {"list": "array", "dict": "object"}
_TYPE = re.compile(rf"(?i)({'|'.join([*_TYPES, *_TYPES.values()])})(\W.*| of .*)?")
_FILE = re.compile(r"[^\s#]+\.(json|ya?ml)")
_YES = ("true", "yes", "on", "1")
_MOST_FIELDS, _DEEPEST = 20_000, 64


class Field(NamedTuple):
    type: tuple[str, ...]
    is_required: bool
    # `default`, `enum`, `maximum` and the like.
    rules: Mapping[str, object]


class _Scope(NamedTuple):
    # What `#` refers to, and the references that led here.
    root: Document
    followed: tuple[str, ...] = ()


@dataclass
class FieldReader:
    paths: Paths
    fields: dict[FieldPath, Field] = field(default_factory=dict)
    prose: dict[FieldPath, object] = field(default_factory=dict)
    is_sound: bool = True

    def read(self, values: Mapping[str, object], place: Place, within: FieldPath = ()) -> None:
        for section, keys in _SECTIONS.items():
            for key in (key for key in keys if values.get(key) is not None):
                self._section((*within, section), Document(values[key], place / key))
        tools = Document(None if within else values.get("tools"), place / "tools")
        for name, (tool, at) in _entries(tools):
            if isinstance(tool, dict) and tool.get("enabled") is not False:
                self.fields["tools", name] = Field((), False, {})
                self.prose["tools", name] = tool.get("description")
                self.read(tool, at, ("tools", name))

    def _section(self, path: FieldPath, written: Document) -> None:
        value = written.value
        named = value.get("$ref") if isinstance(value, dict) else value
        if isinstance(named, str) and _FILE.fullmatch(named):
            value, _ = written = self._loaded(named, written.place)
        scope = _Scope(written)
        if isinstance(value, str) or _is_schema(value, is_whole=path[-1] == "parameters"):
            self._field(path, written, False, scope)
            # That the whole is an object says nothing, and the other forms do not say it.
            if self.fields.get(path) in (Field((), False, {}), Field(("object",), False, {})):
                del self.fields[path]
        elif isinstance(value, dict | list):
            self._by_name(path, written, scope)
        else:
            hint = "write fields by name, such as `{city: {type: string}}`, or a JSON Schema"
            self._refuse(Code.BAD_CONTRACT, written.place, "these are no fields", hint)

    def _loaded(self, name: str, place: Place) -> Document:
        problems, file = self.paths.problems, self.paths.existing(name, place)
        found = None
        if file and (source := read_source(file, place, problems)):
            is_json = file.suffix == ".json"
            documents = (
                [read_json(source, problems)] if is_json else read_yaml(source, problems).documents
            )
            found = next(iter(documents), None)
        self.is_sound &= found is not None
        return found or Document({}, place)

    def _by_name(self, path: FieldPath, written: Document, scope: _Scope) -> None:
        for name, inner in _entries(written):
            if name in ("required", "optional") and isinstance(inner.value, list):
                for each, spec in _entries(inner):
                    self._field((*path, each), spec, name == "required", scope)
            elif " " in name and isinstance(written.value, list) and inner.value is None:
                self.prose[*path, name] = None
            else:
                self._field((*path, name), inner, False, scope)

    def _field(self, path: FieldPath, written: Document, is_listed: bool, scope: _Scope) -> None:
        value, place = written
        if len(self.fields) > _MOST_FIELDS or len(path) > _DEEPEST:
            message = f"the contract has over {_MOST_FIELDS:,} fields, or nests too deeply"
            return self._refuse(Code.OVER_LIMIT, scope.root.place, message, "use fewer references")
        if isinstance(value, dict) and _has_fields(value):
            self.fields[path] = Field(("object",), is_listed, {})
            return self._by_name(path, written, scope)
        if isinstance(value, str):
            # `city: string`, or `city: The city to look up`.
            is_type = " " not in value or (value[0].islower() and _TYPE.fullmatch(value))
            value = {"type" if is_type else "description": value}
        spec = value if isinstance(value, dict) else {} if value is None else {"default": value}
        spec, scope = _followed(spec, scope)

        types = (str(name).strip() for name in as_list(spec.get("type")))
        is_required = str(spec.get("required")).lower() in _YES
        is_required |= str(spec.get("optional")).lower() in ("false", "no")
        inner = {"[]": "items", "*": "additionalProperties"}
        inner = {name: key for name, key in inner.items() if isinstance(spec.get(key), dict | str)}
        rules = {k: v for k, v in spec.items() if k not in {*_PROSE, *_STRUCTURE, *inner.values()}}
        names = tuple(sorted({_TYPES.get(name, name) for name in types}))
        self.fields[path] = Field(names, is_listed or is_required, rules)
        self.prose[path] = [spec.get(key) for key in sorted(_PROSE)]

        required = spec["required"] if isinstance(spec.get("required"), list) else []
        assert isinstance(required, list)
        own = dict(_entries(Document(spec.get("properties"), place / "properties")))
        for name in dict.fromkeys([*own, *map(str, required)]):
            self._field(
                (*path, name), own.get(name, Document(None, place)), name in required, scope
            )
        for name, key in inner.items():
            self._field((*path, name), Document(spec[key], place / key), False, scope)
        for key in _BRANCHES:
            for n, branch in enumerate(as_list(spec.get(key))):
                self._field((*path, f"{key}[{n}]"), Document(branch, place), key == "allOf", scope)

    def _refuse(self, code: Code, place: Place, message: str, hint: str) -> None:
        self.is_sound = False
        self.paths.problems.error(code, place, message, hint)


def _has_fields(value: Mapping[str, object]) -> bool:
    """As in `{title: string, year: {type: integer}}`, where `title` is no keyword."""
    return any(
        (isinstance(inner, str) and inner in (*_TYPES, *_TYPES.values()))
        or (isinstance(inner, dict) and isinstance(inner.get("type"), str) and "$" not in key)
        for key, inner in value.items()
        if key not in _KEYWORDS
    )


def _is_schema(value: object, is_whole: bool) -> bool:
    """As opposed to fields by name, one of which may be called `type`."""
    if not isinstance(value, dict) or _has_fields(value):
        return False
    if isinstance(inner := value.get("properties"), dict):
        return all(isinstance(each, dict | bool) for each in inner.values()) or "type" in value
    if not value.keys().isdisjoint(("$ref", *_BRANCHES)):
        return True
    return value.get("type") == "object" if is_whole else isinstance(value.get("type"), str | list)


def _entries(written: Document) -> Iterator[tuple[str, Document]]:
    """Things by name, from a mapping or from a list in which each has a `name`."""
    value, place = written
    if isinstance(value, dict):
        yield from ((name, Document(inner, place / name)) for name, inner in value.items())
    for index, item in enumerate(value if isinstance(value, list) else ()):
        if not isinstance(item, dict):
            yield str(item), Document(None, place / index)
            continue
        item = item["function"] if isinstance(item.get("function"), dict) else item
        if "name" in item:
            rest = {key: inner for key, inner in item.items() if key != "name"}
            yield str(item["name"]), Document(rest, place / index)
        else:
            yield from _entries(Document(item, place / index))


def _followed(spec: dict[str, object], scope: _Scope) -> tuple[dict[str, object], _Scope]:
    """With its reference replaced by what that refers to, unless it leads round in a circle."""
    while isinstance(ref := spec.get("$ref"), str) and ref not in scope.followed:
        found = scope.root.value if ref.startswith("#") else None
        for step in ref.split("/")[1:]:
            found = found.get(step) if isinstance(found, dict) else None
        if not isinstance(found, dict):
            break
        spec = found | {key: inner for key, inner in spec.items() if key != "$ref"}
        scope = scope._replace(followed=(*scope.followed, ref))
    return spec, scope
