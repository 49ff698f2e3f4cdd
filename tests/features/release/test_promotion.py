"""`gatewright promote` makes a stored run the baseline, or refuses to."""


def test_promote_refuses_what_must_not_become_a_baseline(shop):
    def refused(*arguments):
        found = shop("promote", "--json", *arguments, code=3).json
        return [each["rule"] for each in found["refusals"]]

    shop("run", "support", "support", "--split", "smoke")
    assert refused() == ["smoke"]
    shop("run", "support", "support")
    shop.edit("prompts/fallback.md", "colleague", "friend")
    assert refused() == ["stale"]

    shop.edit("gatewright.yaml", "cases: cases.jsonl", "cases: cases.jsonl\ngenerated: true")
    shop("run", "support", "support")
    assert refused() == ["require_approval"]
    shop("evals", "approve", "support")
    cheat = '    if "gift cards" in question:\n        return "from 10 euros"\n    if order'
    shop.edit("agent.py", "    if order", cheat)
    shop("gate")
    assert refused("support") == ["canned-answer"]
    assert shop.git("diff", "--stat", "baselines") == ""


def test_a_first_baseline_can_be_promoted_and_runs_nothing(project):
    code = "def answer(text):\n    open('calls', 'a').write('x')\n    return text"
    project.define([{"input": "a", "expected": "a"}], code, gate={"deterministic": False})
    project.run("--trials", 3)
    assert "--add-trials 57" in project("promote").out and project.read("calls") == "xxx"


def test_reworded_cases_do_not_hide_a_collapse(doubler):
    doubler.write("k.py", "K = 3")
    doubler.edit("cases.jsonl", "double", "twice")
    doubler.run()
    assert "edited along with the target" in doubler("promote", code=3).out
