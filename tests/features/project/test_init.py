"""`gatewright init`, and the project that it starts."""

import json

import jsonschema
import pytest
from ruamel.yaml import YAML


def test_from_init_to_a_red_session(started):
    started("compile")
    started.nox("-s", "baseline(refunds)")
    started.nox("-s", "gate(refunds)")
    started.edit("agent.py", "30 days", "60 days")
    assert "refund-window" in started.nox("-s", "gate(refunds)", code=1).out
    started.commit()
    assert not [name for name in started.git("ls-files").split() if ".gatewright/" in name]


def test_init_overwrites_nothing(project):
    project.write("agent.py", "mine = 1\n")
    project.write("requirements.txt", "")
    project("init")
    project("baseline", "update")
    assert project.read("agent.py") == "mine = 1\n"
    project("compile")
    assert "Install from requirements.txt" in project.read(".github/workflows/gatewright.yml")
    project.write("gatewright.yaml", "# mine\n")
    assert project("init", "--json").json == {"written": []}
    assert project.read("gatewright.yaml") == "# mine\n"


def test_editors_get_a_schema_that_fits_the_scaffold(started):
    text = started.read("gatewright.yaml")
    schema = json.loads(started.read(text.splitlines()[0].partition("$schema=")[2]))
    documents = list(YAML(typ="safe").load_all(text))
    for document in documents:
        jsonschema.validate(document, schema)
    documents[2]["cases"][0]["expcted"] = "x"
    with pytest.raises(jsonschema.ValidationError, match="expcted"):
        jsonschema.validate(documents[2], schema)
