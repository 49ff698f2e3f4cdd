"""JSON Schemas, generated from the models."""

from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue

from gatewright.spec.cases import CaseEntry, Checks
from gatewright.spec.dialogues import Routes
from gatewright.spec.kinds import KINDS, model_of

# Editors' YAML support stops at this draft.
_DIALECT = "http://json-schema.org/draft-07/schema#"
_DEFINITIONS = "#/definitions/"


def manifest_schemas() -> dict[str, JsonSchemaValue]:
    """Return the schemas of all that users write by name, and `manifest`, which joins the kinds."""
    schemas = {kind.lower(): schema_of(model_of(kind)) for kind in KINDS}
    schemas["case"] = schema_of(CaseEntry)
    joined = _any_manifest_schema(schemas)
    schemas["checks"] = schema_of(Checks)
    schemas["routes"] = schema_of(Routes)
    schemas["manifest"] = joined
    return schemas


def schema_of(model: type) -> JsonSchemaValue:
    """Return the JSON Schema of a model or a dataclass."""
    schema = TypeAdapter[Any](model).json_schema(
        ref_template=_DEFINITIONS + "{model}", schema_generator=_Generator
    )
    definitions = schema.pop("$defs", {})
    return {"$schema": _DIALECT, **schema, "definitions": definitions}


def _any_manifest_schema(schemas: dict[str, JsonSchemaValue]) -> JsonSchemaValue:
    """Return one schema for editors, which picks among the others by a document's `kind`."""
    definitions: JsonSchemaValue = {}
    for name, schema in schemas.items():
        body = dict(schema)
        del body["$schema"]
        definitions |= body.pop("definitions")
        definitions[name] = body
    # With `fields`, inline cases use the author's own keys.
    definitions["eval"]["if"] = {"not": {"required": ["fields"]}}
    # So does a trigger, whose other keys are metadata.
    row = {"if": {"not": {"required": ["should_trigger"]}}, "then": {"$ref": "#/definitions/case"}}
    definitions["eval"]["then"] = {"properties": {"cases": {"items": row}}}
    return {
        "$schema": _DIALECT,
        "title": "Gatewright manifest",
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"description": "The kind of manifest.", "enum": list(KINDS)}},
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]},
                "then": {"$ref": f"#/definitions/{kind.lower()}"},
            }
            for kind in KINDS
        ],
        "definitions": definitions,
    }


class _Generator(GenerateJsonSchema):
    """Pydantic's generator of schemas, with the changes that keep ours short and stable."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        """Give no field a title, which would only repeat its key."""
        return False

    def generate(self, schema: Any, mode: JsonSchemaMode = "validation") -> JsonSchemaValue:
        """Name each definition by its title, so that a renamed class changes no schema."""
        generated = super().generate(schema, mode)
        definitions = generated.get("$defs", {})
        titles = {name: body.get("title", name) for name, body in definitions.items()}
        names_by_title = sorted(titles, key=lambda name: titles[name])
        generated["$defs"] = {titles[name]: definitions[name] for name in names_by_title}
        _retitle_references(generated, titles)
        return generated

    def get_default_value(self, schema: Any) -> Any:
        """Show the default of a field whose factory makes an empty list or mapping."""
        factory = schema.get("default_factory")
        return factory() if factory in (list, dict) else super().get_default_value(schema)


def _retitle_references(node: object, titles: dict[str, str]) -> None:
    if isinstance(node, list):
        for item in node:
            _retitle_references(item, titles)
    elif isinstance(node, dict):
        for key, value in node.items():
            if key == "$ref" and isinstance(value, str):
                node[key] = _DEFINITIONS + titles[value.removeprefix(_DEFINITIONS)]
            else:
                _retitle_references(value, titles)
