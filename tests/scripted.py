"""A project with a statistical gate, whose agent follows a script of passes and failures."""

import json

# A case's trials follow its script, round and round. Y passes, N fails, h scores half,
# ! raises and ? is an outage.
AGENT = """
    import json, os
    from gatewright.api import Unavailable
    def answer(input, context):
        script = json.load(open("scripts.json")).get(input, "Y")
        step = script[context.trial % len(script)]
        if step == "?": raise Unavailable("quota")
        if step == "!": raise RuntimeError("boom")
        reply = {"output": {"Y": "one two", "h": "one", "N": ""}[step], "tool_calls": ["t"]}
        if tokens := int(os.environ.get("TOKENS", 100)):
            usage = {"input_tokens": tokens + context.trial % 3, "output_tokens": 0}
            reply |= {"usage": usage, "cost": tokens / 10_000}
        return reply
"""


def cases(count):
    """Return the cases `c0`, `c1` and so on, each of which requires two terms."""
    checks = {"required_terms": ["one", "two"]}
    return [{"id": f"c{n}", "input": f"c{n}", "checks": checks} for n in range(count)]


def scripts(project, **steps):
    """Set the scripts by case id. The other cases always pass."""
    project.write("scripts.json", json.dumps(steps))


def define(project, count, **gate):
    """Define the project with this many cases, and these keys in its gate."""
    project.define(cases(count), AGENT, gate={"deterministic": False, **gate})


def baselined(project, count, gate=None, **steps):
    """Define the project, and record its baseline with these scripts."""
    define(project, count, **(gate or {}))
    scripts(project, **steps)
    project("baseline", "update")


def judged(project, verdict, *arguments, env=None):
    """Run the only gate, insist on the verdict and its exit code, and return its JSON."""
    code = {"pass": 0, "inconclusive": 3, "unknown": 2, "fail": 3}[verdict]
    gate = project("gate", "--json", *arguments, code=code, env=env).gate
    assert gate["verdict"] == verdict
    return gate


def verdicts(gate):
    """Return the verdict of each finding, by its rule."""
    return {finding["rule"]: finding["verdict"] for finding in gate["findings"]}


def held(project):
    """Return the cases that the baseline file holds."""
    return json.loads(project.read("baselines/check.json"))["cases"]
