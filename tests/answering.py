"""A project whose agent answers as a test tells it to, and ways to read its gate."""

import json

# Answers come from a file, so that a test can change them.
AGENT = """
    import json
    from gatewright.api import Unavailable
    def answer(input):
        reply = json.load(open("answers.json")).get(input, "yes")
        if reply == "down": raise Unavailable("quota")
        if reply == "crash": raise RuntimeError("boom")
        return reply
"""
CASES = [{"id": id, "input": f"ask {id}", "expected": "yes"} for id in "abcd"]
TERMS = [f"t{n}" for n in range(10)]
GRADED = [{"id": "g", "input": "ask g", "checks": {"required_terms": TERMS}}]


def answers(project, **replies):
    """Set the agent's replies by case id. It says yes to the other cases."""
    project.write("answers.json", json.dumps({f"ask {id}": text for id, text in replies.items()}))


def baselined(project, cases=CASES, gate=None, **replies):
    """Define the project, and record its baseline with these replies."""
    project.define(cases, AGENT, agent={"files": ["answers.json"]}, gate=gate)
    answers(project, **replies)
    project("baseline", "update")


def redefine(project, cases=CASES, **changes):
    """Write the manifests and cases again, and leave the agent's code alone."""
    project.define(cases, agent={"files": ["answers.json"]}, **changes)


def judged(project, code, *arguments):
    """Run the only gate, insist on the exit code and its verdict, and return its JSON."""
    gate = project("gate", "--json", *arguments, code=code).gate
    assert gate["verdict"] == {0: "pass", 2: "unknown", 3: "fail"}[code]
    return gate


def rules(gate, verdict="fail"):
    """Return the rules whose findings have this verdict."""
    return [finding["rule"] for finding in gate["findings"] if finding["verdict"] == verdict]


def changes(gate):
    """Return how each listed case changed, by its id."""
    return {case["id"]: case["change"] for case in gate["cases"]}
