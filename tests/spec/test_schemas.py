"""The models take valid documents without the schemas, so they must accept nothing more."""

import json

import pytest
from jsonschema import Draft7Validator
from pydantic import ValidationError

from gatewright.spec.cases import CaseEntry
from gatewright.spec.kinds import KINDS, model_of
from gatewright.spec.resources import SCHEMAS

# The keys that each kind cannot do without.
REQUIRED = {
    "Brief": {"id": "a", "target": "a"},
    "Experiment": {"id": "a", "target": "a", "eval": "a"},
    "Project": {},
    "Agent": {"id": "a", "adapter": "python", "entrypoint": "a:b"},
    "Workload": {"id": "w", "chain": ["a"]},
    "Eval": {"id": "e", "cases": "c.jsonl"},
    "Gate": {"id": "g", "target": "a", "eval": "e"},
}
SCALARS = None, True, -1, 0, 1, 0.5, 3.0, "command", 10**9, "", "a", "a b", "a\n", "a:b", "http://a"
LISTS = [[scalar] for scalar in SCALARS]
MAPPINGS = [{"a": scalar} for scalar in SCALARS]
VALUES = (*SCALARS, [], {}, *LISTS, *MAPPINGS)


def variations(node, schema, depth=3):
    """Yield odd values, alone and under each key that the schema knows."""
    yield from VALUES
    if depth == 0:
        return
    for branch in node.get("anyOf", [node]):
        if "$ref" in branch:
            branch = schema["definitions"][branch["$ref"].rpartition("/")[2]]
        if isinstance(branch.get("items"), dict):
            for item in variations(branch["items"], schema, depth - 1):
                yield [item]
        required = dict.fromkeys(branch.get("required", ()), "a")
        for key, inner in branch.get("properties", {}).items():
            for value in variations(inner, schema, depth - 1):
                yield required | {key: value}


@pytest.mark.parametrize("kind", [*KINDS, "Case"])
def test_what_a_model_accepts_its_schema_accepts(kind):
    schema = json.loads((SCHEMAS / f"{kind.lower()}.json").read_bytes())
    model = model_of(kind) if kind in KINDS else CaseEntry
    validator = Draft7Validator(schema)
    required = {"kind": kind, **REQUIRED[kind]} if kind in KINDS else {}
    accepted = 0
    for key, node in schema["properties"].items():
        for value in variations(node, schema):
            document = required | {key: value}
            try:
                model.model_validate(document)
            except ValidationError:
                continue
            accepted += 1
            assert validator.is_valid(document), (key, value)
    assert accepted > 10
