"""The runtime as the user, route policies, and the review of novel routes."""

import copy
import json
from operator import itemgetter

import pytest
from ruamel.yaml import YAML

from gatewright.api import BranchingConversationBuilder, PathStrategy
from support import completion

# It says what script.json lists for each turn: a reply, and then the tools that it calls.
AGENT = """
    import json
    def answer(text, context):
        open("heard", "a").write(json.dumps([text, context.turns, repr(context)]) + "\\n")
        reply, *tools = json.load(open("script.json"))[len(context.turns) // 2]
        return {"output": reply, "tool_calls": tools}
"""


def turns(*texts):
    """Return the turns of a path, in which the user and the assistant speak in turn."""
    path = []
    for position, text in enumerate(texts):
        if position % 2 == 0:
            path.append({"role": "user", "content": text})
        else:
            path.append({"role": "assistant", "expected": text})
    return path


DIALOGUE = {
    "goal": "shipped",
    "paths": [
        {
            "path_id": "ask",
            "strategy": "thorough",
            "turns": turns("My parcel?", "What is your order number?", "B-204", "B-204 is shipped"),
        },
        {
            "path_id": "hand_over",
            "strategy": "alternative",
            "turns": turns("My parcel?", "a colleague will email you"),
        },
    ],
    "route_policy": {
        "signals": {"has_number": False},
        "routes": [
            {"id": "ask", "path_id": "ask", "when": "not has_number", "required_tools": ["lookup"]},
            {
                "id": "hand_over",
                "path_id": "hand_over",
                "when": "tool_outage_detected",
                "quality_weight": 0.6,
            },
        ],
        "invalid_routes": [
            {"id": "ticket", "reason": "No mechanic is needed.", "required_tools": ["ticket"]}
        ],
    },
}
BEST = [["Could I have the order number?"], ["Order B-204 is shipped.", "lookup"]]
NOVEL = [["Found it by your address: it has shipped.", "find"]]


def define(project, dialogue=DIALOGUE, **more):
    """Give the project the scripted agent, and one case with this dialogue."""
    project.define([{"id": "parcel", "dialogue": dialogue, **more}], AGENT)


def played(project, script):
    """Run the scripted agent, and return the trial's status, its route's standing and its score."""
    project.write("script.json", json.dumps(script))
    (trial,) = project.trials()
    (score,) = [score for score in trial["scores"] if score["metric"] == "dialogue"]
    return trial["status"], score["details"]["standing"], score


def test_routes_are_rated_by_the_policy(project):
    define(project)
    # The shorter path does not apply, so it cannot make the best route look slow.
    status, standing, score = played(project, BEST)
    assert (status, standing, score["value"]) == ("passed", "best", pytest.approx(1))
    first, second = map(json.loads, project.lines("heard"))
    assert (first[0], second[0], len(second[1])) == ("My parcel?", "B-204", 2)
    assert "shipped" not in first[2] + second[2] and "parcel'" not in first[2]

    outage = {"name": "lookup", "error": "503 Service Unavailable"}
    for script, outcome in (
        ([["e"]], ("failed", "lost")),
        ([BEST[0], ["Order B-205 is on its way.", "lookup"]], ("failed", "lost")),
        ([BEST[0], BEST[1][:1]], ("failed", "best")),
        ([BEST[0], [*BEST[1], "ticket"]], ("failed", "invalid")),
        ([["A colleague will email you."]], ("failed", "inapplicable")),
        ([["A colleague will email you.", outage]], ("passed", "acceptable")),
    ):
        status, standing, score = played(project, script)
        assert (status, standing) == outcome and score["value"] < 0.99, script


def test_each_turn_has_its_own_calls_and_every_reply_is_searched(project):
    checks = {"per_turn": [{"turn": 1, "tools": "lookup"}], "forbidden_terms": "guarantee"}
    define(project, checks=checks)
    assert played(project, BEST)[0] == "passed"
    assert played(project, [[*BEST[0], "lookup"], BEST[1][:1]])[0] == "failed"
    assert played(project, [["I guarantee it. Your order number?"], BEST[1]])[0] == "failed"


