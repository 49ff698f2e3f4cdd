"""Chains, graphs, supervisors, generators and factories."""

import pytest

from support import completion


def case(input, expected, id="a", **more):
    return {"id": id, "input": input, "expected": expected, **more}


def numbered_cases(inputs, expected):
    """Return a case for each input. Their ids are their places, so trials keep this order."""
    return [case(text, expected, str(place)) for place, text in enumerate(inputs)]


def nodes(trial):
    """Return the nodes that a trial visited, in order."""
    return [visit["node"] for visit in trial["visits"]]


def test_a_chain_hands_on_each_named_value_as_text(project, team):
    chain = """
    chain:
      - find
      - target: show
        handoff: "{original_input}|{prior_output}|{prior_structured_output.n}|{prior_evidence}|\\
          {prior_tool_calls}|{prior_trace}|{step}|{chain_context}|{{case_id}}"
    """
    code = """
    def find(text):
        call = {"name": "look", "arguments": {"q": 1}, "result": "r"}
        return {"output": "{case_id}", "structured_output": {"n": 7}, "evidence": ["e"],
                "tool_calls": [call]}
    def show(text): return text
    """
    team(chain, code, [case("{step}", "7", id="secret-id")])
    (trial,) = project.trials()
    assert trial["answer"]["output"].split("|") == [
        "{step}",
        "{case_id}",
        "7",
        '["e"]',
        '[{"name": "look", "arguments": {"q": 1}, "result": "r"}]',
        '["delegate:find", "tool:look"]',
        "1",
        '[{"node": "find", "output": "{case_id}"}]',
        "{case_id}",
    ]
    assert "prior_score" not in project("run", "bot", "suite").text


def test_a_step_can_depend_on_the_score_and_reports_say_so(project, team):
    code = "def first(text): return text\ndef rescue(text): return 'good'"
    cases = [case("good", "good", "right"), case("bad", "good", "wrong")]
    team("chain: [first, {target: rescue, when: prior_score < 0.5}]", code, cases)
    assert [nodes(trial) for trial in project.trials()] == [["first"], ["first", "rescue"]]
    project("baseline", "update")
    assert "prior_score" in project("run", "bot", "suite").text
    assert "prior_score" in project("gate", "--summary", "summary.md").text
    assert "prior_score" in project.read("summary.md").replace("\\", "")


FAN_OUT = """
nodes: [split, slow, quick, {id: join, chain: [merge, polish]}]
edges:
  - {from: split, to: [slow, quick]}
  - {from: [slow, quick], to: join}
  - {from: join, to: end}
"""
BRANCHES = """
import os, time
def split(text): return text
def slow(text):
    while not os.path.exists("quick-ran"):
        time.sleep(0.01)
    return {"output": "S", "tool_calls": ["search"], "usage": {"total_tokens": 7}}
def quick(text):
    open("quick-ran", "w").close()
    return {"output": "Q", "tool_calls": ["lookup"], "usage": {"total_tokens": 2}}
def merge(text): return "+".join(text.split())
def polish(text): return text + "!"
"""


def test_branches_run_at_once_and_their_tools_count_after_the_join(project, team):
    team(FAN_OUT, BRANCHES, [case("go", "S+Q", checks={"required_tools": ["search", "lookup"]})])
    (trial,) = project.trials()
    assert (trial["status"], trial["answer"]["output"]) == ("passed", "S+Q!")
    assert nodes(trial) == ["split", "slow", "quick", "join/merge", "join/polish"]
    calls = [step for step in trial["trajectory"] if step["kind"] == "tool"]
    assert [(call["node"], call["name"]) for call in calls] == [
        ("slow", "search"),
        ("quick", "lookup"),
    ]
    assert trial["usage"]["tokens"] == 9


def test_a_forbidden_call_in_a_branch_is_laid_to_that_branch(project, team):
    team(FAN_OUT, BRANCHES, [case("go", "S+Q", checks={"forbidden_tools": ["lookup"]})])
    behaviour = project.run().json["behaviour"]
    assert behaviour["weakest_step"] == "quick"
    assert behaviour["nodes"]["slow"]["tokens"] == 7
    assert behaviour["nodes"]["quick"]["failures"] == 1


