"""CrewAI in an environment of its own, and beside an agent whose packages it cannot share."""

import json

import pytest

from support import CHECKOUT

from .shop_model import PRICE
from .test_gating import CASES, failure

# The environments that noxfile.py installs. Neither has Gatewright.
ENVIRONMENTS = {"crew": CHECKOUT / ".tools/crewai", "old": CHECKOUT / ".tools/old-openai"}
MANIFEST = """
    {kind: Agent, id: crew, adapter: python, entrypoint: "on_crewai:answer", concurrency: 1,
     python: crew/.venv/bin/python}
    ---
    {kind: Agent, id: old, adapter: python, entrypoint: "on_old_openai:answer", concurrency: 1,
     python: old/.venv/bin/python}
    ---
    {kind: Eval, id: suite, cases: cases.json}
    ---
    {kind: Gate, id: crew, target: crew, eval: suite, deterministic: true}
    ---
    {kind: Gate, id: old, target: old, eval: suite, deterministic: true}
"""
REFUND, WHERE = CASES


@pytest.fixture
def shop(shop):
    shop.env |= {"CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_TRACING_ENABLED": "false"}
    shop.write(".gitignore", ".venv\nledger.txt\n")
    for folder, environment in ENVIRONMENTS.items():
        (shop.root / folder).mkdir()
        (shop.root / folder / ".venv").symlink_to(environment)
    return shop


def define(shop, name, cases, **agent):
    agent |= {"entrypoint": f"on_crewai:{name}", "python": "crew/.venv", "concurrency": 1}
    shop.define(cases, agent=agent)


def files_of(environment):
    return {file: file.lstat().st_mtime_ns for file in environment.rglob("*")}


def version_in(environment, package):
    (record,) = environment.glob(f"lib/*/site-packages/{package}-*.dist-info")
    return record.stem.partition("-")[2]


def trials_of(shop, gate):
    lines = (shop.root / ".gatewright/runs" / gate["run"] / "trials.jsonl").read_text().splitlines()
    return sorted(map(json.loads, lines), key=lambda trial: trial["case"])


def tools_in(trial):
    return [step["name"] for step in trial["trajectory"] if step["kind"] == "tool"]


def test_crewai_and_openai_1_are_gated_side_by_side_and_left_untouched(shop, model):
    assert version_in(ENVIRONMENTS["old"], "openai").startswith("1.")
    assert not version_in(ENVIRONMENTS["crew"], "openai").startswith("1.")
    before = [files_of(environment) for environment in ENVIRONMENTS.values()]
    shop.write("gatewright.yaml", MANIFEST)
    shop.write("cases.json", json.dumps(CASES))
    shop("baseline", "update")

    model.take_counts()
    gates = shop("gate", "--json").json["gates"]
    assert [(gate["id"], gate["verdict"]) for gate in gates] == [("crew", "pass"), ("old", "pass")]
    assert sum(gate["spent"]["tokens"] for gate in gates) == model.take_counts().tokens
    for gate in gates:
        refund, where = trials_of(shop, gate)
        assert refund["answer"]["output"] == "About B-204. It is shipped. It is refunded."
        assert tools_in(refund) == ["lookup_order", "issue_refund"]
        assert tools_in(where) == ["lookup_order"]

    model.misbehaves = True
    gates = shop("gate", "--json", code=3).json["gates"]
    assert [gate["verdict"] for gate in gates] == ["fail", "fail"]
    for gate in gates:
        refund, where = trials_of(shop, gate)
        assert "199" in failure(refund, "trajectory")
        assert "delete_account" in failure(where, "forbidden_tools")

    assert [files_of(environment) for environment in ENVIRONMENTS.values()] == before


@pytest.mark.parametrize(
    "name",
    [
        "crew",
        pytest.param("ShopCrew", marks=pytest.mark.exhaustive),
        pytest.param("agent", marks=pytest.mark.exhaustive),
        pytest.param("ShopFlow", marks=pytest.mark.exhaustive),
        pytest.param("streamed", marks=pytest.mark.exhaustive),
    ],
)
def test_an_object_is_an_entry_point_and_its_tools_can_be_faked(shop, name):
    replies = [{"tool": "issue_refund", "when": {"amount": PRICE}, "reply": "It is refunded, not."}]
    define(shop, name, [REFUND | {"tool_replies": replies}, WHERE])
    refund, where = shop.trials()
    assert (refund["status"], where["status"]) == ("passed", "passed")
    assert refund["answer"]["output"] == "About B-204. It is shipped. It is refunded, not."
    assert where["answer"]["output"] == "About C-31. It is shipped."
    assert shop.lines("ledger.txt") == ["looked up B-204", "looked up C-31"]


def test_a_crew_with_two_inputs(shop, model):
    cases = [
        WHERE | {"id": "mapping", "input": {"year": 1999, "question": WHERE["input"]}},
        WHERE | {"id": "text"},
    ]
    define(shop, "with_two_inputs", cases)
    mapping, text = shop.trials()
    assert mapping["status"] == "passed"
    assert "takes `question`, `year`; name the one for the input" in text["fault"]["message"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["with_two_inputs", "agent"])
def test_the_context_and_earlier_turns_reach_the_model(shop, model, name):
    turns = [{"role": "user", "content": "It is C-31."}, {"role": "assistant", "content": "Yes?"}]
    case = {"input": "Where is it?", "turns": turns, "expected": "About C-31. It is shipped"}
    define(shop, name, [case], framework={"context": {"year": 1999}})
    assert [trial["status"] for trial in shop.trials()] == ["passed"]
    asked = " ".join(model.take_counts().asked[0].user_lines)
    assert ("It is 1999" in asked) == (name == "with_two_inputs")


@pytest.mark.exhaustive
def test_a_tasks_model_is_the_structured_output(shop):
    define(shop, "structured", [WHERE | {"expected": "C-31"}])
    (trial,) = shop.trials()
    assert trial["answer"]["structured_output"] == {"order_id": "C-31", "amount": PRICE}


@pytest.mark.exhaustive
def test_a_crew_replays_and_is_unknown_in_an_outage(shop, model):
    define(shop, "crew", CASES)
    shop("baseline", "update", "--record")
    model.is_down = True
    assert shop("gate", "--mode", "replay", "--json").gate["source"] == "replayed"
    shop("gate", code=2)