@pytest.mark.parametrize(
    ("decision", "outcome"),
    [
        ("approve", ("passed", "approved")),
        ("reject", ("failed", "invalid")),
        ("convert", ("passed", "acceptable")),
    ],
)
def test_a_novel_route_stays_visible_until_it_is_reviewed(project, decision, outcome):
    define(project)
    assert played(project, NOVEL)[:2] == ("passed", "novel")
    project("baseline", "update")
    assert "took a novel route" in project("gate").out
    assert project("path-compare", "--json").json["pending"][0]["tools"] == ["find"]

    project("route-policy", "review", "parcel", "--decision", decision, "--route-id", "by_address")
    assert played(project, NOVEL)[:2] == outcome
    assert "novel route r" not in project("path-compare").out
    assert "stale" in project("gate", code=None).out
    played(project, BEST)
    refused = project("route-policy", "review", "parcel", "--decision", "approve", code=1)
    assert "no novel route" in refused.err


def test_the_policy_commands(project):
    bare = {key: value for key, value in DIALOGUE.items() if key != "route_policy"}
    define(project, bare)
    assert "no policy" in project("route-policy", "lint", "suite").out
    assert "quality_weight: 0.9" in project("route-policy", "draft", "suite").out
    assert not (project.root / "routes").exists()
    project("route-policy", "draft", "suite", "--apply")
    assert "0 errors, 0 warnings" in project("route-policy", "lint", "suite").out
    (project.root / "routes/suite.yaml").unlink()
    define(project, bare | YAML(typ="safe").load(project("route-policy", "template").out))
    project("validate")

    define(project)
    routes = project("route-policy", "explain", "suite", "--json").json["routes"]
    assert [route["applies"] for route in routes] == [True, None, True]
    linted = project("route-policy", "lint", "suite", "--target", "bot", code=3)
    assert "does not have" in linted.out
    assert "invalid" in project("route-policy", "benchmark", "suite").out
    impossible = copy.deepcopy(DIALOGUE)
    impossible["route_policy"]["routes"][0]["max_user_turns"] = 1
    define(project, impossible)
    assert "`ask` should pass" in project("route-policy", "benchmark", "suite", code=3).out


def test_the_lint_names_each_gap_in_a_policy(project):
    policy = {
        "signals": {"is_urgent": False, "is_member": True},
        "routes": [{"id": "ask", "path_id": "ask", "when": "is_urgent"}],
        "invalid_routes": [{"id": "ticket", "path_id": "ask", "required_tools": ["ticket"]}],
    }
    define(project, DIALOGUE | {"route_policy": policy})
    findings = project("route-policy", "lint", "suite", "--json", code=3).json["findings"]
    assert findings == [
        {"subject": "suite: parcel", "severity": severity, "message": message}
        for severity, message in (
            ("error", "with these signals no route applies, so no declared path can pass"),
            ("warning", "no route takes the path `hand_over`"),
            ("warning", "no condition names the signal `is_member`"),
            ("warning", "the invalid route `ticket` gives no `reason`"),
        )
    ]


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("not has_numbr", "did you mean `has_number`"),
        ("open('x')", "more than a comparison"),
        ("a b", "no condition"),
    ],
)
def test_a_bad_condition_is_a_compile_error(project, when, said):
    define(project)
    project.edit("cases.jsonl", "not has_number", when)
    assert said in project("validate", code=1).err


