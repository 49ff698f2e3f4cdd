"""Version bumps, judged against a base commit."""

import json

import pytest

CITY = {"type": "string", "required": True}
UNITS = {"type": "string", "enum": ["c", "f"], "default": "c"}
SEARCH = {"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]}
BASE = {
    "parameters": {"city": CITY, "units": UNITS, "days": {"type": "integer", "maximum": 7}},
    "results": {"temperature": "number"},
    "tools": [{"name": "search", "parameters": SEARCH}],
}


def parameters(**fields):
    """Return the base's parameters with these changed. None removes one."""
    merged = BASE["parameters"] | fields
    return {"parameters": {name: field for name, field in merged.items() if field}}


def search(**keys):
    """Return the base's tool with these keys of its schema changed."""
    return {"tools": [{"name": "search", "parameters": SEARCH | keys}]}


CHANGES = {
    "reworded": (parameters(city=CITY | {"description": "Where."}), "none"),
    "reordered": (parameters(units=UNITS | {"enum": ["f", "c"]}), "none"),
    "optional": (parameters(zip={"type": "string"}), "minor"),
    "result": ({"results": {"temperature": "number", "wind": "number"}}, "minor"),
    "choice": (parameters(units=UNITS | {"enum": ["c", "f", "k"]}), "minor"),
    "wider": (parameters(days={"type": "integer", "maximum": 9}), "minor"),
    "tool": ({"tools": [*BASE["tools"], {"name": "more", "parameters": SEARCH}]}, "minor"),
    "argument": (search(properties=SEARCH["properties"] | {"n": {}}), "minor"),
    "required": (parameters(zip=CITY), "major"),
    "now-required": (parameters(units=UNITS | {"required": True}), "major"),
    "removed": (parameters(days=None), "major"),
    "retyped": (parameters(city=CITY | {"type": "integer"}), "major"),
    "default": (parameters(units=UNITS | {"default": "f"}), "major"),
    "narrower": (parameters(days={"type": "integer", "maximum": 3}), "major"),
    "no-result": ({"results": {}}, "major"),
    "no-tool": ({"tools": []}, "major"),
    "tool-type": (search(properties={"q": {"type": "array"}}), "major"),
    "tool-required": (search(required=["q", "n"]), "major"),
}


def as_skill(project, name, contract):
    """Write a skill that has the contract."""
    front = json.dumps({"name": name, "description": "Forecasts.", **contract}, indent=1)
    project.write(f"skills/{name}/SKILL.md", f"---\n{front}\n---\nForecast.\n".encode())


def as_manifest(project, name, contract):
    """Write an Agent that has the contract."""
    agent = {"kind": "Agent", "id": name, "adapter": "command", "command": ["true"], **contract}
    project.write("gatewright.yaml", "kind: Project\ninclude: ['*.yml']\n")
    project.write(f"{name}.yml", json.dumps(agent))


@pytest.mark.parametrize("write", [as_skill, as_manifest])
def test_each_change_needs_its_own_bump(project, write):
    for name in CHANGES:
        write(project, name, BASE | {"version": "1.9.0"})
    project.commit()
    enough = {"1.9.1": ["none"], "1.10.0": ["none", "minor"], "2.0.0": ["none", "minor", "major"]}
    for version, bumps in enough.items():
        for name, (change, _) in CHANGES.items():
            write(project, name, BASE | change | {"version": version})
        exit_code = 0 if "major" in bumps else 3
        result = project("contracts", "--base", "HEAD", "--json", code=exit_code)
        assert {row["name"]: (row["needs"], row["state"]) for row in result.json["contracts"]} == {
            name: (needs, "ok" if needs in bumps else "fail")
            for name, (_, needs) in CHANGES.items()
        }


def test_another_spelling_of_the_same_contract_is_no_change(project):
    as_skill(project, "a", {"version": "1.0.0", "parameters": {"q": CITY}})
    project.commit()
    shared = {"properties": {"q": {"$ref": "#/$defs/q"}}, "$defs": {"q": {"type": "string"}}}
    for contract in (
        {"version": "1.0.0", "params": [{"name": "q", "type": "str", "required": True}]},
        {"metadata": {"version": "v1.0"}, "inputs": SEARCH},
        {"version": 1, "input_schema": SEARCH | shared},
    ):
        as_skill(project, "a", contract)
        assert project("contracts", "--json").json["contracts"][0]["changes"] == []


@pytest.mark.parametrize(
    ("skill_keys", "target_keys", "needs"),
    [({}, {}, "none"), ({}, parameters(days=None), "major"), ({"runtime": "node"}, {}, "major")],
)
def test_a_skill_that_becomes_a_target_is_held_to_its_contract(
    project, skill_keys, target_keys, needs
):
    contract = BASE | {"version": "1.0.0"}
    as_skill(project, "weather", contract | skill_keys)
    project.commit()
    project.git("rm", "-rq", "skills")
    as_manifest(project, "weather", contract | target_keys)

    result = project("contracts", "--base", "HEAD", "--json", code=0 if needs == "none" else 3)
    [row] = result.json["contracts"]
    assert (row["file"], row["needs"]) == ("weather.yml", needs)


def optional(schema_of_x, **other_fields):
    """Return an optional object, behind references as pydantic writes it."""
    shared = {"A": {"properties": {"x": {"$ref": "#/$defs/B"}, **other_fields}}, "B": schema_of_x}
    field = {"anyOf": [{"$ref": "#/$defs/A"}, {"type": "null"}]}
    return {"properties": {"a": field}, "$defs": shared}


TEXT = {"type": "string"}
INTEGER = {"type": "integer"}
# The parameters before, the parameters after, and the bump that the change needs.
SHAPES = [
    ({"type": "string", "name": "string", "title": "string"}, {"type": "string"}, "major"),
    ({"book": {"title": "string", "year": "integer"}}, {"book": {"year": "integer"}}, "major"),
    ({"book": {"year": "integer"}}, {"book": {"year": "integer", "pages": "integer"}}, "minor"),
    ({"type": "string", "description": TEXT}, {"type": "string", "description": INTEGER}, "major"),
    ({"ids": "list of strings"}, {"ids": "list of integers"}, "major"),
    ({"a": TEXT}, {"a": TEXT, "b": TEXT | {"required": "yes"}}, "major"),
    ({"a": TEXT | {"desc": "One"}}, {"a": TEXT | {"desc": "Two"}}, "none"),
    (["A summary of it"], ["A short summary of it"], "none"),
    ({"required": ["a"], "optional": ["b"]}, {"required": ["a"], "optional": ["b", "c"]}, "minor"),
    (optional(TEXT), optional(INTEGER), "major"),
    (optional(TEXT), optional(TEXT, y=TEXT), "minor"),
    (SEARCH | {"additionalProperties": False}, SEARCH | {"additionalProperties": True}, "minor"),
    ("schema.json", "schema.json", "major"),
]


def test_fields_are_read_in_the_shapes_that_people_write(project):
    for side, schema in enumerate((SEARCH, SEARCH | {"required": ["other"]})):
        project.commit()
        for number, shape in enumerate(SHAPES):
            as_skill(project, f"s{number:02}", {"version": "1.0.0", "parameters": shape[side]})
            project.write(f"skills/s{number:02}/schema.json", json.dumps(schema))
    rows = project("contracts", "--json", code=3).json["contracts"]
    assert [row["needs"] for row in rows] == [needs for _before, _after, needs in SHAPES]


def test_a_change_cannot_be_hidden(skill_repo):
    file = "skills/refund-policy/SKILL.md"
    for old, new, message in (
        ("version: 1.0.0\n", "", "no valid one"),
        ("version: 1.0.0", "version: 0.9.0", "fell from"),
        ("name: refund-policy", "name: refunds", "`name` changed"),
        ("States which", "States: which", "cannot be read"),
    ):
        skill_repo.edit(file, old, new)
        assert message in skill_repo("contracts", code=3).text
        skill_repo.git("checkout", ".")
    skill_repo.edit(file, "  is_refundable: boolean\n", "")
    skill_repo.git("mv", "skills/refund-policy", "skills/moved")
    assert "`results.is_refundable` was removed" in skill_repo("contracts", code=3).text
    skill_repo.edit("skills/moved/SKILL.md", "name: refund-policy", "name: moved")
    assert "`name` changed" in skill_repo("contracts", code=3).text
    assert "not a commit" in skill_repo("contracts", "--base", "nowhere", code=1).text


def test_prose_needs_no_bump_and_owes_a_live_eval(skill_repo):
    skill_repo.edit("skills/order-status/SKILL.md", "3 days", "4 days")
    assert "a live eval is owed: the prose of `order-status`" in skill_repo("contracts").text


def required_check(skill_repo, code):
    """Run the steps of the required check, and return what its verdict prints."""
    outputs = skill_repo.root.parent / "outputs"
    plan = skill_repo.root.parent / "plan.json"
    skill_repo("ci", "plan", "--base", "main", "--outputs", outputs, "--results", plan)
    reports = "--summary", "../summary.md", "--junit", "../junit.xml"
    return skill_repo("ci", "verdict", plan, "none", *reports, code=code).text


def test_a_repository_with_no_gate_gets_the_required_check(skill_repo):
    skill_repo.write("gatewright.yaml", "kind: Project\nlint: true\n")
    (skill_repo.root / "baselines/clerk.json").unlink()
    skill_repo("compile")
    skill_repo.commit()
    skill_repo.nox("-s", "gatewright-lint", "gatewright-contracts")
    assert "Lint: PASS (3 files" in required_check(skill_repo, 0)

    skill_repo.edit("skills/refund-policy/SKILL.md", "default: false", "default: true")
    skill_repo.edit("gatewright.yaml", "lint: true", "lint: true\ncontracts: false")
    assert "::error file=skills/refund-policy/SKILL.md,line=4" in required_check(skill_repo, 3)
    assert "Contracts: fail" in skill_repo.read("../summary.md")
    assert "<failure" in skill_repo.read("../junit.xml")
    skill_repo.edit("skills/refund-policy/SKILL.md", "1.0.0", "2.0.0")
    required_check(skill_repo, 0)
    skill_repo.edit("agents/clerk.md", "You answer", "[You](gone.md) answer")
    text = required_check(skill_repo, 3)
    assert "broken-link" in text
    assert "a live eval is owed" in text
    skill_repo.edit(
        "gatewright.yaml", "lint: true\ncontracts: false", "lint: false\ncontracts: true"
    )
    assert "broken-link" in required_check(skill_repo, 3)
    skill_repo.edit("gatewright.yaml", "lint: false", "lint: true")
    skill_repo.git("rm", "-rqf", "agents", "skills")
    assert "no skill or agent to lint" in required_check(skill_repo, 2)
