"""Read a contract, from front matter or a manifest, into one flat shape."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.load import Declared
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.source import Document
from gatewright.spec.agent import TargetManifest
from gatewright.spec.base import as_list, as_text
from gatewright.spec.diagnostics import Code, Location

# Such as ("parameters", "address", "city"). The items of a list are "[]".
FieldPath = tuple[str, ...]

_SECTIONS = {
    "parameters": ("parameters", "params", "inputs", "input_schema"),
    "results": ("results", "result", "outputs", "returns", "output_schema"),
}
_TOOL_SECTIONS = {
    "parameters": (*_SECTIONS["parameters"], "inputSchema", "schema"),
    "results": (*_SECTIONS["results"], "outputSchema"),
}
_PROSE = {"description", "title", "example", "examples", "$comment", "doc", "help", "deprecated"}
_STRUCTURE = {"name", "type", "required", "optional", "properties", "items"}
_STRUCTURE |= {"$schema", "$id", "$defs", "definitions"}
_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_TYPES |= {"list": "array", "dict": "object"}
_VERSION = re.compile(r"[vV]?(\d{1,9})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?(?:[-+][\w.+-]*)?")
_MOST_FIELDS = 20_000


class Field(NamedTuple):
    type: tuple[str, ...]
    is_required: bool
    # `default`, `enum`, `maximum` and the like.
    rules: Mapping[str, object]
    place: Place


class Version(NamedTuple):
    text: str
    # None where the text is no version.
    numbers: tuple[int, int, int] | None


@dataclass(frozen=True)
class Contract:
    kind: str
    name: str
    file: Path
    version: Version | None
    # Of the version, or of where it would stand.
    at: Location
    fields: Mapping[FieldPath, Field]
    # What callers rely on beside the fields.
    identity: Mapping[str, str]
    # What only a model reads.
    prose: object
    is_readable: bool = True


def definition_contract(each: Definition, problems: Problems) -> Contract:
    values, place = each.front.values, each.front.place
    if isinstance(nested := values.get("metadata"), dict):
        place = place.rerouted({(key,): ("metadata", key) for key in nested if key not in values})
        values = nested | values
    reader = _Reader(problems)
    reader.read(values, place)
    version = _version(values, place, bool(reader.fields), problems)
    return Contract(
        each.kind,
        each.name,
        each.file,
        version,
        (place / "version").location if version else each.at("name"),
        reader.fields,
        {"name": each.name, "kind": each.text("kind"), "runtime": each.text("runtime")},
        [each.body.split(), each.description.split(), reader.prose],
        each.front.is_valid,
    )


def manifest_contract(declared: Declared[TargetManifest], problems: Problems) -> Contract:
    reader, place = _Reader(problems), declared.place
    reader.read(declared.written, place)
    version = _version(declared.written, place, True, problems)
    at = (place / ("version" if version else "id")).location
    prompts = declared.manifest.prompts.values()
    texts = [_prompt_text(prompt, declared.paths.folder) for prompt in prompts]
    id = declared.manifest.id
    return Contract("target", id, at.file, version, at, reader.fields, {}, [texts, reader.prose])


def _prompt_text(prompt: object, folder: Path) -> list[str]:
    if isinstance(prompt, str) and (folder / prompt).is_file():
        return (folder / prompt).read_text("utf-8-sig", "replace").split()
    return str(getattr(prompt, "text", "")).split()


def _version(
    values: Mapping[str, object], place: Place, is_needed: bool, problems: Problems
) -> Version | None:
    if values.get("version") is None:
        return None
    text = str(as_text(values["version"])).strip()
    if found := _VERSION.fullmatch(text):
        major, minor, patch = (int(number or 0) for number in found.groups())
        return Version(text, (major, minor, patch))
    if is_needed:
        hint = "write MAJOR.MINOR.PATCH, such as `1.0.0`"
        problems.error(Code.BAD_CONTRACT, place / "version", f"`{text}` is no version", hint)
    return Version(text, None)


@dataclass
class _Reader:
    problems: Problems
    fields: dict[FieldPath, Field] = field(default_factory=dict)
    prose: dict[FieldPath, object] = field(default_factory=dict)

    def read(self, values: Mapping[str, object], place: Place) -> None:
        for section, keys in _SECTIONS.items():
            for key in keys:
                self._section((section,), Document(values.get(key), place / key))
        for name, (tool, at) in _entries(Document(values.get("tools"), place / "tools")):
            if not isinstance(tool, dict) or tool.get("enabled") is False:
                continue
            self.fields["tools", name] = Field((), False, {}, at)
            self.prose["tools", name] = tool.get("description")
            for section, keys in _TOOL_SECTIONS.items():
                for key in keys:
                    self._section(("tools", name, section), Document(tool.get(key), at / key))

    def _section(self, path: FieldPath, written: Document) -> None:
        value = written.value
        if isinstance(value, str) or _is_schema(value):
            self._field(path, written, False, written, ())
            # That the whole is an object says nothing, and the other forms do not say it.
            whole = self.fields.get(path)
            if whole and whole.type in ((), ("object",)) and not whole.rules:
                del self.fields[path]
        elif isinstance(value, dict | list):
            for name, inner in _entries(written):
                self._field((*path, name), inner, False, written, ())
        elif value is not None:
            hint = "write fields by name, such as `{city: {type: string}}`, or a JSON Schema"
            self.problems.error(Code.BAD_CONTRACT, written.place, "these are no fields", hint)

    def _field(
        self, path: FieldPath, written: Document, is_listed: bool, root: Document, refs: FieldPath
    ) -> None:
        value, place = written
        if len(self.fields) > _MOST_FIELDS or len(path) > 64:
            message = f"the contract has over {_MOST_FIELDS:,} fields, or nests too deeply"
            self.problems.error(Code.OVER_LIMIT, root.place, message, "use fewer references")
            return
        if isinstance(value, str):
            # `city: string`, or `city: The city to look up`.
            value = {"description" if re.search(r"\w\s+\w", value) else "type": value}
        spec = value if isinstance(value, dict) else {} if value is None else {"default": value}
        if (ref := spec.get("$ref")) not in refs and (found := _referred(ref, root.value)):
            spec, refs = found | {k: v for k, v in spec.items() if k != "$ref"}, (*refs, str(ref))

        types = (str(name).strip() for name in as_list(spec.get("type")))
        is_required = is_listed or spec.get("required") is True or spec.get("optional") is False
        rules = {
            key: inner if key in ("default", "enum", "const") else _bare(inner, root.value, refs)
            for key, inner in spec.items()
            if key not in _PROSE and key not in _STRUCTURE
        }
        names = tuple(sorted({_TYPES.get(name, name) for name in types}))
        self.fields[path] = Field(names, is_required, rules, place)
        self.prose[path] = [spec.get(key) for key in sorted(_PROSE)]

        required = [name for name in as_list(spec.get("required")) if isinstance(name, str)]
        inner = dict(_entries(Document(spec.get("properties"), place / "properties")))
        for name in dict.fromkeys([*inner, *required]):
            each = inner.get(name, Document(None, place / "required"))
            self._field((*path, name), each, name in required, root, refs)
        if "items" in spec:
            self._field((*path, "[]"), Document(spec["items"], place / "items"), False, root, refs)


def _is_schema(value: object) -> bool:
    """As opposed to fields by name, one of which may be called `type`."""
    if not isinstance(value, dict):
        return False
    if isinstance(inner := value.get("properties"), dict):
        return all(isinstance(each, dict | bool) for each in inner.values()) or "type" in value
    is_typed = isinstance(value.get("type"), str | list) or not value.keys().isdisjoint(
        ("$ref", "anyOf", "oneOf", "allOf")
    )
    others = value.keys() - _PROSE - _STRUCTURE - {"enum", "additionalProperties", "$ref"}
    return is_typed and all(not isinstance(value[key], dict | str) for key in others)


def _entries(written: Document) -> Iterator[tuple[str, Document]]:
    """Things by name, from a mapping or from a list in which each has a `name`."""
    value, place = written
    if isinstance(value, dict):
        yield from ((name, Document(inner, place / name)) for name, inner in value.items())
    for index, item in enumerate(value if isinstance(value, list) else ()):
        if not isinstance(item, dict):
            yield str(item), Document(None, place / index)
        elif isinstance(item.get("function"), dict):
            yield str(item["function"].get("name")), Document(item["function"], place / index)
        elif "name" in item:
            yield str(item["name"]), Document(item, place / index)
        else:
            yield from _entries(Document(item, place / index))


def _referred(ref: object, root: object) -> dict[str, object] | None:
    if not (isinstance(ref, str) and ref.startswith("#/")):
        return None
    for step in ref.split("/")[1:]:
        root = root.get(step) if isinstance(root, dict) else None
    return root if isinstance(root, dict) else None


def _bare(value: object, root: object, refs: FieldPath, is_by_name: bool = False) -> object:
    """A part of a schema without its prose, and with each reference followed one step."""
    if isinstance(value, list):
        return [_bare(each, root, refs) for each in value]
    if not isinstance(value, dict):
        return value
    if (ref := value.get("$ref")) not in refs and (found := _referred(ref, root)):
        return _bare(found, None, refs)
    return {
        key: _bare(inner, root, refs, key == "properties" and not is_by_name)
        for key, inner in value.items()
        if is_by_name or key not in _PROSE
    }