def test_the_weakest_step_is_the_one_that_raised_or_lost_the_answer(project, team):
    code = """
    def solve(text): return "42"
    def trim(text): return "nothing"
    def sign(text): return text + ", regards"
    """
    team("chain: [solve, trim, sign]", code, [case("q", "42")])
    assert "trim, with 1 of 1 failure" in project("run", "bot", "suite").out
    project.edit("team.py", 'return text + ", regards"', "raise KeyError('pen')")
    (trial,) = project.trials(code=2)
    assert (trial["status"], trial["blame"]) == ("error", "sign")


@pytest.mark.parametrize(("join", "runs"), [("all", 1), ("any", 1), ("each", 2)])
def test_a_join_of_uneven_branches(project, team, join, runs):
    graph = f"""
    start: [a, b]
    nodes: [{{id: a, target: same}}, {{id: b, target: same}}, mark,
      {{id: j, target: same, join: {join}}}]
    edges: [{{from: b, to: mark}}, {{from: [a, mark], to: j}}, {{from: j, to: end}}]
    """
    code = """
    def same(text): return text
    def mark(text): return 'late'
    """
    team(graph, code, [case("early", "early")])
    (trial,) = project.trials()
    assert nodes(trial).count("j") == runs
    expected_words = ["early"] if join == "any" else ["early", "late"]
    assert trial["answer"]["output"].split() == expected_words


def test_routes_choose_an_edge_and_an_unmatched_one_fails(project, team):
    graph = """
    nodes: [{id: router, routes: [billing, tech]}, billing, tech]
    edges:
      - {from: router, to: billing, when: route == 'billing'}
      - {from: router, to: tech, when: route == 'tech'}
      - {from: [billing, tech], to: end}
    """
    code = """
    def router(text): return text.partition(" about ")[0]
    def billing(text): return "billing: " + text
    def tech(text): return "tech: " + text
    """
    inputs = ["Billing. about fees", '{"route": "tech"} about wifi', "legal about law"]
    team(graph, code, numbered_cases(inputs, "about"))
    fees, wifi, law = project.trials()
    assert fees["answer"]["output"] == f"billing: {inputs[0]}"
    assert wifi["answer"]["output"] == f"tech: {inputs[1]}"
    assert (law["status"], law["fault"]["kind"]) == ("error", "routing")


@pytest.mark.parametrize(("node", "workload"), [(", max_visits: 3", ""), ("", "max_steps: 3")])
def test_reaching_a_limit_fails_even_with_the_right_answer(project, team, node, workload):
    graph = f"""
    {workload}
    nodes: [{{id: again{node}}}]
    edges:
      - {{from: again, to: end, when: "'stop' in prior_output"}}
      - {{from: again, to: again, default: true}}
    """
    team(graph, "def again(text): return text", [case("ok", "ok"), case("ok stop", "ok", "b")])
    looped, ended = project.trials()
    assert looped["score"] == 0
    assert looped["fault"]["kind"] == "step-limit"
    assert nodes(looped) == ["again"] * 3
    assert ended["status"] == "passed"


def test_a_missing_key_in_a_condition_is_not_false(project, team):
    code = "def first(text): return text\ndef second(text): return text"
    chain = "chain: [first, {target: second, when: prior_structured_output.urgnt == true}]"
    team(chain, code, [case('{"urgent": true}', "urgent")])
    (trial,) = project.trials(code=2)
    assert trial["fault"]["kind"] == "routing"
    assert "urgnt" in trial["fault"]["message"]


def test_an_outage_in_a_branch_is_unknown(project, team):
    code = """
    from gatewright.api import Unavailable
    def split(text): return text
    def slow(text): return 1 / 0
    def quick(text): raise Unavailable(permanent=True)
    def merge(text): return text
    def polish(text): return text
    """
    team(FAN_OUT, code, [case("go", "S")])
    assert project.trials(code=2)[0]["status"] == "unknown"


