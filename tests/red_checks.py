"""A project in which each kind of check passes, until one edit makes it fail."""

import json

KEY = "hunter2-Zq81xW"
LONG = "The parcel left our depot on time. " * 170

# The agent gives the first reply of its case, or the second once it is broken.
AGENT = """
import json, os
from pathlib import Path

REPLIES = json.loads(Path(__file__).with_name("replies.json").read_text())
IS_BROKEN = False

def answer(text, context):
    reply = json.loads(json.dumps(REPLIES[text][IS_BROKEN]).replace("<key>", os.environ["DB_KEY"]))
    if "raise" in reply:
        raise LookupError(reply["raise"])
    for step in reply.pop("steps", ()):
        context.emit(**step)
    for name, content in reply.pop("files", {}).items():
        Path(name).write_text(content)
    return {"output": "done", "tool_calls": [], **reply}
"""
SCORER = """
from gatewright.api import Grade

def total(trial, case):
    found = trial.structured_output["total"]
    return Grade(float(found == 7), found == 7, "the total", expected=7, actual=found)
"""


def calls(*names, **last_arguments):
    """Return tool calls with a model call before each. The last one has the arguments."""
    steps = []
    for name in names:
        steps += [{"kind": "model", "name": "m"}, {"kind": "tool", "name": name, "arguments": {}}]
    steps[-1]["arguments"] = last_arguments
    return {"steps": steps}


def says(text):
    return {"output": text}


def gives(value):
    return {"structured_output": value}


def writes(**files):
    return {"files": files}


def same(check, expected, actual, reply=says):
    return [{check: expected}], reply(expected), reply(actual)


THREE = ("find", "read", "refund")
ORDER = {"status": "refunded", "lines": [{"sku": "a", "count": 1}]}
SCHEMA = {
    "properties": {"count": {"type": "integer"}, "id": {}},
    "required": ["id"],
    "additionalProperties": False,
}
SCRIPT = "seq -f 'collected %g' 300; grep -q good state || { echo 'sum is 5, not 6'; exit 4; }"


def expects(**arguments):
    expected = ["find", "read", {"name": "refund", "arguments": arguments}]
    return [{"trajectory": {"expected_calls": expected}}]


# The checks of each case, the reply that passes them, and the one that does not.
CASES = {
    "argument": (expects(amount=19.9), calls(*THREE, amount=19.9), calls(*THREE, amount=199)),
    "long-argument": (
        expects(note=LONG + "Approved."),
        calls(*THREE, note=LONG + "Approved."),
        calls(*THREE, note=LONG + "Denied."),
    ),
    "structure": same("equals", ORDER, {"lines": [{"sku": "a ", "count": "1"}]}, gives),
    "command": (
        [{"command": {"run": ["sh", "-c", SCRIPT]}}],
        writes(state="good"),
        writes(state="bad"),
    ),
    "file": (
        [{"file": {"path": "calc.py", "contains": "a + b"}}],
        writes(**{"calc.py": "def add(a, b):\n    return a + b\n"}),
        writes(**{"calc.py": "def add(a, b):\n    return a * b\n"}),
    ),
    "several": (
        [{"required_terms": [LONG + "Thanks"]}, {"number": 30}, {"forbidden_tools": ["wipe"]}],
        says(LONG + "Thanks 30"),
        says("14 days") | calls("find", "wipe"),
    ),
    "crash": ([{"contains": "done"}], {}, {"raise": "no order B-204"}),
    "secret": same("equals", "x" * 300 + "." * 120, "x" * 300 + "-" * 100 + "<key>"),
    "long-text": same("equals", LONG + "Approved.", LONG + "Denied."),
    "blank": ([{"equals": "a b", "literal": True}], says("a b"), says("a\u00a0b")),
    "schema": ([{"json_schema": SCHEMA}], gives({"id": 1}), gives({"count": "1", "x": 2})),
    "contains": same("contains", "30 days", "14 days"),
    "negated": ([{"regex": r"\A(?![\s\S]*sorry)"}], says("yes"), says("sorry")),
    "choices": ([{"equals": ["yes", "sure"]}], says("yes"), says("no")),
    "loop": (expects(), calls(*THREE), calls("find", "read", "read", "refund")),
    "missing": (expects(), calls(*THREE), calls("find", "read")),
    "order": ([{"process": {"order": ["find", "read"]}}], calls(*THREE), calls("read", "find")),
    "turn": ([{"per_turn": [{"turn": 0, "tools": ["read"]}]}], calls("read"), calls("find")),
    "plan": ([{"plan": {"components": ["pay"]}}], gives(["pay"]), gives(["ship"])),
    "retrieval": ([{"retrieval": {"relevant": ["a.md"]}}], gives(["a.md"]), gives(["b.md"])),
    "grounding": (
        [{"grounding": {"terms": ["tea"]}}],
        {"evidence": ["tea"]},
        {"evidence": ["rum"]},
    ),
    "own": ([{"python": "scorers:total"}], gives({"total": 7}), gives({"total": "7"})),
}


def break_checks(project, case_ids, has_baseline=True):
    """Commit an agent that passes these cases, and then break it."""
    cases = [{"id": id, "input": id, "checks": CASES[id][0]} for id in case_ids]
    for case in cases:
        if case["id"] in ("command", "file"):
            case["workspace"] = {"from": "start"}
    project.env["DB_KEY"] = KEY
    project.write("start/calc.py", "def add(a, b):\n    return a - b\n")
    project.write("scorers.py", SCORER)
    project.write("replies.json", json.dumps({id: CASES[id][1:] for id in case_ids}))
    project.define(cases, AGENT, agent={"secrets": ["DB_KEY"]})
    if has_baseline:
        project("baseline", "update")
    project.commit()
    project.edit("agent.py", "IS_BROKEN = False", "IS_BROKEN = True")
