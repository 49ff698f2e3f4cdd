"""The models take valid documents without the schemas, so they must accept nothing more."""

import json

import pytest
from jsonschema import Draft7Validator
from pydantic import ValidationError

from gatewright.spec.cases import CaseEntry
from gatewright.spec.resources import SCHEMAS
from gatewright.spec.schemas import KINDS

LEAST = {
    "Brief": {"id": "a", "target": "a"},
    "Experiment": {"id": "a", "target": "a", "eval": "a"},
    "Project": {},
    "Agent": {"id": "a", "adapter": "python", "entrypoint": "a:b"},
    "Workload": {"id": "w", "chain": ["a"]},
    "Eval": {"id": "e", "cases": "c.jsonl"},
    "Gate": {"id": "g", "target": "a", "eval": "e"},
}
SCALARS = None, True, -1, 0, 1, 0.5, 3.0, "command", 10**9, "", "a", "a b", "a\n", "a:b", "http://a"
VALUES = (*SCALARS, [], {}, *([each] for each in SCALARS), *({"a": each} for each in SCALARS))


def variations(node, schema, depth=3):
    """Odd values, alone and under each key that the schema knows."""
    yield from VALUES
    for branch in node.get("anyOf", [node]):
        branch = schema["definitions"].get(branch.get("$ref", "").rpartition("/")[2], branch)
        if depth and isinstance(branch.get("items"), dict):
            yield from ([each] for each in variations(branch["items"], schema, depth - 1))
        for key, inner in branch.get("properties", {}).items() if depth else ():
            least = dict.fromkeys(branch.get("required", ()), "a")
            yield from (least | {key: each} for each in variations(inner, schema, depth - 1))


@pytest.mark.parametrize("kind", [*KINDS, "Case"])
def test_what_a_model_accepts_its_schema_accepts(kind):
    schema = json.loads((SCHEMAS / f"{kind.lower()}.json").read_bytes())
    model, validator, accepted = KINDS.get(kind, CaseEntry), Draft7Validator(schema), 0
    least = {"kind": kind, **LEAST[kind]} if kind in KINDS else {}
    for key, node in schema["properties"].items():
        for value in variations(node, schema):
            try:
                model.model_validate(least | {key: value})
            except ValidationError:
                continue
            accepted += 1
            assert validator.is_valid(least | {key: value}), (key, value)
    assert accepted > 10