def test_a_supervisor_regains_control_after_each_worker(project, team):
    code = """
    def boss(text):
        if "WROTE" in text:
            return "done"
        return "write" if "FOUND" in text else "find"
    def find(text): return "FOUND"
    def write(text): return "WROTE"
    """
    team("supervisor: boss\nworkers: [find, write]", code, [case("q", "WROTE")])
    (trial,) = project.trials()
    assert nodes(trial) == ["boss", "find", "boss", "write", "boss"]
    assert trial["answer"]["output"] == "WROTE"
    project.edit("team.py", '"done"', '"write"')
    assert project.trials(code=2)[0]["fault"]["kind"] == "step-limit"


def test_a_generator_stops_at_the_threshold_or_gives_its_best(project, team):
    code = """
    import re
    def draft(text):
        scores = text.split()[0].split("/")
        last_try = re.search(r"try(\\d)", text)
        number = int(last_try[1]) + 1 if last_try else 0
        return f"try{number}={scores[number]}"
    def rate(text): return "Score: " + text.rpartition("=")[2]
    """
    inputs = ["0.5/0.8/1", "0.2/0.6/0.4", "none"]
    team("generator: draft\nevaluator: rate", code, numbered_cases(inputs, "try1"))
    enough, never, unrated = project.trials()
    assert enough["answer"]["structured_output"] == {"score": 0.8, "attempts": 2}
    assert never["answer"] == {
        "output": "try1=0.6",
        "structured_output": {"score": 0.6, "attempts": 3},
    }
    assert unrated["status"] == "error"
    assert "no rating" in unrated["fault"]["message"]


def test_a_workload_plays_a_dialogue(project, team):
    code = """
    def clerk(text, context): return f"{text} is shipped" if context.turns else "Order number?"
    def polite(text): return "Thanks. " + text
    """
    turns = [
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "expected": "order number"},
        {"role": "user", "content": "B-204"},
        {"role": "assistant", "expected": "B-204 is shipped"},
    ]
    dialogue = {"goal": "shipped", "paths": [{"path_id": "ask", "turns": turns}]}
    team("chain: [clerk, polite]", code, [{"id": "a", "dialogue": dialogue}])
    (trial,) = project.trials()
    assert (trial["status"], nodes(trial)) == ("passed", ["clerk", "polite"] * 2)


def test_a_workload_is_recorded_replayed_and_gated(project, team, server):
    server.reply = lambda body: completion(body["messages"][-1]["content"] + "+")
    graph = """
    start: [a, b]
    nodes: [{id: a, target: llm}, {id: b, target: llm}, {id: c, target: llm}]
    edges: [{from: [a, b], to: c}, {from: c, to: end}]
    """
    agent = {"id": "llm", **server.agent(), "prompts": {"system": "system.md"}}
    project.write("system.md", "Be brief.")
    team(graph, "", [case("x", "x++")], agents=[agent])
    project("baseline", "update", "--record")
    assert len(server.requests) == 3
    replayed = project("gate", "--mode", "replay", "--json").gate
    assert (replayed["source"], replayed["summary"]["usage"]["tokens"]) == ("replayed", 60)
    project.write("system.md", "Be kind.")
    project("gate", "--mode", "replay", code=2)
    assert len(server.requests) == 3
    server.reply = lambda body: completion("no")
    assert project("gate", "--json", code=3).gate["surfaces"]["edited"] == ["prompt:llm/system"]


def test_a_factory_is_a_node_with_nodes_of_its_own(project, team):
    code = """
    def build(model, hook):
        def answer(question):
            hook({"kind": "delegate", "name": "writer"})
            return model.complete(question).content
        return answer
    def shout(text): return text.upper()
    """
    inner = {"kind": "Workload", "id": "inner", "factory": "team:build", "model": {"name": "m"}}
    inner["stub"] = [{"echo": True}]
    team("chain: [inner, shout]", code, [case("a b", "A B")], agents=[inner])
    (trial,) = project.trials("--mode", "stub")
    assert (trial["answer"]["output"], trial["usage"]["tokens"]) == ("A B", 4)
    assert nodes(trial) == ["inner/writer", "shout"]