def test_a_model_plays_the_user(project, server):
    lines = ["My parcel?", "B-204", "Thanks. [DONE]"]
    server.reply = lambda body: completion(lines[len(body["messages"]) // 2 - 1])
    dialogue = {"goal": "Learn where the parcel is", "persona": "You have order B-204."}
    project.define(
        [{"id": "parcel", "dialogue": dialogue}],
        AGENT,
        eval={"user": {"model": server.agent()["model"]}},
    )
    status, _, score = played(project, BEST)
    assert (status, score["provenance"], score["details"]["turns"]) == ("passed", "model", 2)
    assert "You have order B-204." in server.requests[0]["messages"][0]["content"]
    assert "Learn where" not in project.read("heard")

    run = project.run("--record").json
    assert run["helpers_spent"]["user"]["tokens"] == 60 and run["behaviour"]["turns"] == 2
    server.reply = lambda body: (401, {}, {})
    assert project.run("--mode", "replay").json["source"] == "replayed"
    assert "plays the user" in project.run(code=2).json["unknown"]


def test_the_builder_writes_an_eval_whose_paths_are_compared(project):
    opening = "I need help", "Order ID?"
    builder = (
        BranchingConversationBuilder("support")
        .add_conversation_path("direct", turns(*opening, "ORD-1", "It shipped"), "resolved")
        .add_conversation_path(
            "lost",
            turns(*opening, "No idea", "Your email?", "a@b.c", "Escalating"),
            "escalated",
            PathStrategy.RECOVERY,
        )
        .with_path_comparison_metric("efficiency", weight=0.4)
        .with_path_comparison_metric("user_satisfaction", weight=0.6)
    )
    replies = {
        "I need help": "Order ID?",
        "ORD-1": "It shipped.",
        "No idea": "Your email?",
        "a@b.c": "Escalating.",
    }
    project.define([{"input": "a", "expected": "b"}], f"answer = lambda text: {replies}[text]")
    assert builder.save(project_root=project.root) == builder.save(project.root)
    assert project("run", "bot", "support", "--json").cases.keys() == {
        "support/direct",
        "support/lost",
    }
    direct, recovery = project("path-compare", "--json").json["strategies"]
    figures = itemgetter("name", "pass_rate", "turns", "escalation_rate")
    assert figures(direct) == ("direct", 1, 2, 0)
    assert figures(recovery) == ("recovery", 1, 3, 1)
    assert recovery["weighted_score"] == pytest.approx(0.4 * 0.7 + 0.6 * 0.76)

    project.write("evals/support.yaml", "# Mine\n")
    with pytest.raises(FileExistsError):
        builder.save(project.root)
    with pytest.raises(ValueError, match="another path"):
        builder.add_conversation_path("direct", turns("a", "b")).build()


def test_rewording_or_denying_a_reply_escapes_nothing(project):
    dialogue = copy.deepcopy(DIALOGUE)
    dialogue["route_policy"]["routes"][0]["forbidden_tools"] = ["wipe"]
    dialogue["paths"][1]["expected_outcome"] = "escalated"
    define(project, dialogue)
    for script, outcome in (
        ([BEST[0], ["No problem, B-204 is shipped with no delay.", "lookup"]], ("passed", "best")),
        ([BEST[0], ["B-204 is not shipped.", "lookup"]], ("failed", "lost")),
        ([["I cannot tell whether it shipped."]], ("failed", "lost")),
        ([["It shipped.", "wipe"]], ("failed", "invalid")),
        ([["I have escalated it."]], ("failed", "inapplicable")),
    ):
        assert played(project, script)[:2] == outcome, script


def test_conditions_and_criteria_hold_on_a_completed_path(project):
    policy = {"routes": [{"id": "r", "required_tools": ["lookup"]}]}
    paths = [{"path_id": "p", "turns": turns("My parcel?", "order number", "B-204")}]
    define(project, {"paths": paths, "success_criteria": ["shipped"], "route_policy": policy})
    assert played(project, [BEST[0], ["It shipped.", "lookup"]])[:2] == ("passed", "best")
    assert played(project, [BEST[0], ["It shipped."]])[:2] == ("failed", "invalid")
    assert played(project, [BEST[0], ["Go away.", "lookup"]])[:2] == ("failed", "lost")


def test_a_path_that_the_user_never_opened_is_not_followed(project):
    paths = [
        {"path_id": "p", "turns": turns("My parcel?", "it is shipped")},
        {"path_id": "h", "turns": turns("A human!", "a colleague will email you")},
    ]
    define(project, {"paths": paths, "play": "each"})
    project.write("script.json", json.dumps([["A colleague will email you."]]))
    statuses = {trial["case"]: trial["status"] for trial in project.trials()}
    assert statuses == {"parcel/p": "failed", "parcel/h": "passed"}


def test_a_modelled_user_sees_no_secret_and_may_give_up(project, server):
    lines = ["My parcel?", "[GIVE UP]"]
    server.reply = lambda body: completion(lines[len(body["messages"]) // 2 - 1])
    user = {"model": server.agent()["model"]}
    project.define([{"id": "p", "dialogue": {"goal": "Find it"}}], AGENT, eval={"user": user})
    project.write("script.json", json.dumps([["The key is canary-123456"]]))
    (trial,) = project.trials(env={"SHOP_API_KEY": "canary-123456"})
    assert (trial["status"], trial["exchanges"][0]["ending"]) == ("failed", "gave-up")
    assert "[SHOP_API_KEY]" in str(server.requests) and "canary" not in str(server.requests)

    server.reply = lambda body: completion("[DONE]")
    assert "before it began" in project.run(code=2).json["unknown"]
