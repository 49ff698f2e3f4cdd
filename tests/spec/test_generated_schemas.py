"""The files in schemas/ are those that the models generate."""

import importlib.util
import json

from support import CHECKOUT


def test_schemas_match_the_models_and_describe_every_key():
    spec = importlib.util.spec_from_file_location("generate", CHECKOUT / "schemas" / "generate.py")
    generate = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(generate)
    stored = {file.name: file.read_text() for file in (CHECKOUT / "schemas").glob("*.json")}
    assert stored == generate.schema_files(), "run `nox -s generate`"
    for definition in json.loads(stored["manifest.json"])["definitions"].values():
        assert all(key["description"] for key in definition.get("properties", {}).values())