def test_a_drawing_keeps_labels_as_text(project, team):
    label = """{from: join, to: end, label: '"]<b>;%%'}"""
    team(FAN_OUT.replace("{from: join, to: end}", label), BRANCHES, [case("go", "S")])
    drawn = project("draw", "bot").out
    assert 'subgraph chain1["join"]' in drawn
    assert "n0 --> n1" in drawn
    assert "n0 --> n2" in drawn
    assert '|"#34;#93;#60;b#62;#59;#37;#37;"| output' in drawn


def test_ratings_are_read_as_models_write_them(project, team):
    reviews = {
        "0.1\nTo get a score of 1, cite a source.": 0.1,
        "1. The draft is wrong.\n2. It is long.": None,
        "1 error found": None,
        "Rating (1-10): 2": 0.2,
        "Score: 1 of 5": 0.2,
        '{"feedback": "score 1 point", "rating": 0.1}': 0.1,
        "**Score (0-1):** 0.9": 0.9,
        "Score:\n0,9": 0.9,
        "I give it a score of 85%.": 0.85,
        "7/10, too long": 0.7,
        "Score: 7": None,
        "Score: 1\nScore: 0": None,
    }
    workload = "generator: same\nevaluator: {id: e, target: same, handoff: '{prior_output}'}"
    cases = [case(text, "x", f"{place:02}") for place, text in enumerate(reviews)]
    team(f"{workload}\nmax_attempts: 1", "def same(text): return text", cases)
    answers = [trial.get("answer", {}) for trial in project.trials()]
    ratings = [answer.get("structured_output", {}).get("score") for answer in answers]
    assert ratings == list(reviews.values())


def test_a_supervisor_is_understood_in_its_usual_spellings(project, team):
    code = """
    def boss(text):
        return '{"next": "FINISH", "why": "x"}' if "DID" in text else text.split("\\n")[0]
    def work(text): return "DID"
    """
    answer = '{"decision": "approve", "amount": 3}'
    replies = ["Next: work", "work: look it up", '{"decision": "work", "why": "x"}', answer, " "]
    team("supervisor: boss\nworkers: [work]", code, numbered_cases(replies, "x"))
    outputs = [trial.get("answer", {}).get("output") for trial in project.trials()]
    assert outputs == ["DID", "DID", "DID", answer, None]


TWO_BRANCHES = "start: [a, b]\nnodes: [a, b, same]\nedges:\n"


@pytest.mark.parametrize(
    ("workload", "output"),
    [
        (
            TWO_BRANCHES
            + "- {from: [a, b], to: same, handoff: '<{prior_output}>'}\n- {from: same, to: end}",
            "<A. B>",
        ),
        (
            TWO_BRANCHES
            + "- {from: a, to: same, handoff: '<{prior_output}>'}\n"
            + "- {from: b, to: same}\n- {from: same, to: end}",
            "<A.> B",
        ),
        (
            TWO_BRANCHES
            + "- {from: a, to: same}\n- {from: [same, b], to: end, handoff: '<{prior_output}>'}",
            "<B A.>",
        ),
        ("chain: [a, {target: b, when: route == 'b'}, {target: same, when: route == 'a'}]", "hi"),
        ("generator: {target: same, handoff: 'On {original_input}'}\nevaluator: top", "On hi"),
    ],
)
def test_handoffs_reach_joins_switches_and_first_drafts(project, team, workload, output):
    code = """
    def a(text): return 'A.'
    def b(text): return 'B'
    def top(text): return '1'
    def same(text): return text
    """
    team(workload, code, [case("hi", "x")])
    assert project.trials()[0]["answer"]["output"].split() == output.split()


def test_a_factory_keeps_to_max_steps(project, team):
    code = """
    def build(model, hook):
        return lambda question: str([hook({"kind": "delegate", "name": "a"}) for _ in question])
    """
    team("factory: team:build\nmax_steps: 3", code, numbered_cases(["123", "1234"], "None"))
    within, over = project.trials()
    assert (within["status"], over["fault"]["kind"]) == ("passed", "step-limit")
